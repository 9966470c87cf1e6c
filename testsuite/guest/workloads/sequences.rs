// Passes the same values as sequences.cpp and sequences.go.
struct Order {
    owner: String,
    sizes: Vec<i32>,
}

#[inline(never)]
fn take(name: &str, words: &[&str], order: &Order) -> usize {
    name.len() + words.len() + order.owner.len() + order.sizes.len()
}

fn main() {
    let order = Order { owner: "an owner whose name is not short".into(), sizes: (0..20).map(|size| -size).collect() };
    assert!(take(&"first and more"[..5], &["a\"b", ""], &order) > 0);
}
