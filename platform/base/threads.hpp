// Helper threads.
#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace spile {

// Leaves signals to the main thread, whose waits they must cut short.
template <typename Work>
std::jthread thread_without_signals(Work work) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::jthread thread(std::move(work));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace spile
