// The ring through which records reach staprun. Writers take no lock, so they may interrupt each other.
#include <linux/irq_work.h>
#include <linux/wait.h>

#include "runtime/module/kernel/parts.h"

static struct spile_ring* ring;
static spile_word* ring_words;
static spile_word ring_size;
static DECLARE_WAIT_QUEUE_HEAD(ring_readers);
static bool reader_is_waiting;

// A handler may have interrupted the scheduler, so it cannot wake anyone itself.
static void wake_reader(struct irq_work* work) { wake_up_interruptible(&ring_readers); }
static DEFINE_IRQ_WORK(waking, wake_reader);

void spile_ring_open(void* memory, size_t size) {
  ring = memory;
  ring_words = memory + SPILE_RING_HEADER_SIZE;
  ring_size = rounddown_pow_of_two(size - SPILE_RING_HEADER_SIZE);
}

void spile_ring_close(void) { irq_work_sync(&waking); }

int spile_ring_write(const spile_word* words, spile_word size) {
  const spile_word mask = ring_size / sizeof *words - 1;
  const spile_word taken = size + sizeof size;
  // Later records wait for this one, so it must not be put aside half written.
  preempt_disable_notrace();
  spile_word start = READ_ONCE(ring->produced);
  do {
    if ((long)(start + taken - smp_load_acquire(&ring->consumed)) > (long)ring_size) {
      preempt_enable_notrace();
      return -ENOSPC;
    }
  } while (!try_cmpxchg(&ring->produced, &start, start + taken));
  const spile_word first = start / sizeof *words;
  for (spile_word index = 0; index < size / sizeof *words; ++index)
    ring_words[(first + 1 + index) & mask] = words[index];
  smp_store_release(&ring_words[first & mask], size);
  if (READ_ONCE(reader_is_waiting)) {
    WRITE_ONCE(reader_is_waiting, false);
    irq_work_queue(&waking);
  }
  preempt_enable_notrace();
  return 0;
}

__poll_t spile_ring_poll(struct file* file, poll_table* table) {
  if (!ring) return EPOLLERR;
  poll_wait(file, &ring_readers, table);
  smp_store_mb(reader_is_waiting, true);
  if (READ_ONCE(ring->produced) == READ_ONCE(ring->consumed)) return 0;
  WRITE_ONCE(reader_is_waiting, false);
  return EPOLLIN | EPOLLRDNORM;
}
