// What another user wrote in the cache could steer where root's probes go, so only a folder and files that
// nobody else can change are trusted.
#include "platform/base/cache.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>
#include "platform/base/hash.hpp"
#include "platform/base/process.hpp"

namespace spile {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t most_bytes = std::uint64_t{1} << 30;
constexpr std::size_t most_of_a_kind = 200;
// Only files with this in their name are ever deleted.
constexpr std::string_view suffix = ".spile-cache";

CacheUse chosen_use = CacheUse::read_and_write;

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

std::string cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"SYSTEMTAP_DIR", "/spile"}, {"XDG_CACHE_HOME", "/spile"}, {"HOME", "/.cache/spile"}}) {
    const std::string value = environment(variable);
    if (!value.empty() && !belongs_to_another(value + below)) return value + below;
  }
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? std::string(user->pw_dir) + "/.cache/spile" : "";
}

}  // namespace

CacheEntry::CacheEntry(std::string_view kind, std::string inputs)
    : inputs_(std::move(inputs)), name_(fmt::format("{}-{:016x}", kind, stable_hash(inputs_))) {}

// An entry holds all its inputs, so a clash of names does no harm. The heading's length depends only on them.
std::string CacheEntry::heading(std::string_view contents) const {
  std::string text = fmt::format("{:016x} {} {}", stable_hash(contents), inputs_.size(), inputs_);
  return text.append(-text.size() % alignof(std::max_align_t), '\0');
}

void set_cache_use(CacheUse use) { chosen_use = use; }

std::optional<Bytes> CacheEntry::read() const {
  if (chosen_use != CacheUse::read_and_write) return {};
  const Descriptor folder = open_trusted(cache_folder(), O_DIRECTORY);
  if (!folder) return {};
  const Descriptor entry = open_trusted(fmt::format("{}/{}{}", path_of(folder), name_, suffix), O_NOFOLLOW);
  const std::optional<Bytes> file = entry ? Bytes::of_file(path_of(entry)) : std::nullopt;
  const std::size_t start = heading("").size();
  if (!file || file->view().size() < start) return {};
  Bytes contents = file->from(start);
  return file->view().starts_with(heading(contents.view())) ? std::optional(contents) : std::nullopt;
}

void CacheEntry::write(std::string_view contents) const {
  if (chosen_use == CacheUse::none) return;
  const std::string place = cache_folder();
  for (std::size_t end = 0; end != std::string::npos;) {
    end = place.find('/', end + 1);
    mkdir(place.substr(0, end).c_str(), S_IRWXU);
  }
  const Descriptor folder = open_trusted(place, O_DIRECTORY);
  if (!folder) return;
  try {
    replace_file(fmt::format("{}/{}{}", path_of(folder), name_, suffix), heading(contents).append(contents),
                 S_IRUSR | S_IWUSR);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the result is made again next time
  }
  shrink(folder, most_bytes);
}

void empty_cache() {
  if (const Descriptor folder = open_trusted(cache_folder(), O_DIRECTORY)) shrink(folder, 0);
}

}  // namespace spile
