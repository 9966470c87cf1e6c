// The memory that BPF programs share with staprun. This header is C, for both sides.
//
// The arena is the one value of a mapped array map:
//
//   | header | constants | counters | addresses | globals | scratch slots | heap | slack |
//
// staprun extends the heap with segments, each a map of its own. A "ref" is a byte offset into the arena
// or, from SPILE_SEGMENT_BASE on, into the segments laid end to end. BPF routines take refs and not
// pointers, which lets the verifier check each of them once, whatever the script.
//
// A string starts on a word boundary and is padded with NULs to the end of a word, so that it can be
// copied, compared and hashed by words: its last word is the first whose top byte is 0.
#pragma once

typedef unsigned long spile_word;
typedef unsigned int spile_link;  // a ref divided by 8

enum {
  SPILE_WINDOW = 256,  // the bytes that a routine may touch at any ref
  SPILE_SEGMENT_BASE = 1 << 29,
  SPILE_SEGMENT_SHIFT = 22,
  SPILE_SEGMENT_SIZE = 1 << SPILE_SEGMENT_SHIFT,
  SPILE_MAX_SEGMENTS = 2048,
  SPILE_SLOTS_PER_CPU = 4,  // task, soft interrupt, interrupt, NMI
  SPILE_SIZE_CLASSES = 72,
  SPILE_EXCHANGE_SIZE = 256,
  SPILE_CACHE_LINE = 64,
  SPILE_THREAD_LOCKS = 64,  // stand for one lock that guards only per-thread arrays
};

struct spile_header {
  spile_word nothing[SPILE_WINDOW / 8];  // stays 0: the element of cursor 0, and the empty string
  spile_word enabled;
  spile_word banks;  // bit n: which of two banks is being filled, for the globals with Sharing::bank n
  spile_word exit_requested;
  spile_word faults_left;  // before the handlers stop; signed
  spile_word target_pid, staprun_pid, online_cpus, timezone_offset, wall_clock_offset;
  spile_word slots, slot_size, slot_count;
  spile_word heap, heap_size;  // the part within the arena
  spile_word heap_limit;       // with the segments
  spile_word heap_alarm;       // staprun is woken when heap_used passes this
  spile_word heap_used;
  spile_word stacks;                             // the ref of a spile_stacks, or 0
  spile_word exchange[SPILE_EXCHANGE_SIZE / 8];  // spile_serve()'s answer
};

enum spile_request { SPILE_READ_MEMORY = 0, SPILE_READ_TASK = 1, SPILE_READ_PID_TGID = 2 };

// One for each handler.
struct spile_counters {
  spile_word triggered_runs, skipped_for_lock, skipped_for_depth, lost_outputs, faults;
};

// Where a program learns which site fired.
enum spile_site_source {
  SPILE_SITE_CONSTANT = 0,
  SPILE_SITE_COOKIE = 1,
  SPILE_SITE_CELL = 2,
  SPILE_SITE_OFFSET = 3
};

// A counter for @perf has this many perf events: one for each CPU, or one for each thread.
enum { SPILE_EVENTS_PER_COUNTER = 1024 };

enum spile_outcome { SPILE_FINISHED = 0, SPILE_FAULTED = 1, SPILE_SKIPPED = 2 };

enum { SPILE_FAULT_POSITION_SHIFT = 8 };

// Builds a string piece by piece.
struct spile_writer {
  spile_word at, end;  // refs; the string may fill the bytes before `end`
  spile_word digits[3];
};

// A lock is 0 while it is free. Its low half has the holder's mark and these flags, and its high half is a
// link to the newest run that was postponed for it.
enum {
  SPILE_LOCK_MARK = (1 << 29) - 1,
  SPILE_LOCK_CLOSED = 1 << 29,  // the holder takes no more postponed runs
  SPILE_LOCK_WAITED_IN_VAIN = 1 << 30,
  SPILE_LOCK_LINK_SHIFT = 32,
};

// A run that waits for the lock's holder to finish it. The values that it kept follow.
struct spile_postponed {
  spile_word busy;
  spile_word next;  // a ref
  spile_word handler, counters;
};

// What a run knows while it postpones itself, or finishes the runs of others.
struct spile_postponing {
  spile_word run;               // the ref of the spile_postponed that is being filled or finished, or 0
  spile_word cursor;            // the ref of its next value
  spile_word lock;              // the ref of the lock
  spile_word waiting, batches;  // the runs that the holder has taken from the lock, and how often it has
};

