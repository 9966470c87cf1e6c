// The usual client cannot be linked statically. curl is on nearly every machine, and knows its proxies and
// certificates.
#include "platform/system/debuginfod.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/progress.hpp"
#include "platform/base/text.hpp"

namespace spile {

// The file goes where the usual client keeps it, so that debuggers find it too.
std::string download_debug_file(const std::string& build_id) {
  const std::string servers = environment("DEBUGINFOD_URLS");
  const std::string cache =
      environment("XDG_CACHE_HOME", environment("HOME") + "/.cache") + "/debuginfod_client";
  std::string path = fmt::format("{}/{}/debuginfo", environment("DEBUGINFOD_CACHE_PATH", cache), build_id);
  if (servers.empty() || find_on_path("curl").empty()) return "";
  if (is_regular_file(path) && std::filesystem::file_size(path) != 0) return path;
  const Progress progress("downloading the debug file " + build_id);
  const std::string partial = fmt::format("{}.{}", path, getpid());
  for (const std::string_view server : split(servers)) {
    const std::string url =
        fmt::format("{}{}buildid/{}/debuginfo", server, server.ends_with('/') ? "" : "/", build_id);
    if (!run_command({"curl", "--fail", "--silent", "--location", "--create-dirs", "--connect-timeout",
                      environment("DEBUGINFOD_TIMEOUT", "90"), "--max-time",
                      environment("DEBUGINFOD_MAXTIME", "0"), "--output", partial, "--url", url})
             .succeeded)
      continue;
    std::filesystem::rename(partial, path);
    return path;
  }
  unlink(partial.c_str());
  return "";
}

}  // namespace spile
