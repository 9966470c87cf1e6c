// Only a kernel module can add to /proc, so a script's files are FIFOs in /var/tmp/systemtap-USER/NAME.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <list>
#include <map>
#include <utility>

#include "platform/base/descriptor.hpp"
#include "runtime/host/attach/background.hpp"
#include "runtime/host/attach/script_files.hpp"

namespace spile::host {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_fifo = 1 << 20;  // that Linux allows without CAP_SYS_RESOURCE
constexpr int patience_for_reader_ms = 2000;

struct File {
  fs::path path;
  std::vector<std::uint32_t> read_sites, write_sites;
  mode_t mode = 0;
  Descriptor incoming;
  std::string partial_line;
};

// /var/tmp is open to all, so someone else may have made the folder first.
fs::path own_folder() {
  const passwd* user = getpwuid(geteuid());
  fs::path folder = "/var/tmp/systemtap-" + (user ? std::string(user->pw_name) : std::to_string(geteuid()));
  if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) throw_errno("cannot make " + folder.string());
  struct stat status{};
  check(lstat(folder.c_str(), &status), "cannot examine " + folder.string());
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw std::runtime_error(folder.string() + " is not a folder that only this user can change");
  return folder;
}

// A script's folder is locked for as long as it runs. Gives no descriptor if someone else has the lock.
Descriptor lock_folder(const fs::path& folder, int flags = LOCK_NB) {
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return lock && flock(lock.get(), LOCK_EX | flags) == 0 ? std::move(lock) : Descriptor();
}

// Removes the folders of scripts that were killed. Gives the lock that keeps others from doing so meanwhile.
Descriptor sweep(const fs::path& folders) {
  Descriptor lock = lock_folder(folders, 0);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folders, ignored))
    if (const Descriptor unused = lock_folder(entry)) fs::remove_all(entry, ignored);
  return lock;
}

// Puts a new FIFO in place at once. Those who have the old one open keep it to themselves.
void renew(const File& file) {
  const std::string fresh = file.path.string() + ".new~";
  check(mkfifo(fresh.c_str(), 0), "cannot make " + file.path.string());
  // We open both ends, which only root could do without these permissions.
  check(chmod(fresh.c_str(), file.mode | (geteuid() == 0 ? 0 : S_IRUSR | S_IWUSR)), "cannot set a mode");
  check(rename(fresh.c_str(), file.path.c_str()), "cannot make " + file.path.string());
}

Descriptor open_end(const File& file, int access) {
  return Descriptor(open(file.path.c_str(), access | O_NONBLOCK | O_CLOEXEC));
}

// What a reader has yet to get. A FIFO holds only so much, so a long answer takes several calls of send().
struct Answer {
  Descriptor reader;
  std::string rest;

  // Gives whether it is over, because all is sent or the reader has gone. The latter must not raise SIGPIPE.
  bool send() {
    struct sigaction ignore{}, before{};
    ignore.sa_handler = SIG_IGN;
    sigaction(SIGPIPE, &ignore, &before);
    const ssize_t written = write(reader.get(), rest.data(), rest.size());
    const bool has_gone = written < 0 && errno != EAGAIN;
    sigaction(SIGPIPE, &before, nullptr);
    if (written > 0) rest.erase(0, written);
    return rest.empty() || has_gone;
  }

  // Waits for as long as the reader keeps reading.
  void finish() {
    pollfd room{reader.get(), POLLOUT, 0};
    while (!send() && poll(&room, 1, patience_for_reader_ms) > 0) {
    }
  }
};

void serve_reader(const File& file, const ScriptFiles::RunHandler& run, std::list<Answer>& answers) {
  Descriptor reader = open_end(file, O_WRONLY);  // fails unless someone waits to read
  if (!reader) return;
  renew(file);
  std::string text;
  for (const std::uint32_t site : file.read_sites) text += run(site, "");
  if (std::ssize(text) > fcntl(reader.get(), F_GETPIPE_SZ))
    fcntl(reader.get(), F_SETPIPE_SZ, std::min(text.size(), largest_fifo));
  answers.push_back({std::move(reader), std::move(text)});
}

