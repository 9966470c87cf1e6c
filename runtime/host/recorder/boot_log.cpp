#include "runtime/host/recorder/boot_log.hpp"

#include <fcntl.h>

#include <filesystem>
#include <vector>
#include "platform/base/files.hpp"

namespace spile::recorder {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view messages_suffix = ".messages";

bool belongs_to_log(std::string_view name, std::string_view log) {
  if (!name.starts_with(log)) return false;
  const std::string_view rest = name.substr(log.size());
  return rest.empty() || rest == messages_suffix ||
         (rest.size() > 1 && rest[0] == '.' && rest.find_first_not_of("0123456789", 1) == rest.npos);
}

std::vector<fs::path> files_of_log(const fs::path& folder, const std::string& log) {
  std::vector<fs::path> files;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator(folder, no_folder))
    if (belongs_to_log(entry.path().filename().string(), log)) files.push_back(entry.path());
  return files;
}

// The last boot's files take the place of those of the boot before it.
void set_aside(const fs::path& log) {
  const std::vector<fs::path> last = files_of_log(log.parent_path(), log.filename());
  if (last.empty()) return;
  const fs::path previous = log.parent_path() / "previous";
  fs::create_directory(previous);
  for (const fs::path& file : files_of_log(previous, log.filename())) fs::remove(file);
  for (const fs::path& file : last) fs::rename(file, previous / file.filename());
}

}  // namespace

// When systemd leaves the initramfs, it spares only processes whose argv[0] starts with '@'.
BootLog::BootLog(std::string path, host::Rotation rotation)
    : path_(std::move(path)),
      rotation_(rotation),
      proc_(check(open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC), "cannot open /proc")),
      first_letter_(std::exchange(program_invocation_name[0], '@')) {
  check(stat("/", &first_root_), "cannot examine /");
}

bool BootLog::enter_real_root() {
  if (!proc_) return true;
  const Descriptor root(openat(proc_.get(), "1/root", O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!root || fstat(root.get(), &status) != 0 || status.st_dev == first_root_.st_dev) return false;
  if (fchdir(root.get()) != 0 || chroot(".") != 0) return false;
  program_invocation_name[0] = first_letter_;  // so that shutting down does end the script
  proc_.reset();
  return true;
}

// The folder is never made here: its absence is the sign that its file system is not mounted yet.
void BootLog::try_to_open() {
  if (is_open() || !enter_real_root()) return;
  const fs::path log = host::with_time(path_);
  if (access(log.parent_path().c_str(), W_OK) != 0) return;
  try {
    set_aside(log);
    files_.emplace(path_, rotation_);
    messages_path_ = log.string() + std::string(messages_suffix);
  } catch (const std::system_error&) {
    files_.reset();  // a full disk, say: the output stays held, and this is tried again
  }
}

void BootLog::write_messages(std::string_view text) {
  if (text.empty()) return;
  const Descriptor file(open(messages_path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file && write_fully(file.get(), text) == 0) return;
  constexpr std::size_t longest_kernel_message = 900;
  const Descriptor kernel_log(open("/dev/kmsg", O_WRONLY | O_CLOEXEC));
  write_fully(kernel_log.get(), "staprun: " + std::string(text.substr(0, longest_kernel_message)));
}

}  // namespace spile::recorder
