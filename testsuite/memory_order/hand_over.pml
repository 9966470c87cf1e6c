/* The ways in which one CPU hands memory to another, on a processor that reorders as arm64 does.
 *
 * On arm64 every other CPU sees a store at the same moment. So all that it may do is to perform a CPU's own loads and
 * stores in any order, unless one is a barrier, or gives the other its address, or both touch one word. A step here
 * lists the earlier steps that it must wait for, and Spin tries every order that is left.
 *
 * BPF's compare-and-swap and exchange are full barriers, and so are staprun's atomic accesses to each other. With
 * -DPLAIN, the step that hands over is a plain store.
 */
#define STEP(n, waits_for, action) \
  :: atomic { !(done & 1 << n) && (done & (waits_for)) == (waits_for) -> action; done = done | 1 << n }
#define AFTER(n) (1 << n)
#define AFTER_ALL_BEFORE(n) ((1 << n) - 1)
#define UNTIL(count) :: done == (1 << count) - 1 -> break

#ifdef PLAIN
#define HANDING_OVER(n) AFTER(0) /* the claim, which touches the same word */
#else
#define HANDING_OVER(n) AFTER_ALL_BEFORE(n)
#endif

byte word, data, finished;

/* Two handlers add to a global under its lock. A scratch slot and a postponed run's place are claimed and freed alike. */
#ifdef LOCK
active [2] proctype handler() {
  byte done, seen;
  do
  STEP(0, 0, word == 0 -> word = 1)
  STEP(1, AFTER(0), seen = data)
  STEP(2, AFTER(1), data = seen + 1)
  STEP(3, HANDING_OVER(3), word = 0)
  UNTIL(4)
  od;
  atomic { finished++; assert(finished < 2 || data == 2) }
}
#endif

/* staprun flips the bank, waits until the slot is free, and takes the old bank. It must not miss a count in that. */
#ifdef BANK
byte bank, counts[2], taken;
active proctype handler() {
  byte done, chosen;
  do
  STEP(0, 0, word = 1)
  STEP(1, AFTER(0), chosen = bank)
  STEP(2, AFTER(1), counts[chosen]++)
  STEP(3, HANDING_OVER(3), word = 0)
  UNTIL(4)
  od;
  finished++
}
active proctype staprun() {
  bank = 1; word == 0; taken = counts[0];
  finished == 1 -> assert(taken + counts[1] == 1)
}
#endif

/* A handler fills an element and links it into a chain, which another follows with no lock. staprun reads a notice
 * of a mapping in the same way. */
#ifdef LINK
active proctype inserter() {
  byte done;
  do
  STEP(0, 0, word = 0)
  STEP(1, 0, data = 7)
  STEP(2, HANDING_OVER(2), word = 1)
  UNTIL(3)
  od
}
active proctype reader() {
  byte done, link, key;
  do
  STEP(0, 0, link = word)
  STEP(1, AFTER(0), key = data)
  UNTIL(2)
  od;
  assert(link == 0 || key == 7)
}
#endif

/* One thread empties its element of a per-thread array and marks it vacant, and another takes it over. */
#ifdef VACANCY
active proctype eraser() {
  byte done;
  do
  STEP(0, 0, word = 0)
  STEP(1, 0, data = 0)
  STEP(2, HANDING_OVER(2), word = 1)
  UNTIL(3)
  od;
  finished++
}
active proctype inserter() {
  atomic { word == 1 -> word = 2 }; data = 5;
  finished == 1 -> assert(data == 5)
}
#endif
