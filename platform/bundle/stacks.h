// The part of the arena that serves stacks and symbol names. This header is C, for both sides.
//
// A handler finds the file behind an address in the kernel's own tree of mappings, so staprun keeps tables
// for files and none for processes. Handlers tell staprun of the mappings that they meet through a queue.
#pragma once

#include "platform/bundle/arch.h"
#include "platform/bundle/arena.h"

// docs/stacks.md shows the styles.
enum spile_stack_style {
  SPILE_STYLE_ADDRESSES = 0,
  SPILE_STYLE_CALLERS = 1,  // likewise, without the last space
  SPILE_STYLE_SIMPLE = 2,
  SPILE_STYLE_LISTED = 3,
  SPILE_STYLE_FOLDED = 4,
  // These four are only ever printed, so only staprun writes them.
  SPILE_STYLE_FULL = 5,
  SPILE_STYLE_FULL_LINES = 6,
  SPILE_STYLE_BRIEF = 7,
  SPILE_STYLE_ENTRY = 8,  // in place of addresses, it takes a kernel function's name
  SPILE_STYLE_NAME = 9,
  SPILE_STYLE_DATA = 10,
  SPILE_STYLE_MODULE = 11,
  SPILE_STYLE_FILE_LINE = 12,
  SPILE_STYLE_FILE = 13,
  SPILE_STYLE_LINE = 14,
};

enum {
  SPILE_STYLE_MASK = 0xf,
  SPILE_STACK_USER = 0x10,
  // Set by a pass. With both, a token is written only where the tables have no answer.
  SPILE_STACK_TOKEN = 0x20,   // the handler may write a token, which staprun replaces with the text
  SPILE_STACK_TABLES = 0x40,  // the handler writes the text, from tables
  SPILE_STACK_MIXED = 0x80,   // it has the frames of a language, as platform/bundle/languages.h describes
};

static inline int spile_style_has_names(spile_word style) {
  return style != SPILE_STYLE_ADDRESSES && style != SPILE_STYLE_CALLERS;
}

static inline int spile_style_is_of_source(spile_word style) {
  return style == SPILE_STYLE_FILE_LINE || style == SPILE_STYLE_FILE || style == SPILE_STYLE_LINE;
}

// The other styles are those of lists.
static inline int spile_style_is_of_one_address(spile_word style) {
  return style == SPILE_STYLE_NAME || style == SPILE_STYLE_DATA || style == SPILE_STYLE_MODULE ||
         spile_style_is_of_source(style);
}

// A token is the session's marker, four numbers in hex (style and flags, process, ticket, most frames),
// addresses or another token, and this byte.
enum { SPILE_TOKEN_END = 0x1e, SPILE_TOKEN_BYTES = 8 + 4 * 19 + 1, SPILE_ADDRESS_BYTES = 19 };

enum {
  SPILE_QUEUE_SIZE = 2 << 20,
  SPILE_MOST_STACK_BYTES = 64 << 10,
  SPILE_FILE_SLOTS = 1 << 13,
  SPILE_FILE_PROBES = 8,
  SPILE_SEEN_SLOTS = 1 << 13,
  SPILE_VDSO_IDENTITY = 1,
  SPILE_GLUE_FRAMES = 8,  // the most that tracing itself adds to a kernel stack
};

// Offsets of members in the running kernel's structures.
struct spile_kernel_layout {
  unsigned task_mm, task_leader, task_pid, task_utask;
  unsigned pid_level, pid_numbers, upid_size;
  unsigned mm_root, mm_id, mm_vdso, mm_start_stack, mm_code_pages;
  unsigned area_start, area_end, area_flags, area_page, area_file, area_bytes;
  unsigned file_inode, file_path, file_user_path, inode_size, inode_time;
  unsigned utask_returns, return_slot, return_address, return_next;
};

// A table maps 32-bit keys to values by ranges. It is a tree whose nodes each fill one window, and is named
// by its root's link << 8 | its depth, or by 0 when it is empty.
struct spile_range {
  unsigned start, value;  // in an inner node the value is a link
};
enum { SPILE_NODE_RANGES = SPILE_WINDOW / sizeof(struct spile_range), SPILE_MOST_LEVELS = 7 };

// A symbol, owned by its module, or a line number, owned by its source file. Its text follows.
// A module's `start` is where its path's last part begins.
struct spile_label {
  unsigned start, size, length;
  spile_link owner;
};

// Its tables are keyed by offsets in the file. The kernel's are keyed by offsets in its window.
struct spile_file_tables {
  spile_word rules, names, lines;
  spile_word label;
};

enum spile_code_kind { SPILE_OTHER_CODE = 0, SPILE_VMLINUX_CODE = 1, SPILE_GLUE_CODE = 2 };

struct spile_stacks {
  spile_word marker;  // random, so that no text of a traced program passes for a token
  spile_word most_frames;
  spile_word defers;  // whether any handler can leave the rest of a stack to staprun
  spile_word files;   // the ref of SPILE_FILE_SLOTS ranges: an identity, and a link to its spile_file_tables
  spile_word seen;    // the ref of SPILE_SEEN_SLOTS hashes of what staprun has been told
  spile_word queue, head, tail, tickets;
  spile_word guessed_stacks, unnamed_addresses, lost_notices;
  spile_word code_kinds;  // a table of spile_code_kind
  spile_word kernel;      // the ref of its spile_file_tables
  struct spile_kernel_layout layout;
};

