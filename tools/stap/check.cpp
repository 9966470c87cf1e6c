#include "tools/stap/check.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/driver/files.hpp"
#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"
#include "platform/system/capabilities.hpp"
#include "runtime/vm/guest.hpp"

namespace spile::driver {
namespace {

struct Lack {
  std::string problem, remedy;
};
using Lacks = std::vector<Lack>;

int setting(const std::string& name) {
  return std::atoi(read_file_or_empty("/proc/sys/kernel/" + name).c_str());
}

bool is_locked_down(std::string_view level) {
  return read_file_or_empty("/sys/kernel/security/lockdown").find(fmt::format("[{}]", level)) !=
         std::string::npos;
}

std::string install(std::string_view debian, std::string_view fedora) {
  return file_exists("/etc/redhat-release") ? fmt::format("sudo dnf install {}", fedora)
                                            : fmt::format("sudo apt-get install {}", debian);
}

// Capabilities in any other user namespace count for nothing with BPF.
bool is_in_first_user_namespace() {
  return read_file_or_empty("/proc/self/uid_map").find("4294967295") != std::string::npos ||
         !file_exists("/proc/self/uid_map");
}

// Each script prints this once its probe has fired. They use what real scripts do: arrays, strings and loops.
constexpr std::string_view success = "it works";
constexpr const char* trial_handler = R"( {
  seen[execname()] = seen[execname()] + 1
  try { text = user_string(tid()) } catch { text = "" }
  foreach (name in seen limit 1) printf("it %s%s\n", "works", text)
  exit()
})";

// Runs a small script with this very stap. Gives nothing if its probe fired.
Lacks try_probe(const std::string& point, const std::string& command = "/proc/self/exe -V") {
  const CommandResult result =
      run_command({real_path("/proc/self/exe"), "-T", "20", "--force-kernel", "-c", command, "-e",
                   "global seen probe " + point + trial_handler, staprun_path()});
  if (contains(result.output, success)) return {};
  std::string reason = "it never fired";
  for (const std::string_view line : split(result.output, "\n")) {
    if (!contains(line, "ERROR") && !contains(line, "error")) continue;
    reason = line;
    break;
  }
  return {{"a trial probe failed: " + reason, ""}};
}

class Checker {
 public:
  explicit Checker(debuginfo::Kernel& kernel) : kernel_(kernel) {}

  bool run() {
    fmt::print("Linux {}{}\n", kernel_.release(), kernel_.is_running() ? "" : ", which is not running here");
    report("begin, end and timer probes", {});
    Lacks for_bpf = lacks_for_bpf();
    if (can_try_ = for_bpf.empty() && kernel_.is_running(); can_try_) for_bpf = judge("begin", {});
    report("BPF, which probes of events need", for_bpf);
    if (can_try_ && !for_bpf.empty()) return false;
    report("tracepoints and system calls",
           judge("syscall_any", lacks_option("CONFIG_BPF_EVENTS", "bpf_trace_module")));
    report("kernel functions", judge_kernel_functions());
    report("kernel lines, locals and inlined functions", lacks_for_dwarf());
    report("programs, libraries and markers", judge("process(@1).function(\"main\")", lacks_for_programs()));
    report("profiling and perf counters",
           judge("timer.profile", lacks_for_perf("CONFIG_PERF_EVENTS", "perf_buffer"), "sleep 1"));
    report("embedded C and other guru scripts", lacks_for_modules());
    if (kernel_.is_running()) report("a guest for --vm", lacks_for_guest());
    return for_bpf.empty();
  }

 private:
  static void report(std::string_view ability, const Lacks& lacks) {
    fmt::print("{:<8}{}\n", lacks.empty() ? "ok" : "missing", ability);
    for (const Lack& lack : lacks)
      fmt::print("          {}\n            fix: {}\n", lack.problem, lack.remedy);
  }

  [[nodiscard]] static std::string another_kernel() {
    return install(fmt::format("linux-image-{}", Arch::of_this_machine().debian_name), "kernel") +
           ", and boot it; or use stap --vm";
  }

  // A trial has the last word. What is `suspected` explains its failure, or stands in where none can be run.
  template <typename... Command>
  [[nodiscard]] Lacks judge(const std::string& point, Lacks suspected, Command... command) const {
    if (!can_try_) return suspected;
    Lacks found = try_probe(point, command...);
    if (found.empty()) return {};
    if (!suspected.empty()) return suspected;
    found[0].remedy = another_kernel();
    return found;
  }

  // Without its configuration, a kernel shows an option by a structure that only the option's code uses.
  Lacks lacks_option(const char* name, const std::string& structure) {
    const auto& config = kernel_.config();
    if (config.empty() ? kernel_.image().find_type("struct " + structure) != nullptr : config.contains(name))
      return {};
    return {{fmt::format("the kernel was built without {}", name), another_kernel()}};
  }

  [[nodiscard]] bool is_from_cache() const { return file_exists(kernel_.file("/.parts")); }

  [[nodiscard]] std::string install_headers() const {
    if (is_from_cache()) return fmt::format("stap-kernel {} headers", kernel_.release());
    return install("linux-headers-" + kernel_.release(), "kernel-devel-" + kernel_.release());
  }

