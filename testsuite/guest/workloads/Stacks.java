// Stands in interpreted, compiled and inlined frames, and prints the JVM's own trace of each stack.
import java.io.File;
import java.util.function.IntSupplier;

public class Stacks {
  static final File mark = new File("/no-such-mark");
  static volatile boolean spins;
  static volatile int sink;

  static int trace() {
    StringBuilder text = new StringBuilder("trace");
    for (StackTraceElement frame : new Throwable().getStackTrace()) {
      text.append('|').append(frame.getClassName()).append('.').append(frame.getMethodName());
      text.append(" at ").append(frame.getFileName()).append(':').append(frame.getLineNumber());
    }
    System.out.println(text);
    return 0;
  }

  static int mix(int value) { return value * 31 + (value >>> 7); }

  static int work() {
    int value = sink;
    for (long end = System.nanoTime() + 2_000_000_000L; System.nanoTime() < end;) {
      for (int turn = 0; turn < 1000; turn++) value = mix(value);
    }
    return value;
  }

  static int act() { return trace() + (spins ? work() : mark.exists() ? 1 : 0); }

  // The call is made early too, or else the compiler would leave it out.
  static int leaf(int turn) { return turn % 20_000 == 10 ? act() : mix(turn); }

  static int middle(int turn) { return leaf(turn) + 1; }

  static int descend(int depth, IntSupplier last) { return depth == 0 ? last.getAsInt() : descend(depth - 1, last) + 1; }

  static int once(int turn) { return descend(3, () -> middle(turn)); }

  public static void main(String[] words) throws InterruptedException {
    for (int turn = 0; turn < 200_000; turn++) sink = once(turn);
    Thread thread = new Thread(() -> once(10));
    thread.start();
    thread.join();
    spins = true;
    once(10);
    once(10);
  }
}
