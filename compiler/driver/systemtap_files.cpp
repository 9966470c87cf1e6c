#include "compiler/driver/systemtap_files.hpp"

#include <algorithm>
#include <string_view>

#include "platform/base/files.hpp"

namespace spile::driver {
namespace {

namespace fs = std::filesystem;

// The files that SystemTap has beside that subfolder, or in one that is named after a processor.
constexpr std::string_view shared_names[] = {"ansi.stp",
                                             "argv.stp",
                                             "choose_defined.stpm",
                                             "container_of.stpm",
                                             "context.stp",
                                             "errno.stp",
                                             "floatingpoint.stp",
                                             "indent-default.stp",
                                             "indent.stp",
                                             "init.stp",
                                             "input.stp",
                                             "java.stp",
                                             "livepatch.stp",
                                             "logging.stp",
                                             "macros.stpm",
                                             "null.stp",
                                             "offsetof.stpm",
                                             "oneshot.stp",
                                             "pn.stp",
                                             "print_stats.stpm",
                                             "private30.stpm",
                                             "prometheus.stp",
                                             "prometheus.stpm",
                                             "python.stp",
                                             "python2.stp",
                                             "python3.stp",
                                             "queue_stats.stp",
                                             "random.stp",
                                             "regex.stp",
                                             "registers.stp",
                                             "sizeof.stpm",
                                             "speculative.stp",
                                             "sreg_arch.stpm",
                                             "stap_staticmarkers.stp",
                                             "stopwatch.stp",
                                             "string.stp",
                                             "switchfile.stp",
                                             "system.stp",
                                             "this.stp",
                                             "timers.stp",
                                             "tls.stp",
                                             "tokenize.stp",
                                             "try_assign.stpm",
                                             "type_defined.stpm",
                                             "tzinfo.stp",
                                             "uconversions-guru.stp",
                                             "uconversions.stp"};

}  // namespace

bool is_systemtaps_kernel_folder(const fs::path& folder) {
  return folder.filename() == "linux" && spile::is_regular_file(folder / "context.stp") &&
         spile::is_regular_file(folder / "task.stp");
}

bool is_systemtaps_own_file(const fs::path& file) {
  const bool has_its_name =
      std::ranges::find(shared_names, file.filename().native()) != std::end(shared_names);
  for (fs::path folder = file.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (is_systemtaps_kernel_folder(folder)) return true;
    if (has_its_name && is_systemtaps_kernel_folder(folder / "linux")) return true;
  }
  return false;
}

}  // namespace spile::driver
