#include "platform/system/debuginfod.hpp"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "platform/base/progress.hpp"

namespace spile {

// The client brings in curl and TLS, which would slow every start, so it is loaded only when needed.
std::string download_debug_file(const std::string& build_id) {
  static void* const library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
  if (library == nullptr) return {};
  const auto begin = reinterpret_cast<decltype(&debuginfod_begin)>(dlsym(library, "debuginfod_begin"));
  const auto end = reinterpret_cast<decltype(&debuginfod_end)>(dlsym(library, "debuginfod_end"));
  const auto find =
      reinterpret_cast<decltype(&debuginfod_find_debuginfo)>(dlsym(library, "debuginfod_find_debuginfo"));
  debuginfod_client* client = begin != nullptr && end != nullptr && find != nullptr ? begin() : nullptr;
  if (client == nullptr) return {};
  static Progress* shown = nullptr;  // for the callback
  Progress progress("downloading the debug file " + build_id);
  shown = &progress;
  if (const auto on_progress = reinterpret_cast<decltype(&debuginfod_set_progressfn)>(
          dlsym(library, "debuginfod_set_progressfn"))) {
    on_progress(client, [](debuginfod_client*, long done, long total) {
      if (total > 0) shown->advance(done, total);
      return 0;
    });
  }
  char* found = nullptr;
  const int descriptor = find(client, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &found);
  end(client);
  if (descriptor < 0) return {};
  close(descriptor);
  const std::unique_ptr<char, decltype(&std::free)> path(found, std::free);
  return path.get();
}

}  // namespace spile
