// The kernel-module back end.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "platform/bundle/bundle.hpp"

namespace spile::module {

// The first thing in a lowered script that BPF cannot do, as in "the embedded C at a.stp:3:9".
std::optional<std::string> why_needed(const abi::Bundle& bundle);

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
