// Where Go and the C library keep their records of a thread on arm64. The shapes of HotSpot's frames are not
// known here.
#pragma once

#include "runtime/library/stack_library.h"

enum { SAVED_GOROUTINE = 28 };  // a word of struct pt_regs
enum { GOROUTINE_FROM_THREAD_POINTER = 16 };
// What pthread_self() points to ends at the thread pointer, and its size depends on the C library.
enum { MOST_BYTES_FROM_PTHREAD = 4096 };

#define KNOWS_HOTSPOT_FRAMES 0
