#include "tools/stap/launch.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "compiler/driver/files.hpp"
#include "platform/base/descriptor.hpp"
#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/bundle/bundle_file.hpp"
#include "runtime/host/files/output_files.hpp"
#include "runtime/vm/guest.hpp"

namespace spile::driver {
namespace {

std::vector<std::string> staprun_command(const Options& options, const std::string& bundle_path) {
  std::vector<std::string> words = staprun_arguments(options, bundle_path);
  words.insert(words.begin(), staprun_path());
  return words;
}

}  // namespace

std::vector<std::string> staprun_arguments(const Options& options, const std::string& bundle_path) {
  const RunOptions& run = options.run;
  std::vector<std::string> words;
  const auto add = [&](const char* option, const std::string& value) {
    words.insert(words.end(), {option, value});
  };
  if (options.verbose(pass_count)) words.emplace_back("-v");
  if (options.warnings == source::Diagnostics::Warnings::suppressed) words.emplace_back("-w");
  if (run.command) add("-c", *run.command);
  if (run.target_pid != 0) add("-x", std::to_string(run.target_pid));
  if (run.namespaces_pid != 0) add("-N", std::to_string(run.namespaces_pid));
  if (options.color != "auto") add("-C", options.color);
  if (run.timeout_ms != 0)
    add("--time-limit", fmt::format("{}.{:03}", run.timeout_ms / 1000, run.timeout_ms % 1000));
  if (run.cgroup) add(run.cgroup->option.c_str(), run.cgroup->name);
  if (run.json) words.emplace_back("--json");
  if (run.merges) words.emplace_back("--merge");
  if (run.monitor_seconds) add("-M", std::to_string(*run.monitor_seconds));
  if (run.buffer_mib != 0) add("-b", std::to_string(run.buffer_mib));
  if (!run.output_path.empty()) add("-o", run.vm_series ? "/proc/self/fd/3" : run.output_path);
  if (!run.rotation.empty()) add("-S", run.rotation);
  if (run.background) words.emplace_back(run.output_path.empty() ? "-L" : "-D");
  words.push_back(bundle_path);
  words.insert(words.end(), run.assignments.begin(), run.assignments.end());
  return words;
}

void run_here(const abi::Bundle& bundle, const Options& options) {
  const Descriptor file = memory_file(abi::encode_bundle(bundle));
  check(fcntl(file.get(), F_SETFD, 0), "cannot pass the bundle to staprun");
  execute(staprun_command(options, path_of(file)));
}

int run_in_guest(const abi::Bundle& bundle, const Options& options, const std::string& release) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/script.spile";
  abi::write_bundle(bundle, path);
  const vm::Options guest{.release = release,
                          .writable = options.run.vm_writable,
                          .stdout_path = host::with_time(options.run.output_path),
                          .verbose = options.verbose(pass_count)};
  std::vector<std::string> command = staprun_command(options, path);
  if (options.arch != &Arch::of_this_machine()) command[0] = vm::foreign_program(*options.arch, "staprun");
  // The guest's standard output goes to the file, which must get the script's output alone.
  if (!guest.stdout_path.empty())
    command.insert(command.begin(), {"/bin/sh", "-c", R"(exec "$@" 3>&1 >&2)", "sh"});
  return vm::run(guest, command);
}

}  // namespace spile::driver
