// Reduces DWARF's call frame information to the rules of platform/bundle/arch.h.
//
// libdw can answer for one address, but runs a function's whole program each time, and a table needs them
// all.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>
#include "platform/system/elf_file.hpp"

namespace spile::host {

// It holds up to the next row.
struct RuleRow {
  std::uint64_t address = 0;
  std::uint32_t rule = 0;
};

enum class FrameSection : std::uint8_t { eh_frame, debug_frame };

// The rows of a 64-bit section that is loaded at `address`, in order. A damaged entry is left out.
std::vector<RuleRow> read_call_frames(std::string_view bytes, std::uint64_t address, FrameSection kind);

// The rows for code that has no description, and that a frame pointer does not lead through.
std::vector<RuleRow> undescribed_frames(const ElfFile& file);

// Where each function of an .eh_frame starts and ends.
std::map<std::uint64_t, std::uint64_t> function_bounds(std::string_view bytes, std::uint64_t address);

// The rows of `first`, and those of `second` where it has none.
std::vector<RuleRow> merge_rows(const std::vector<RuleRow>& first, const std::vector<RuleRow>& second);

}  // namespace spile::host
