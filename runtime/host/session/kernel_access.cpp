#include "runtime/host/session/kernel_access.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <exception>
#include <stdexcept>
#include <stop_token>
#include <thread>

#include "platform/base/descriptor.hpp"
#include "platform/system/capabilities.hpp"
#include "runtime/host/attach/attachments.hpp"
#include "runtime/host/module/loader.hpp"
#include "runtime/host/session/this_machine.hpp"

namespace spile::host {
namespace {

void drain_until(const std::stop_token& stop, KernelSide& kernel, RecordSink& sink) {
  constexpr int tending_ms = 2;  // a busy handler soon needs more memory
  const Descriptor bell(check(eventfd(0, EFD_CLOEXEC), "cannot make an eventfd"));
  const std::stop_callback ring(stop, [&bell] { eventfd_write(bell.get(), 1); });
  std::array<pollfd, 2> watched = {{{bell.get(), POLLIN}, {kernel.poll_fd(), POLLIN}}};
  while (!stop.stop_requested()) {
    kernel.drain(sink);
    poll(watched.data(), watched.size(), tending_ms);
  }
}

}  // namespace

void check_kernel_access(const abi::Bundle& bundle) {
  if (!bundle.has_kernel_code()) return;
  check_running_kernel(bundle);
  if (bundle.module.code.empty() && !may_trace())
    throw std::runtime_error(
        "this script needs the kernel's help, which takes privilege: run it as root, with CAP_BPF and "
        "CAP_PERFMON, or in a guest with stap --vm; stap --check tells more");
}

std::unique_ptr<KernelSide> open_kernel_side(const abi::Bundle& bundle, std::size_t ring_bytes) {
  if (!bundle.has_kernel_code()) return nullptr;
  return std::make_unique<KernelSide>(
      bundle,
      KernelSettings{ring_bytes, timezone_offset(), relocate, [&bundle] { return task_name_offset(bundle); },
                     bundle.module.code.empty() ? nullptr : load_module(bundle)});
}

std::string trigger_and_drain(KernelSide& kernel, std::uint32_t site, const std::string& value,
                              RecordSink& sink) {
  std::string result;
  std::exception_ptr failure;
  {
    const std::jthread drainer([&](const std::stop_token& stop) {
      try {
        drain_until(stop, kernel, sink);
      } catch (...) {
        failure = std::current_exception();
      }
    });
    result = kernel.trigger(site, value);
  }
  if (failure) std::rethrow_exception(failure);
  kernel.drain(sink);
  return result;
}

}  // namespace spile::host
