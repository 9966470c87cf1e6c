// How staprun talks to a script's kernel module. This header is C, for both sides.
//
// The module's parameter `channel` is the address of an int in the loading process, where it puts the
// descriptor of a file. All else goes through that file. Releasing it disarms the probes.
#pragma once

#include "platform/bundle/arena.h"

// The name under which every module is built. Its bytes are overwritten, so it is as long as a name can be.
#define SPILE_MODULE_NAME "spile_script_module_that_has_not_been_given_a_name_yet"

// Mapping the file at the page with one of these numbers allocates that memory, once.
enum { SPILE_ARENA_PAGE = 0, SPILE_RING_PAGE = 1, SPILE_FIRST_SEGMENT_PAGE = 2 };

// The ring's first page. A power of two of bytes follows, in which a record is its size as a word and then
// its words. The size is written last, and staprun zeroes what it has read, so 0 means "not yet".
struct spile_ring {
  spile_word produced, apart_from_consumed[7];
  spile_word consumed;  // both count bytes, and never wrap
};
enum { SPILE_RING_HEADER_SIZE = 4096 };

// The commands of ioctl(2), with what their argument points to.
enum {
  SPILE_ATTACH = 0x53500001,        // spile_attachment
  SPILE_DETACH_ALL = 0x53500002,    // nothing
  SPILE_TRIGGER = 0x53500003,       // spile_trigger; EAGAIN if the handler could not run
  SPILE_SERVE = 0x53500004,         // three words: a spile_request, an address and a size
  SPILE_COUNT_MISSES = 0x53500005,  // spile_misses for each handler
  SPILE_NAME_SYMBOLS =
      0x53500006,              // a word that counts them, then each spile_symbol in the order of the hashes
  SPILE_OWE = 0x53500007,      // spile_trigger of an `end` handler, which runs if the file is released first
  SPILE_FORGIVE = 0x53500008,  // nothing: those handlers are owed no more
  SPILE_NARROW = 0x53500009,   // the id of a cgroup, outside of which probes in tasks do not fire
};

struct spile_trigger {
  unsigned site, handler;
  spile_word text;  // the ref of a file's $value, or 0
};

struct spile_misses {
  spile_word reentered;    // it was caused by a handler
  spile_word undelivered;  // known once it is detached
};

struct spile_symbol {
  spile_word hash, address;
};

static inline spile_word spile_hash_name(const char* name) {
  spile_word hash = 0;
  for (; *name != '\0'; ++name) hash = spile_hash_word(hash, (unsigned char)*name);
  return hash;
}

enum spile_attachment_kind {
  SPILE_KERNEL_CODE = 0,
  SPILE_USER_CODE = 1,
  SPILE_TRACEPOINT = 2,
  SPILE_SYSTEM_CALL = 3,
  SPILE_TIMER = 4,
  SPILE_COUNTER = 5,
  SPILE_PACKET = 6,
  SPILE_FOLDER = 7,
  SPILE_FILE = 8,
};

// `name` is "MODULE:SYMBOL", for when the module is loaded later or again.
struct spile_kernel_code {
  spile_word address;  // 0 if it is not known yet
  spile_word symbol_offset;
  unsigned pending_returns;
};

struct spile_user_code {
  spile_word offset, semaphore;
  int file;
  int pid;  // 0 for every process
  int with_descendants;
  int may_sleep;
};

struct spile_system_call {
  int number;  // -1 for any
  int is_32_bit;
};

struct spile_timer {
  long interval_ns, jitter_ns;
};

// In the terms of perf_event_open(2).
struct spile_counter {
  spile_word config, period, watched_address, watched_length;
  unsigned type, period_is_frequency, watched_access;
  unsigned number;  // by which it is read, if it has no period
  int thread, cpu;  // one is -1
};

struct spile_packet {
  unsigned family, hook;
  int priority;
};

// `name` is its path below /proc.
struct spile_file {
  unsigned mode;
  int on_write;
  int is_shared;  // a folder that other modules use too, and that therefore stays
};

struct spile_attachment {
  unsigned kind, site, handler, on_return;
  char module[64];  // empty for the kernel itself
  char name[512];
  union {
    struct spile_kernel_code kernel_code;
    struct spile_user_code user_code;
    struct spile_system_call system_call;
    struct spile_timer timer;
    struct spile_counter counter;
    struct spile_packet packet;
    struct spile_file file;
  };
};
