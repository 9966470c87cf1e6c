// Runs the handlers that staprun triggers in the kernel.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

// A handler's output may be far larger than the ring buffer, so a second thread drains that while the handler
// runs. A short handler never waits for that thread, which a busy machine may be slow to run.
class Triggers {
 public:
  // `drain` is called from either thread, but never from both at once.
  Triggers(KernelSide& kernel, std::function<void()> drain);

  // Returns once the handler's output is delivered. `value` and the result are those of
  // KernelSide::trigger().
  std::string run(std::uint32_t site, const std::string& value);

 private:
  void drain_beside_handlers(const std::stop_token& stop);
  void set_running(bool is_running);

  KernelSide& kernel_;
  std::function<void()> drain_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_running_ = false;
  std::exception_ptr failure_;
  std::jthread drainer_;
};

}  // namespace spile::host
