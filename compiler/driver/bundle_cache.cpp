#include "compiler/driver/bundle_cache.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "compiler/bpf/compile.hpp"
#include "platform/base/cache.hpp"
#include "platform/base/files.hpp"
#include "platform/bundle/bundle_file.hpp"

namespace spile::driver {
namespace {

std::string counted(const std::string& text) { return fmt::format("{}:{}\n", text.size(), text); }

// No program can set the time of change, so an edit shows even if it keeps the size and the other times.
std::string version_of(const std::string& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return fmt::format("{} {} {}.{} {}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec, counted(path));
}

}  // namespace

BundleCache::BundleCache(const Options& options, const std::vector<std::string>& script_texts,
                         const LibraryFiles& files, debuginfo::Kernel& kernel)
    : kernel_(kernel),
      inputs_(fmt::format("{} {} {}", kernel.release(), geteuid(), version_of("/proc/self/exe"))) {
  for (const auto* texts : {&options.words, &script_texts}) {
    for (const std::string& text : *texts) inputs_ += counted(text);
    inputs_ += '\n';
  }
  for (const auto* paths : {&files.tapset.code, &files.tapset.macros, &files.user.code, &files.user.macros,
                            &files.packages.macros})
    for (const std::string& path : *paths) inputs_ += version_of(path);
}

// The kernel is not among the entry's inputs, so that a script which needs none never opens it.
std::string BundleCache::heading(bool depends_on_dwarf) const {
  debuginfo::Binary& image = kernel_.image();
  return fmt::format("{} {}\n", image.build_id(),
                     depends_on_dwarf ? std::to_string(int{image.has_dwarf()}) : "-");
}

std::optional<abi::Bundle> BundleCache::find() {
  const std::optional<Bytes> entry = CacheEntry("bundle", inputs_).read();
  if (!entry) return std::nullopt;
  // Looking for DWARF may start a download, so that comes second.
  for (const bool depends_on_dwarf : {false, true}) {
    const std::string expected = heading(depends_on_dwarf);
    if (entry->view().starts_with(expected)) return abi::decode_bundle(entry->view().substr(expected.size()));
  }
  return std::nullopt;
}

void BundleCache::store(abi::Bundle bundle) {
  const std::string name = std::exchange(bundle.name, "cached");
  const std::string bytes = abi::encode_bundle(bundle);
  // The name differs from run to run, and module_name() puts it in the code.
  if (bundle.kernel_build_id.empty() || bytes.find(name) != std::string::npos) return;
  CacheEntry("bundle", inputs_).write(heading(kernel_.image().has_sought_dwarf()) + bytes);
}

abi::BpfImage compile_or_recall_bpf(abi::Bundle bundle) {
  bundle.name = "cached";
  const CacheEntry entry("code", version_of("/proc/self/exe") + abi::encode_bundle(bundle));
  if (const std::optional<Bytes> bytes = entry.read()) return abi::decode_bundle(bytes->view()).bpf;
  bundle.bpf = bpf::compile(bundle);
  entry.write(abi::encode_bundle(bundle));
  return std::move(bundle.bpf);
}

}  // namespace spile::driver