  Lacks lacks_for_bpf() {
    Lacks lacks;
    if (!kernel_.image().has_btf())
      lacks.push_back({"the kernel has no BTF (CONFIG_DEBUG_INFO_BTF)", another_kernel()});
    if (!kernel_.is_running()) {
      // Of all that Spile needs, this came last to Linux.
      if (lacks.empty() && !kernel_.image().find_enumerator("BPF_FUNC_loop"))
        lacks.push_back({"the kernel is too old: its BPF lacks bpf_loop", another_kernel()});
      return lacks;
    }
    if (access(staprun_path().c_str(), X_OK) != 0)
      lacks.push_back({staprun_path() + " cannot be run", "install the package spile-runtime"});
    if (!is_in_first_user_namespace()) {
      lacks.push_back({"this is a container with a user namespace of its own", "run stap on its host"});
    } else if (!may_trace()) {
      lacks.push_back({"this process lacks CAP_BPF and CAP_PERFMON",
                       geteuid() == 0 ? "start this container with --privileged" : "sudo stap ..."});
    }
    if (is_locked_down("confidentiality"))
      lacks.push_back({"lockdown forbids reading the kernel's memory", "boot with lockdown=integrity"});
    return lacks;
  }

  Lacks lacks_for_perf(const char* option, const std::string& structure) {
    Lacks lacks = lacks_option(option, structure);
    // Debian's kernels add this level, which CAP_PERFMON does not lift.
    constexpr int administrators_only = 3;
    if (kernel_.is_running() && setting("perf_event_paranoid") >= administrators_only &&
        !has_capability(CAP_SYS_ADMIN) && may_trace()) {
      lacks.push_back({"kernel.perf_event_paranoid keeps perf events for CAP_SYS_ADMIN",
                       "sudo sysctl kernel.perf_event_paranoid=2"});
    }
    return lacks;
  }

  Lacks lacks_for_kernel_functions() {
    Lacks lacks = lacks_for_perf("CONFIG_KPROBE_EVENTS", "trace_kprobe");
    if (!kernel_.is_running()) return lacks;
    if (setting("kptr_restrict") >= 2) {
      lacks.push_back(
          {"kernel.kptr_restrict hides the kernel's addresses", "sudo sysctl kernel.kptr_restrict=1"});
    } else if (may_trace() && !has_capability(CAP_SYSLOG)) {
      lacks.push_back({"this process lacks CAP_SYSLOG, which shows the kernel's addresses", "sudo stap ..."});
    }
    return lacks;
  }

  // The trial may pass by fentry, which serves only some probes.
  Lacks judge_kernel_functions() {
    if (kernel_.is_running() && read_file_or_empty("/sys/kernel/debug/kprobes/enabled").starts_with('0'))
      return {{"kprobes are switched off", "echo 1 | sudo tee /sys/kernel/debug/kprobes/enabled"}};
    return judge("kprobe.function(\"vfs_read\")", lacks_for_kernel_functions());
  }

  Lacks lacks_for_programs() {
    Lacks lacks = lacks_option("CONFIG_UPROBE_EVENTS", "trace_uprobe");
    if (kernel_.is_running() && may_trace() &&
        !(has_capability(CAP_SYS_ADMIN) && has_capability(CAP_DAC_OVERRIDE))) {
      lacks.push_back({"this process lacks CAP_SYS_ADMIN or CAP_DAC_OVERRIDE, for tracefs", "sudo stap ..."});
    }
    return lacks;
  }

  Lacks lacks_for_dwarf() {
    if (kernel_.image().has_dwarf()) return {};
    if (is_from_cache())
      return {{"the kernel's DWARF has not been fetched",
               fmt::format("stap-kernel {} dwarf", kernel_.release())}};
    const bool is_ubuntu = read_file_or_empty("/etc/os-release").find("ubuntu") != std::string::npos;
    return {{"the kernel's DWARF is not installed",
             install(fmt::format("linux-image-{}-{}", kernel_.release(), is_ubuntu ? "dbgsym" : "dbg"),
                     "--enablerepo='*debug*' kernel-debuginfo-" + kernel_.release())}};
  }

  Lacks lacks_for_modules() {
    Lacks lacks = lacks_option("CONFIG_MODULES", "load_info");
    if (!file_exists(kernel_.build_tree() + "/Makefile"))
      lacks.push_back({"there are no kernel headers in " + kernel_.build_tree(), install_headers()});
    for (const char* tool : {"make", "gcc"})
      if (find_on_path(tool).empty())
        lacks.push_back({fmt::format("{} is not installed", tool), install(tool, tool)});
    if (!kernel_.is_running()) return lacks;
    if (!has_capability(CAP_SYS_MODULE))
      lacks.push_back({"this process lacks CAP_SYS_MODULE", "sudo stap ..."});
    if (setting("modules_disabled") != 0)
      lacks.push_back({"kernel.modules_disabled is set", "reboot without it"});
    if (is_locked_down("integrity") ||
        read_file_or_empty("/sys/module/module/parameters/sig_enforce").starts_with('Y'))
      lacks.push_back(
          {"the kernel loads only signed modules", "sudo mokutil --disable-validation, and reboot"});
    return lacks;
  }

  static Lacks lacks_for_guest() {
    const Arch& arch = Arch::of_this_machine();
    Lacks lacks;
    if (find_on_path(arch.guest.qemu).empty())
      lacks.push_back({"QEMU is not installed",
                       install(arch.guest.qemu_package, fmt::format("{}-core", arch.guest.qemu_package))});
    try {
      vm::resolve_release("");
    } catch (const std::runtime_error&) {
      lacks.push_back({"there is no kernel for a guest", "stap-kernel newest"});
    }
    return lacks;
  }

  debuginfo::Kernel& kernel_;
  bool can_try_ = false;
};

}  // namespace

bool check_machine(const std::string& release, const std::string& sysroot) {
  debuginfo::Catalog catalog({release, sysroot});
  return Checker(catalog.kernel()).run();
}

}  // namespace spile::driver
