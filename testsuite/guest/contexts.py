"""A script whose handlers share a lock in three contexts, for the workload contexts.c."""

# Every handler reads and assigns, so no hit can do without the lock. What it asks of the event comes after that.
SCRIPT = """
    global seen, first, second, wrong, expiry
    function count(context) {
      wrong += first != second
      first = first + 1
      seen[context] = seen[context] + 1
      second = first
    }
    probe syscall.lseek { if (fildes == -7) count("task") }
    probe kernel.trace("netif_receive_skb") {
      if ($skb->len != 20 + 8 + 77) next
      count("softirq")
      wrong += $skb->data[0] != 0x45
    }
    probe kernel.trace("hrtimer_expire_entry") {
      if ($hrtimer->function != expiry) next
      before = gettimeofday_ns(); interrupted = tid()
      count("timer")
      wrong += $hrtimer->function != expiry || tid() != interrupted || gettimeofday_ns() < before
    }
    # From Linux 7, a timer that is already due when it is set gets this event, and no callback.
    probe kernel.trace("hrtimer_start_expired")? { if ($hrtimer->function == expiry) count("timer") }
    probe end { printdln(" ", seen["task"], seen["softirq"], seen["timer"], wrong) }"""

# Sets the script's `expiry` to the address of the kernel's callback for a timerfd.
ASSIGNMENT = "expiry=$((0x$(awk '$3 == \"timerfd_tmrproc\" { print $1 }' /proc/kallsyms)))"
