// Finished bundles, kept so that the same command starts at once the next time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/driver/files.hpp"
#include "platform/bundle/bundle.hpp"

namespace spile::driver {

// An entry is right only for a compilation that read nothing but these inputs and the kernel's image.
class BundleCache {
 public:
  BundleCache(const Options& options, const std::vector<std::string>& script_texts, const LibraryFiles& files,
              debuginfo::Kernel& kernel);

  std::optional<abi::Bundle> find();
  void store(abi::Bundle bundle);

 private:
  [[nodiscard]] std::string heading(bool depends_on_dwarf) const;

  debuginfo::Kernel& kernel_;
  std::string inputs_;
};

// The second level, for any script: it spares only LLVM's work, and depends on nothing but `bundle`.
abi::BpfImage compile_or_recall_bpf(abi::Bundle bundle);

}  // namespace spile::driver
