#include "runtime/host/stacks/languages.hpp"

#include <algorithm>
#include <fstream>

#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"
#include "platform/bundle/languages.h"
#include "platform/system/processes.hpp"

namespace spile::host {
namespace {

// The interpreter that a script's first line names, or else the program itself.
std::string runner_of(const std::string& program) {
  std::string start(256, '\0');
  std::ifstream(program).read(start.data(), std::ssize(start));
  if (!start.starts_with("#!")) return program;
  const std::vector<std::string_view> words = split(cut(up_to_nul(start), '\n').first.substr(2));
  if (words.size() > 1 && words[0].ends_with("/env")) return find_on_path(std::string(words[1]));
  return words.empty() ? program : std::string(words[0]);
}

}  // namespace

std::vector<std::uint64_t> merge_frames(std::span<const std::uint64_t> others,
                                        std::span<const std::uint64_t> addresses,
                                        std::span<const std::uint64_t> starts) {
  std::vector<std::uint64_t> frames;
  std::size_t next = 0;
  for (const std::uint64_t other : others) {
    if (spile_tag_of(other) != SPILE_ANCHOR) {
      frames.push_back(other);
      continue;
    }
    for (const std::uint64_t anchor = spile_untagged(other); next < addresses.size();) {
      const std::size_t index = next++;
      if (anchor >= starts[index] && anchor < starts[index + 1]) break;
      frames.push_back(addresses[index]);
    }
  }
  frames.insert(frames.end(), addresses.begin() + static_cast<std::ptrdiff_t>(next), addresses.end());
  return frames;
}

std::vector<std::string> likely_runtimes(const std::string& program) {
  const std::string runner = runner_of(contains(program, "/") ? program : find_on_path(program));
  const std::string home = folder_of(folder_of(real_path(runner)));
  // A launcher opens the virtual machine, which opens the others.
  if (!file_exists(home + "/lib/server/libjvm.so")) return {runner, find_on_path("python3")};
  std::vector<std::string> paths;
  for (const char* name : {"server/libjvm", "libjava", "libnio", "libnet", "libzip", "libjimage"})
    paths.push_back(home + "/lib/" + name + ".so");
  return paths;
}

bool seems_to_have_runtime(int pid) {
  return std::ranges::any_of(mapped_files(pid), [](const MappedFile& file) {
    const std::string name = file_name_of(file.path);
    return name.starts_with("python") || name.starts_with("libpython") || name == "libjvm.so";
  });
}

}  // namespace spile::host
