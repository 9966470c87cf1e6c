#include "runtime/host/attach/attachments.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "runtime/host/attach/connector.hpp"

namespace spile::host {

struct Attachments::Parts {
  Parts(const abi::Bundle& bundle, KernelSide& kernel, int target)
      : connector(bundle, kernel, target), module(kernel.module()) {}

  Connector connector;
  const ModuleChannel* module;
  std::vector<std::string> warnings;
};

Attachments::Attachments(const abi::Bundle& bundle, KernelSide& kernel, int target)
    : parts_(std::make_unique<Parts>(bundle, kernel, target)) {
  Connector& connector = parts_->connector;
  if (parts_->module) {
    attach_to_module(connector, *parts_->module);
  } else {
    open_readable_counters(connector);
    attach_kernel_code(connector);
    attach_user_code(connector);
    attach_tracepoints(connector);
    attach_system_calls(connector);
    attach_counters(connector);
    attach_packets(connector);
  }
  interrupt_running_processes(connector);
  parts_->warnings = connector.warnings();
  if (connector.mechanisms().empty() && !parts_->warnings.empty())
    throw std::runtime_error(parts_->warnings.front());
}

Attachments::~Attachments() = default;

const std::vector<std::string>& Attachments::warnings() const { return parts_->warnings; }

std::string Attachments::summary() const {
  std::string text;
  for (const auto& [mechanism, count] : parts_->connector.mechanisms())
    text += fmt::format("{}{} by {}", text.empty() ? "" : ", ", count, mechanism);
  return text;
}

void Attachments::tend() {
  for (const auto& chore : parts_->connector.chores) chore();
}

std::vector<MissedEvents> Attachments::detach() {
  std::vector<MissedEvents> missed =
      parts_->module ? detach_from_module(parts_->connector, *parts_->module) : parts_->connector.missed();
  parts_->connector.close();
  return missed;
}

}  // namespace spile::host