// A FIFO keeps no bounds between writes, so each line, and whatever is left at the end, counts as one.
void serve_writers(File& file, const ScriptFiles::RunHandler& run) {
  if (!file.incoming) file.incoming = open_end(file, O_RDONLY);
  std::array<char, 4096> buffer;
  const ssize_t count = read(file.incoming.get(), buffer.data(), buffer.size());
  if (count < 0) return;
  if (count == 0) {
    // A FIFO whose writers have gone stays ready for ever. With an end held open, we would also look
    // like a reader to ourselves.
    Descriptor next = file.read_sites.empty() ? open_end(file, O_RDONLY) : Descriptor();
    file.incoming = std::move(next);
  }
  std::string& text = file.partial_line.append(buffer.data(), count);
  while (!text.empty()) {
    const std::size_t newline = text.find('\n');
    if (newline == std::string::npos && count > 0) break;
    const std::string line = text.substr(0, newline == std::string::npos ? newline : newline + 1);
    text.erase(0, line.size());
    for (const std::uint32_t site : file.write_sites) run(site, line);
  }
}

}  // namespace

struct ScriptFiles::Parts {
  Parts() = default;
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() {
    if (!folder_lock) return;
    for (Answer& answer : answers) answer.finish();
    // Release whoever waits to read, who would otherwise wait for ever.
    for (const auto& [name, file] : files) open_end(file, O_WRONLY);
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  void make_folder(const std::string& name) {
    folder = own_folder() / fs::path(name).filename();
    if (!folder.has_filename() || name.starts_with('.'))
      throw std::runtime_error("the script has no usable name");
    const Descriptor sweeping = sweep(folder.parent_path());
    if (!fs::create_directory(folder))
      throw std::runtime_error(fmt::format("a script named {} is already running", name));
    // After `kill -9`, the clean-up process is the last to hold the lock.
    folder_lock = lock_folder(folder, 0);
    keeps_cleaner_waiting = run_when_closed({folder_lock.get()}, [this] {
      flock(folder_lock.get(), LOCK_UN);
      sweep(folder.parent_path());
    });
  }

  void serve_input(const RunHandler& run);

  fs::path folder;
  Descriptor folder_lock, keeps_cleaner_waiting;
  std::map<std::string, File> files;
  std::list<Answer> answers;
  std::vector<std::uint32_t> input_sites;  // emptied at the end of standard input
  std::string input_line;                  // so far; a newline's $value goes on with it
  std::size_t longest_input_line = 0;
};

ScriptFiles::ScriptFiles(const abi::Bundle& bundle) : parts_(std::make_unique<Parts>()) {
  for (std::uint32_t site = 0; site < bundle.sites.size(); ++site) {
    const auto* event = std::get_if<abi::FileEvent>(&bundle.sites[site].event);
    if (!event || bundle.handlers[bundle.sites[site].handler].placement == abi::Placement::kernel) continue;
    if (event->path == abi::FileEvent::standard_input) {
      parts_->input_sites.push_back(site);
      parts_->longest_input_line = bundle.program.limits.max_string_length - 2;
      continue;
    }
    File& file = parts_->files[event->path];
    (event->on_write ? file.write_sites : file.read_sites).push_back(site);
    file.mode |= (event->on_write ? 0222 : 0444) & ~event->umask;
  }
  if (parts_->files.empty()) return;
  parts_->make_folder(bundle.name);
  for (auto& [name, file] : parts_->files) {
    file.path = parts_->folder / name;
    fs::create_directories(file.path.parent_path());
    renew(file);
    if (file.read_sites.empty()) file.incoming = open_end(file, O_RDONLY);
  }
}

ScriptFiles::~ScriptFiles() = default;

bool ScriptFiles::empty() const { return parts_->files.empty() && parts_->input_sites.empty(); }

std::vector<int> ScriptFiles::poll_fds() const {
  std::vector<int> fds;
  if (!parts_->input_sites.empty()) fds.push_back(STDIN_FILENO);
  for (const auto& [name, file] : parts_->files)
    if (file.incoming) fds.push_back(file.incoming.get());
  return fds;
}

void ScriptFiles::Parts::serve_input(const RunHandler& run) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  if (input_sites.empty() || poll(&input, 1, 0) <= 0) return;
  std::array<char, 4096> buffer;
  const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
  if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) input_sites.clear();
  for (ssize_t i = 0; i < count; ++i) {
    std::string value(buffer[i] == '\0' ? 0 : 1, buffer[i]);
    if (buffer[i] == '\n') {
      value += std::exchange(input_line, {});
    } else if (input_line.size() < longest_input_line) {
      input_line += value;
    }
    for (const std::uint32_t site : input_sites) run(site, value);
  }
}

void ScriptFiles::serve(const RunHandler& run) {
  parts_->serve_input(run);
  for (auto& [name, file] : parts_->files) {
    if (!file.read_sites.empty() && !file.incoming) serve_reader(file, run, parts_->answers);
    if (!file.write_sites.empty()) serve_writers(file, run);
  }
  parts_->answers.remove_if([](Answer& answer) { return answer.send(); });
}

}  // namespace spile::host
