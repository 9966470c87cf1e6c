// The cache of indexes and other costly results. What another user wrote there could steer where root's
// probes go, so only a folder and files that nobody else can change are trusted.
#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <tuple>

#include "compiler/debuginfo/files.hpp"
#include "platform/base/descriptor.hpp"

namespace spile::debuginfo {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t most_bytes = std::uint64_t{1} << 30;
constexpr std::size_t most_of_a_kind = 200;
// Only files with this in their name are ever deleted.
constexpr std::string_view suffix = ".spile-cache";

CacheUse chosen_use = CacheUse::read_and_write;

struct Header {
  std::array<char, 8> magic = {'s', 'p', 'i', 'l', 'e', 'd', 'i', '1'};
  std::uint64_t checksum = 0;

  Header(std::string_view name, std::string_view contents)
      : checksum(std::hash<std::string_view>()(contents) ^ std::hash<std::string_view>()(name)) {}
};

bool has_trusted_owner(const struct stat& status) { return status.st_uid == geteuid() || status.st_uid == 0; }

bool is_trusted(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && has_trusted_owner(status) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// As under `sudo -E`, where HOME is still the user's.
bool belongs_to_another(fs::path path) {
  struct stat status{};
  while (stat(path.c_str(), &status) != 0 && path.has_relative_path()) path = path.parent_path();
  return !has_trusted_owner(status);
}

// Through /proc, a path names the very file that was checked.
std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

Descriptor open_trusted(const std::string& path, int flags) {
  Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC | flags));
  return file && is_trusted(file) ? std::move(file) : Descriptor();
}

// Removes the entries that were used longest ago. Each write lists the folder, so their number is limited
// too: by kind, so that many scripts do not push out a kernel's index.
void shrink(const Descriptor& folder, std::uint64_t bytes) {
  std::vector<std::tuple<std::time_t, std::uint64_t, fs::path>> entries;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_of(folder), ignored)) {
    struct stat status{};
    if (entry.path().native().find(suffix) != std::string::npos && lstat(entry.path().c_str(), &status) == 0)
      entries.emplace_back(std::max(status.st_atime, status.st_mtime), status.st_size, entry.path());
  }
  std::sort(entries.rbegin(), entries.rend());
  std::uint64_t total = 0;
  std::map<std::string, std::size_t> counts;
  for (const auto& [used, size, path] : entries) {
    const std::string name = path.stem();
    total += size;
    if (total >= bytes || ++counts[name.substr(0, name.rfind('-'))] > most_of_a_kind) unlink(path.c_str());
  }
}

}  // namespace

void set_cache_use(CacheUse use) { chosen_use = use; }

std::string cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"SYSTEMTAP_DIR", "/spile"}, {"XDG_CACHE_HOME", "/spile"}, {"HOME", "/.cache/spile"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0' && !belongs_to_another(std::string(value) + below))
      return std::string(value) + below;
  }
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? std::string(user->pw_dir) + "/.cache/spile" : "";
}

std::optional<Bytes> read_cache(const std::string& name) {
  if (chosen_use != CacheUse::read_and_write) return {};
  const Descriptor folder = open_trusted(cache_folder(), O_DIRECTORY);
  if (!folder) return {};
  const Descriptor entry = open_trusted(fmt::format("{}/{}{}", path_of(folder), name, suffix), O_NOFOLLOW);
  const std::optional<Bytes> file = entry ? Bytes::of_file(path_of(entry)) : std::nullopt;
  if (!file || file->view().size() < sizeof(Header)) return {};
  Bytes contents = file->from(sizeof(Header));
  const Header expected(name, contents.view());
  if (std::memcmp(&expected, file->data(), sizeof expected) != 0) return {};
  return contents;
}

void write_cache(const std::string& name, std::string_view contents) {
  if (chosen_use == CacheUse::none) return;
  const std::string place = cache_folder();
  for (std::size_t end = 0; end != std::string::npos;) {
    end = place.find('/', end + 1);
    mkdir(place.substr(0, end).c_str(), S_IRWXU);
  }
  const Descriptor folder = open_trusted(place, O_DIRECTORY);
  if (!folder) return;
  const std::string path = fmt::format("{}/{}{}", path_of(folder), name, suffix);
  std::string temporary = path + ".XXXXXX";
  const int descriptor = mkostemp(temporary.data(), O_CLOEXEC);
  if (descriptor < 0) return;
  const Header header(name, contents);
  const auto put = [&](const void* data, std::size_t size) {
    return write(descriptor, data, size) == static_cast<ssize_t>(size);
  };
  const bool written = put(&header, sizeof header) && put(contents.data(), contents.size());
  const bool closed = close(descriptor) == 0;
  if (!written || !closed || std::rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
  shrink(folder, most_bytes);
}

void empty_cache() {
  if (const Descriptor folder = open_trusted(cache_folder(), O_DIRECTORY)) shrink(folder, 0);
}

}  // namespace spile::debuginfo
