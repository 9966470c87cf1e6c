#include "runtime/host/attach/attachments.hpp"

#include <fmt/core.h>

#include <set>
#include <stdexcept>

#include "runtime/host/attach/running_kernel.hpp"
#include "runtime/host/attach/running_processes.hpp"

namespace spile::host {

void Attachments::tend() {
  for (const auto& chore : chores) chore();
}

std::vector<std::string> Attachments::warnings() const {
  std::vector<std::string> lines;
  for (const auto& [text, sites] : problems_) {
    const std::string others = sites.size() > 1 ? fmt::format(" and {} more", sites.size() - 1) : "";
    lines.push_back(fmt::format("probe {}{}: {}", bundle.sites[sites[0]].point, others, text));
  }
  return lines;
}

std::vector<std::string> Attachments::notes() const {
  std::vector<std::string> lines = notes_;
  std::string& summary = lines.emplace_back();
  for (const auto& [mechanism, count] : mechanisms_)
    summary += fmt::format("{}{} by {}", summary.empty() ? "" : ", ", count, mechanism);
  return lines;
}

void Attachments::attempt(SiteId site, const char* mechanism, const std::function<void()>& attach) {
  try {
    attach();
    attached(mechanism);
  } catch (const std::system_error& error) {
    failed(site, error);
  }
}

// The kernel ends the perf events of a CPU that goes offline, and does not bring them back with it.
void Attachments::attempt_on_each_cpu(SiteId site, const char* mechanism,
                                      const std::function<void(int cpu)>& attach) {
  attempt(site, mechanism, [&] {
    for (const int cpu : online_cpus()) attach(cpu);
    changes.on_cpu_online([=, this](int cpu) { attempt(site, mechanism, [&] { attach(cpu); }); });
  });
}

void Attachments::failed(SiteId site, const std::system_error& error) {
  const bool refused =
      error.code() == std::errc::permission_denied || error.code() == std::errc::operation_not_permitted;
  failed(site, error.what() + std::string(refused ? "; stap --check names what is missing" : ""));
}

void Attachments::check_module_builds(const std::vector<SiteId>& code_sites) const {
  std::set<std::string_view> checked;
  for (const SiteId site : code_sites) {
    const auto& code = event<abi::KernelCodeEvent>(site);
    if (code.module_build_id.empty() || !checked.insert(code.address.module).second) continue;
    const std::string loaded = module_build_id(code.address.module);
    if (!loaded.empty() && loaded != code.module_build_id) {
      throw std::runtime_error(
          fmt::format("the loaded module {} has build id {}, but the script was built for {}",
                      code.address.module, loaded, code.module_build_id));
    }
  }
}

void Attachments::finish_attaching() {
  if (mechanisms_.empty() && !problems_.empty()) throw std::runtime_error(warnings().front());
  std::vector<abi::ProcessChoice> choices;
  for (const SiteId site : sites<abi::KernelCodeEvent>()) {
    const auto& interrupted = event<abi::KernelCodeEvent>(site).interrupted;
    choices.insert(choices.end(), interrupted.begin(), interrupted.end());
  }
  // Chores run only once the handlers are enabled.
  if (auto interrupt = interrupter_of(choices, target)) chores.push_back(std::move(interrupt));
}

}  // namespace spile::host
