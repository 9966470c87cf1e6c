// Helper threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>
#include <utility>
#include <vector>

namespace spile {

// Holds back every signal from this thread for as long as it lasts. Threads and children inherit that.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// Leaves signals to the main thread, whose waits they must cut short.
template <typename Work>
std::jthread thread_without_signals(Work work) {
  const SignalsBlocked blocked;
  return std::jthread(std::move(work));
}

// Calls `work`, which must not throw, once with each number below `count`, on as many threads as there are
// CPUs.
template <typename Work>
void for_each_side_by_side(std::size_t count, const Work& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(count, std::thread::hardware_concurrency()))
    helpers.push_back(thread_without_signals(take_turns));
  take_turns();
}

}  // namespace spile
