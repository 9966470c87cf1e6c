// staprun: runs a bundle that `stap -p4` made.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "platform/base/palette.hpp"
#include "platform/bundle/bundle_file.hpp"
#include "platform/system/clock.hpp"
#include "runtime/host/attach/probed_file.hpp"
#include "runtime/host/recorder/recorder.hpp"
#include "runtime/host/recorder/service_manager.hpp"
#include "runtime/host/remote/far_side.hpp"
#include "tools/staprun/command_line.hpp"

namespace spile::staprun {
namespace {

// Otherwise a file that staprun opens could take the place of one, and receive the script's output.
void fill_closed_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
}

// stap hands files over as open descriptors, which the command of -c and those of system() must not inherit.
void keep_from_children(const std::filesystem::path& path) {
  const int descriptor = path.parent_path() == "/proc/self/fd" ? std::atoi(path.filename().c_str()) : -1;
  if (descriptor > STDERR_FILENO) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

// As in SystemTap, a script in the background is known by its file's name.
std::string name_from_file(const std::filesystem::path& path, const std::string& otherwise) {
  return path.extension() == ".ko" || path.extension() == ".spile" ? path.stem().string() : otherwise;
}

void add_tapset_values(const abi::Bundle& bundle, CommandLine& line) {
  for (const auto& value : line.tapset_values)
    if (std::ranges::count(bundle.program.globals, value.first, &ir::Global::name) != 0)
      line.session.assignments.push_back(value);
}

int perform(CommandLine& line) {
  // Scripts leave out the tracer's own system calls by the name that it has in SystemTap.
  prctl(PR_SET_NAME, "stapio");
  const std::string& path = line.bundle_path;
  if (line.task == Task::attach) return recorder::attach(name_from_file(path, path), line.session);
  if (line.task == Task::remove) return recorder::remove(name_from_file(path, path));

  abi::Bundle bundle = abi::read_bundle(path);
  keep_from_children(path);
  keep_from_children(line.session.output_path);
  if (!line.name.empty()) bundle.name = line.name;
  const std::string name = line.name.empty() ? name_from_file(path, bundle.name) : line.name;
  add_tapset_values(bundle, line);
  if (line.merges) line.session.totals_requests = remote::totals_requests();
  if (line.cgroup) {
    line.session.cgroup = find_cgroup(*line.cgroup);
    host::use_files_of_cgroup(*line.session.cgroup, bundle);
  }
  switch (line.task) {
    case Task::hold: return recorder::start(name, recorder::Mode::memory, bundle, line.session);
    case Task::daemon: return recorder::start(name, recorder::Mode::file, bundle, line.session);
    case Task::boot: return recorder::start(name, recorder::Mode::boot, bundle, line.session);
    case Task::show_kernel: fmt::print("{}\n", bundle.kernel_release); return 0;
    default: line.session.on_live = recorder::notify_ready; return host::run_session(bundle, line.session);
  }
}

}  // namespace
}  // namespace spile::staprun

int main(int argc, char** argv) {
  using namespace spile::staprun;
  CommandLine line;
  try {
    fill_closed_standard_streams();
    spile::enter_pending_time_namespace();
    line = parse_command_line({argv + std::min(argc, 1), argv + argc});
    if (line.task == Task::await) {
      spile::remote::await_far_sides();
      return 0;
    }
    if (line.task == Task::serve) {
      const auto words = spile::remote::receive_script();
      if (!words) return 0;
      line = parse_command_line(*words);
    }
    return spile::remote::final_status(perform(line));
  } catch (const std::exception& error) {
    std::fputs(spile::Palette(line.session.color).paint(fmt::format("ERROR: {}\n", error.what())).c_str(),
               stderr);
    return 1;
  }
}
