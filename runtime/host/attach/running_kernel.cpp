#include "runtime/host/attach/running_kernel.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <unordered_map>

#include "platform/arch/arch.hpp"
#include "platform/base/descriptor.hpp"
#include "platform/base/files.hpp"
#include "platform/system/kallsyms.hpp"

namespace spile::host {
namespace {

// Reads /proc/kallsyms only as far as it must: the kernel is slow to print it, and _stext comes early.
class SymbolTable {
 public:
  std::vector<std::uint64_t> find(const std::string& module, const std::string& name) {
    const std::string key = fmt::format("{} {}", module == "kernel" ? "" : module, name);
    const bool is_unique = module == "kernel" && name == "_stext";
    for (std::string line; !(is_unique && addresses_.contains(key)) && std::getline(file_, line);) {
      const KernelSymbol symbol = parse_kallsyms_line(line);
      addresses_.emplace(fmt::format("{} {}", symbol.module, symbol.name), symbol.address);
    }
    std::vector<std::uint64_t> found;
    for (auto [entry, end] = addresses_.equal_range(key); entry != end; ++entry)
      if (entry->second != 0) found.push_back(entry->second);
    return found;
  }

 private:
  std::ifstream file_{"/proc/kallsyms"};
  std::unordered_multimap<std::string, std::uint64_t> addresses_;
};

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

}  // namespace

std::string module_build_id(const std::string& module) {
  return build_id_in(read_file_or_empty("/sys/module/" + module + "/notes/.note.gnu.build-id"));
}

static const std::string& running_build_id() {
  static const std::string id = build_id_in(read_file_or_empty("/sys/kernel/notes"));
  return id;
}

bool runs_kernel_build(const std::string& build_id) {
  return !build_id.empty() && build_id == running_build_id();
}

bool is_loaded(const std::string& module) {
  return module == "kernel" || access(("/sys/module/" + module + "/initstate").c_str(), F_OK) == 0;
}

std::vector<int> online_cpus() {
  std::istringstream list(read_file_or_empty("/sys/devices/system/cpu/online"));
  std::vector<int> cpus;
  for (std::string range; std::getline(list, range, ',');) {
    const int last = std::stoi(range.substr(range.find('-') + 1));
    for (int cpu = std::stoi(range); cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  if (cpus.empty()) throw std::runtime_error("cannot list the CPUs: /sys is not mounted");
  return cpus;
}

bool is_real_time() {
  return std::string_view(system_names().version).find("PREEMPT_RT") != std::string::npos;
}

bool is_fully_preemptible() {
  const auto holds = [](const std::string& text, const char* part) { return text.find(part) != text.npos; };
  const utsname names = system_names();
  if (!holds(names.version, "PREEMPT_DYNAMIC")) return holds(names.version, "PREEMPT");
  if (const std::string mode = read_file_or_empty("/sys/kernel/debug/sched/preempt"); !mode.empty())
    return !holds(mode, "(none)") && !holds(mode, "(voluntary)");
  if (const std::string boot = read_file_or_empty("/proc/cmdline"); holds(boot, "preempt="))
    return !holds(boot, "preempt=none") && !holds(boot, "preempt=voluntary");
  // When in doubt, take the way that loses nothing.
  const std::string config = read_file_or_empty(std::string("/boot/config-") + names.release);
  return !holds(config, "\nCONFIG_PREEMPT_NONE=y") && !holds(config, "\nCONFIG_PREEMPT_VOLUNTARY=y");
}

std::vector<std::uint64_t> run_time_addresses(const ir::Address& address) {
  static SymbolTable symbols;
  std::vector<std::uint64_t> bases;
  if (address.base.empty()) {
    bases.push_back(0);
  } else if (address.module == "kernel") {
    bases = symbols.find(address.module, address.base);
    // BTF gives the plain name to a function that the C compiler has renamed but left its parameters.
    for (const char* suffix : {".isra.0", ".constprop.0"}) {
      if (bases.empty()) bases = symbols.find(address.module, address.base + suffix);
    }
  } else if (is_loaded(address.module)) {
    const std::string section =
        read_file_or_empty(fmt::format("/sys/module/{}/sections/{}", address.module, address.base));
    if (section.empty()) bases = symbols.find(address.module, address.base);
    if (const std::uint64_t start = std::strtoull(section.c_str(), nullptr, 16)) bases.push_back(start);
  }
  for (std::uint64_t& base : bases) base += address.offset;
  return bases;
}

std::uint64_t relocate(const ir::Address& address) {
  const std::vector<std::uint64_t> found = run_time_addresses(address);
  if (!found.empty()) return found.front();
  if (!is_loaded(address.module)) return 0;
  // A kernel may list only its functions. Then it lacks __per_cpu_offset too, and a script can use only the
  // distances between per-CPU variables.
  if (address.base == "__per_cpu_start" && !run_time_addresses({"kernel", "_stext"}).empty())
    return address.offset;
  throw std::runtime_error(fmt::format("cannot find {} of {} in /proc/kallsyms; is kernel.kptr_restrict 2?",
                                       address.base, address.module));
}

std::uint32_t optional_function(const abi::Bundle& bundle, KernelTypes& types, const std::string& name) {
  const auto known = std::ranges::find(bundle.kernel_functions, name, &abi::KernelFunction::name);
  const bool applies = known != bundle.kernel_functions.end() && runs_kernel_build(bundle.kernel_build_id);
  return applies ? known->btf_id : types.function(name);
}

std::uint32_t task_name_offset(const abi::Bundle& bundle) {
  if (bundle.task_name_offset != 0 && runs_kernel_build(bundle.kernel_build_id))
    return bundle.task_name_offset;
  static const std::uint32_t offset =
      access("/sys/kernel/btf/vmlinux", R_OK) == 0 ? KernelTypes().offset_of("task_struct", "comm") : 0;
  return offset;
}

void check_running_kernel(const abi::Bundle& bundle) {
  if (const std::string machine = Arch::of_this_machine().name; bundle.machine != machine) {
    throw std::runtime_error(
        fmt::format("{} was built for {}, but this machine is {}", bundle.name, bundle.machine, machine));
  }
  const std::string release = system_names().release;
  if (!bundle.kernel_release.empty() && bundle.kernel_release != release) {
    throw std::runtime_error(fmt::format("{} was built for kernel {}, but {} is running", bundle.name,
                                         bundle.kernel_release, release));
  }
  if (bundle.kernel_build_id.empty()) return;
  const std::string& running = running_build_id();
  if (!running.empty() && running != bundle.kernel_build_id) {
    throw std::runtime_error(
        fmt::format("{} was built for a kernel with build id {}, but the running one has {}", bundle.name,
                    bundle.kernel_build_id, running));
  }
}

}  // namespace spile::host
