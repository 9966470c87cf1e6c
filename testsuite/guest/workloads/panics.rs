// Every third call panics, and is caught two frames up.
#[inline(never)]
#[no_mangle]
fn inner(n: i64) -> i64 {
    if n % 3 == 0 {
        std::panic::resume_unwind(Box::new(n));
    }
    10 * n
}

#[inline(never)]
#[no_mangle]
fn outer(n: i64) -> i64 {
    inner(n) + 1
}

fn main() {
    let count = 5 + std::env::args().count() as i64;
    let sum: i64 = (0..count).map(|n| std::panic::catch_unwind(|| outer(n)).unwrap_or(-1)).sum();
    println!("sum {}", sum);
}