// The start of a scratch slot, which a handler claims for one run. Its locals follow. staprun may
// use only the first two fields, since the others lie elsewhere in the bundles of other releases.
struct spile_slot {
  spile_word busy;
  spile_word self;      // this slot's ref
  spile_word staged;    // bytes of output that wait in the stage
  spile_word progress;  // SPILE_RECORD_CONTINUES and SPILE_RECORD_LOST, of this run's output
  spile_word outcome;
  spile_word fault;  // an ir::Fault, with its position from SPILE_FAULT_POSITION_SHIFT up
  spile_word fault_value;
  spile_word locked;
  spile_word banks;
  spile_word site;
  spile_word state, actions_left, depth, stack_top, result;
  spile_word mark;                                          // what this CPU writes into a lock
  spile_word started_ns, period_start_ns, period_spent_ns;  // for overload protection
  struct spile_postponing postponing;
  struct spile_writer writer;
  // The stage: a record's first word, then its items. It is the last field, and as long as the script needs.
  spile_word record;
};

// A record in the ring buffer is one word, the ref of its slot plus these flags, then items. An item is one
// word (its kind, and above that an index), then its integers, then its strings.
enum {
  SPILE_RECORD_CONTINUES = 1,  // the slot's previous record
  SPILE_RECORD_UNFINISHED = 2,
  SPILE_RECORD_LOST = 4,
  SPILE_RECORD_FLAGS = 7,
  SPILE_RECORD_OF_ONE_ITEM = 8,  // the whole first word, if unused bytes may follow the item
  SPILE_ITEM_FAULT = 0xff,       // index: the handler; spile_slot's fault and fault_value; the message
  SPILE_ITEM_SHIFT = 8,          // other kinds are an ir::Stream, and their index is a format's
};

// How a conversion is written. Its width and precision travel beside it.
enum {
  SPILE_FORMAT_BASE = 0x1f,
  SPILE_FORMAT_LEFT = 1 << 5,
  SPILE_FORMAT_ZERO = 1 << 6,
  SPILE_FORMAT_PLUS = 1 << 7,
  SPILE_FORMAT_SPACE = 1 << 8,
  SPILE_FORMAT_ALTERNATE = 1 << 9,
  SPILE_FORMAT_SIGNED = 1 << 10,
  SPILE_FORMAT_UPPER = 1 << 11,
  SPILE_FORMAT_WIDEST = 8192,  // SystemTap's print buffer, to which it cuts widths and precisions
};

// The cell of an aggregate. It ends after the last field that the script needs; its buckets follow.
struct spile_stats {
  spile_word count, sum;
  spile_word min, max;  // xor SPILE_MIN_MASK or SPILE_MAX_MASK, so that both only grow from 0
  spile_word scaled_mean, scaled_squares;  // for the inexact @variance of release 0.1.0; see moments.h
};
#define SPILE_MIN_MASK 0x7fffffffffffffffUL
#define SPILE_MAX_MASK 0x8000000000000000UL

// What `<<<` must update.
struct spile_stats_plan {
  spile_word words;           // of spile_stats
  spile_word variance_shift;  // only release 0.1.0 uses it
  spile_word buckets;
  spile_word low, step;  // step 0: logarithmic
};

// An array's element. Its cell follows (a string's is a ref), then its keys: integers before strings.
struct spile_element {
  spile_link chain, chain_back;  // in its hash bucket; `chain` also links free blocks
  spile_link next, previous;     // in the array's order
  spile_word hash;
  spile_word words;  // of all of it
};

struct spile_sort {
  spile_word place, mode;
  spile_word left, right, left_count, right_count, run_length, merges, measuring;
};
enum {
  SPILE_SORT_DESCENDING = 1,
  SPILE_SORT_STRING = 2,    // `place` is that of the first string key
  SPILE_SORT_INDIRECT = 4,  // `place` holds a string's ref
  SPILE_SORT_STATS = 8,
  SPILE_SORT_DETAIL_SHIFT = 8,  // above this: strings to skip, or an ir::Statistic
};