// Its window has room for more, which older bundles never look at.
struct spile_wider_stacks {
  struct spile_stacks first;
  spile_word kernel_window;  // the start of 4 GB that hold the kernel and its modules
  spile_word page_shift;
};

struct spile_mapping {
  spile_word start, end;
  spile_word base;      // an address less this is its offset in the file
  spile_word identity;  // of the file; 0 if there is none
  spile_word executable;
  spile_word file;  // the ref of its spile_file_tables, or 0 until staprun has loaded it
};

// An entry of the queue starts with its size plus its kind, which is written last. It may run past the
// queue's end, where there is room for that.
enum { SPILE_NOTICE_MAPPING = 1, SPILE_NOTICE_STACK = 2, SPILE_NOTICE_KINDS = 7 };

struct spile_mapping_notice {
  spile_word size_and_kind;
  spile_word process;  // the number that the kernel gives to an address space, and never reuses
  struct spile_mapping mapping;
  spile_word paths[2][2];   // two `struct path`s, one of which may be that of the file
  spile_word pid, own_pid;  // in the first pid namespace, and in the process's
};

// The frames that are already known follow, and then the bytes of the stack.
struct spile_stack_notice {
  spile_word size_and_kind;
  spile_word process, ticket;
  struct spile_cursor cursor;
  spile_word frames, start, bytes;
};

enum { SPILE_NOT_UNWOUND = -1, SPILE_UNWINDING_WANTED = -2, SPILE_CACHED_MAPPINGS = 4 };

// In the scratch slot of a handler that uses stacks or names.
struct spile_stack_work {
  spile_word kernel_count, user_count;  // or one of the two states above
  spile_word kernel_first, kernel_adjustment, kernel_has_glue;
  spile_word trusted;  // the frames that were found before a file without a table was met, or -1
  spile_word ticket, from_own_registers;
  struct spile_cursor cursor;
  spile_word mm, process, root, range_end, next_victim;
  spile_word pending_return, pending_slot;  // of the next function that has a return probe
  spile_word out, out_end, mode;
  spile_word list_count, number, has_digits;
};

struct spile_wider_work {
  struct spile_stack_work first;
  spile_word kernel_caller;  // where a call leaves its return address in a register, and it is still there
};

// What is known of the address that is being named.
struct spile_place {
  spile_word file, key, mapped_bytes, label;
};

// What follows the spile_stack_work. The frames are three lists: the kernel's, the user's, and parsed text.
enum {
  SPILE_WORK_MAPPINGS = SPILE_WINDOW,
  SPILE_WORK_PLACE = SPILE_WORK_MAPPINGS + SPILE_CACHED_MAPPINGS * sizeof(struct spile_mapping),
  SPILE_WORK_BUFFER = 2 * SPILE_WINDOW,
  SPILE_WORK_FRAMES = 3 * SPILE_WINDOW,
};

static inline spile_word spile_frames_offset(spile_word list, spile_word most_frames) {
  return SPILE_WORK_FRAMES + list * (most_frames + SPILE_GLUE_FRAMES) * sizeof(spile_word);
}

// The value of the last range in the node that starts at or before `key`.
static inline spile_word spile_value_in_node(const struct spile_range* node, spile_word key) {
  for (int step = SPILE_NODE_RANGES / 2; step != 0; step /= 2) {
    if (node[step].start <= key) node += step;
  }
  return node->value;
}

// A file that is rewritten in place gets a new identity. It is even, and not 0.
static inline spile_word spile_file_identity(spile_word inode, spile_word size, spile_word time) {
  const spile_word hash = spile_hash_word(spile_hash_word(spile_hash_word(0, inode), size), time);
  return (hash & 0xfffffffc) | 2;
}

static inline spile_word spile_file_slot(spile_word identity) { return identity / 4 % SPILE_FILE_SLOTS; }

// A node of the kernel's maple tree is a parent, pivots and then slots. An entry that leads to one holds the
// node's type in its low byte. See include/linux/maple_tree.h.
enum {
  SPILE_MAPLE_LEAF = 1,
  SPILE_MAPLE_WITH_GAPS = 3,
  SPILE_MAPLE_MOST_PIVOTS = 15,
  SPILE_MAPLE_LEVELS = 8
};

static inline spile_word spile_maple_node(spile_word entry) { return entry & ~0xffUL; }

static inline spile_word spile_maple_type(spile_word entry) { return entry >> 3 & 0xf; }

// Gives the slot that covers `address`, and lowers `last` to the end of its range.
static inline spile_word spile_maple_slot(const spile_word* node, spile_word type, spile_word address,
                                          spile_word* last) {
  const spile_word pivots = type == SPILE_MAPLE_WITH_GAPS ? 9 : SPILE_MAPLE_MOST_PIVOTS;
  spile_word index = 0;
  while (index < pivots && node[1 + index] < address && node[1 + index] != 0) ++index;
  if (index < pivots && node[1 + index] != 0) *last = node[1 + index];
  return node[1 + pivots + index];
}
