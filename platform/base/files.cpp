#include "platform/base/files.hpp"

#include <fmt/core.h>
#include <glob.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "platform/base/process.hpp"

namespace spile {
namespace {

// Gives 0 or an errno.
int append_rest(int file, std::string& text, std::size_t most_bytes = SIZE_MAX) {
  std::array<char, 1 << 16> block;
  while (text.size() <= most_bytes) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file, block.data(), block.size()));
    if (count <= 0) return count == 0 ? 0 : errno;
    text.append(block.data(), count);
  }
  return EFBIG;
}

// Gives 0 or an errno. Some file systems report a full disk only when the file is closed.
int write_and_close(int file, std::string_view contents) {
  if (file < 0) return errno;
  const int error = write_fully(file, contents);
  return close(file) != 0 && error == 0 ? errno : error;
}

}  // namespace

std::string read_to_end(int file, const std::string& name, std::size_t most_bytes) {
  std::string text;
  const int error = append_rest(file, text, most_bytes);
  if (error == EFBIG) throw_errno(fmt::format("'{}' holds over {} MiB", name, most_bytes >> 20), error);
  if (error != 0) throw_errno("cannot read '" + name + "'", error);
  return text;
}

std::string read_file(const std::string& path, std::size_t most_bytes) {
  const Descriptor file(check(open(path.c_str(), O_RDONLY | O_CLOEXEC), "cannot read '" + path + "'"));
  return read_to_end(file.get(), path, most_bytes);
}

std::string read_file_or_empty(const std::string& path, int folder) {
  std::string text;
  if (const Descriptor file{openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC)})
    append_rest(file.get(), text);
  return text;
}

void write_file(const std::string& path, std::string_view contents) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (const int error = write_and_close(file, contents)) throw_errno("cannot write '" + path + "'", error);
}

void replace_file(const std::string& path, std::string_view contents, mode_t mode) {
  const std::string draft = fmt::format("{}.{}.part", path, gettid());
  unlink(draft.c_str());  // A process with the same id may have been killed while it wrote one.
  int error = write_and_close(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), contents);
  if (error == 0 && std::rename(draft.c_str(), path.c_str()) != 0) error = errno;
  if (error == 0) return;
  unlink(draft.c_str());
  throw_errno("cannot write " + path, error);
}

int write_fully(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{file, POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

Descriptor open_regular_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  if (S_ISREG(status.st_mode))
    return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  return {};
}

Descriptor memory_file(std::string_view contents) {
  Descriptor file(check(memfd_create("spile", MFD_CLOEXEC), "cannot make a file in memory"));
  if (const int error = write_fully(file.get(), contents)) throw_errno("cannot fill a file in memory", error);
  return file;
}

std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

Bytes::Bytes(std::string contents) : size_(contents.size()) {
  const auto owner = std::make_shared<std::string>(std::move(contents));
  data_ = {owner, owner->data()};
}

std::optional<Bytes> Bytes::of_file(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return {};
  const std::size_t size = status.st_size;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED) {  // The files of /proc and /sys can only be read.
    std::string text;
    text.reserve(size);
    return append_rest(file.get(), text) == 0 ? std::optional(Bytes(std::move(text))) : std::nullopt;
  }
  Bytes bytes;
  bytes.data_ = {static_cast<char*>(start), [size](char* mapped) { munmap(mapped, size); }};
  bytes.size_ = size;
  return bytes;
}

Bytes Bytes::borrow(std::string_view part) {
  Bytes borrowed;
  borrowed.data_ = {const_cast<char*>(part.data()), [](char*) {}};
  borrowed.size_ = part.size();
  return borrowed;
}

Bytes Bytes::from(std::size_t offset) const {
  Bytes rest;
  rest.data_ = {data_, data_.get() + offset};
  rest.size_ = size_ - offset;
  return rest;
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> resolved(realpath(path.c_str(), nullptr), std::free);
  return resolved ? resolved.get() : path;
}

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

std::string file_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_regular_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::vector<std::string> expand_glob(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::absolute(environment("TMPDIR", "/tmp")) / "stapXXXXXX") {
  if (mkdtemp(path_.data()) != nullptr) return;
  const int error = errno;
  throw_errno("cannot make the folder " + path_, error);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace spile
