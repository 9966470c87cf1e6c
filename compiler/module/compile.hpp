// The kernel-module back end.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "platform/bundle/bundle.hpp"

namespace spile::module {

// The first thing in a lowered script that BPF cannot do, as in "the write at a.stp:3:9". The tapset has C
// only for such things. Whether the script's own C is one of them is for the lifter to say.
std::optional<std::string> why_needed(const abi::Bundle& bundle,
                                      const std::vector<std::string>& tapset_files);

struct SourceOptions {
  std::map<std::string, std::string> definitions;  // of -D, for embedded C
  std::vector<std::string> information;            // "NAME=VALUE", for modinfo(8)
};

struct Source {
  std::string text;  // of script.c
  abi::ArenaPlan arena;
  bool looks_up_symbols = false;
};

// Writes the handlers that the passes placed in the kernel as C. Throws std::runtime_error, with the cause.
Source write_source(const abi::Bundle& bundle, const SourceOptions& options);

}  // namespace spile::module
