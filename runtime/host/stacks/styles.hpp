// The text of stacks and names, as SystemTap writes it. runtime/library/names.c does the same in handlers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "platform/bundle/languages.h"
#include "runtime/host/stacks/symbols.hpp"

namespace spile::host {

// What is known of an address. For a frame of Python or Java, that is a symbol and a line.
struct Place {
  std::uint64_t address = 0;
  std::string module;     // empty if it lies in none
  std::uint64_t key = 0;  // within the module; a label's start is one too
  std::uint64_t mapped_bytes = 0;
  std::optional<Label> symbol, line;
  // Only for the folded style.
  std::vector<std::string> inlined;
  std::optional<std::uint64_t> function_start;
};

inline bool shows_lines(spile_stack_style style) {
  return style == SPILE_STYLE_FULL_LINES || spile_style_is_of_source(style);
}

std::string write_places(spile_stack_style style, std::span<const Place> places);

}  // namespace spile::host