// One bank of an array. Its hash buckets follow.
//
// Threads use a per-thread array without excluding each other. So its elements never leave their chains:
// erasing one empties its cell and makes its hash SPILE_VACANT, and an insertion takes it over.
enum { SPILE_BY_THREAD_ID = 2 };  // a value of `per_thread`: the hashes are from spile_hash_thread_id()
struct spile_table {
  spile_word count, capacity;
  spile_word first, last;  // refs
  spile_word bucket_mask;
  spile_word key_offset;  // within an element
  spile_word wraps, holds_strings, per_thread;
  spile_word string_words;  // in a per-thread array, an element keeps one block of this size for its strings
  struct spile_sort sort;
  spile_link free_blocks[SPILE_SIZE_CLASSES];
};

// What spile_table_insert() gives in place of a cursor.
enum { SPILE_TABLE_FULL = 1, SPILE_HEAP_FULL = 2 };

enum { SPILE_VACANT = 1 };  // the hash of no thread id, and of no aligned address
// Under an array's lock, an element that is alone in its chain may be erased by making this its `chain_back`
// and emptying its cell. It stays in its place, uncounted, until the next key of that bucket takes it over.
enum { SPILE_ERASED = 1 };
#define SPILE_HASH_FACTOR 0x9e3779b97f4a7c15UL
#define SPILE_BUCKET_FACTOR 0xd6e8feb86659fd93UL

// The steps of hashing are macros so that the compiler can apply them to the values of generated code too.
#define SPILE_HASH_PRODUCT(hash, word) (((hash) ^ (word)) * SPILE_HASH_FACTOR)
#define SPILE_HASH_FOLD(product) ((product) ^ ((product) >> 32))
#define SPILE_BUCKET_INDEX(hash, mask) (((hash) * SPILE_BUCKET_FACTOR) >> 36 & (mask))

// A bijection, so that for a key of one word equal hashes mean equal keys.
static inline spile_word spile_hash_word(spile_word hash, spile_word word) {
  const spile_word product = SPILE_HASH_PRODUCT(hash, word);
  return SPILE_HASH_FOLD(product);
}

// Also a bijection. It undoes SPILE_BUCKET_INDEX, so that the key's low bits are the bucket's index. Thread
// ids mostly follow one another, and need no mixing.
#define SPILE_BUCKET_FACTOR_INVERSE 0xcfee444d8b59a89bUL
static inline spile_word spile_hash_thread_id(spile_word key) {
  return (key << 36 | key >> 28) * SPILE_BUCKET_FACTOR_INVERSE;
}

static inline spile_word spile_bucket_of(spile_word table, spile_word hash, spile_word mask) {
  return table + sizeof(struct spile_table) + SPILE_BUCKET_INDEX(hash, mask) * sizeof(spile_link);
}

// The position of the highest set bit. Free of branches, each of which would double the verifier's work.
static inline spile_word spile_log2(spile_word value) {
  value |= value >> 1;
  value |= value >> 2;
  value |= value >> 4;
  value |= value >> 8;
  value |= value >> 16;
  value |= value >> 32;
  value -= value >> 1 & 0x5555555555555555UL;
  value = (value & 0x3333333333333333UL) + (value >> 2 & 0x3333333333333333UL);
  return (((value + (value >> 4)) & 0x0f0f0f0f0f0f0f0fUL) * 0x0101010101010101UL >> 56) - 1;
}

// Heap blocks come in every even number of words up to 16, then in four steps to each doubling.
static inline spile_word spile_size_class(spile_word words) {
  if (words <= 16) return (words - 1) / 2;
  const spile_word scale = spile_log2(words - 1) - 2;
  return (scale - 1) * 4 + ((words - 1) >> scale);
}

static inline spile_word spile_class_bytes(spile_word size_class) {
  return size_class < 8 ? (size_class + 1) * 16 : (size_class % 4 + 5) << (size_class / 4 + 3);
}

// The ref of the block of `bytes` at `position` in the heap, or 0 if it would straddle two maps.
static inline spile_word spile_heap_ref(const struct spile_header* header, spile_word position,
                                        spile_word bytes) {
  if (position + bytes <= header->heap_size) return header->heap + position;
  if (position < header->heap_size) return 0;
  position -= header->heap_size;
  return position % SPILE_SEGMENT_SIZE + bytes <= SPILE_SEGMENT_SIZE ? SPILE_SEGMENT_BASE + position : 0;
}
