// One row of call frame information, as far as a rule can hold it.
#pragma once

#include "platform/bundle/arch.h"
#include "runtime/host/stacks/frame_reader.hpp"

namespace spile::host {

// Offsets wrap, so that no file can cause an overflow.
struct FrameRow {
  enum Column : std::uint8_t { fp_column = 29, return_column = 30, sp_column = 31 };

  std::uint32_t kind = SPILE_RULE_LAST;
  std::uint64_t offset = 0;
  std::uint64_t fp = 0, return_address = 0;  // bytes below the CFA, or 0 while they are in their registers
  bool has_caller = true;

  [[nodiscard]] std::uint32_t rule() const {
    constexpr std::uint64_t pair = 16, word = 8;
    if (kind == SPILE_RULE_LAST || !has_caller || offset % pair != 0 || return_address > offset)
      return SPILE_RULE_LAST;
    const bool from_base = return_address / word > SPILE_RULE_PLACE_MASK;
    const std::uint64_t place = (from_base ? offset - return_address + word : return_address) / word;
    if (place > SPILE_RULE_PLACE_MASK || offset / pair > UINT32_MAX >> SPILE_RULE_OFFSET_SHIFT)
      return SPILE_RULE_TOO_LARGE;
    return kind | (return_address != 0 && fp == return_address + word ? SPILE_RULE_SAVES_FP : 0) |
           (from_base ? SPILE_RULE_FROM_BASE : 0) | place << SPILE_RULE_PLACE_SHIFT |
           offset / pair << SPILE_RULE_OFFSET_SHIFT;
  }

  void set_base(std::uint64_t column) {
    kind = column == sp_column ? SPILE_RULE_SP : column == fp_column ? SPILE_RULE_FP : SPILE_RULE_LAST;
  }

  // Only a frame that holds vectors of a length that the processor chooses has an expression.
  void set_expression(FrameReader /*code*/) { kind = SPILE_RULE_LAST; }

  void save(std::uint64_t column, std::uint64_t at) {
    if (column == fp_column) fp = -at;
    if (column == return_column) return_address = -at;
    has_caller |= column == return_column;
  }

  void restore(std::uint64_t column, const FrameRow& first) {
    save(column, -(column == fp_column ? first.fp : first.return_address));
  }

  void forget(std::uint64_t column, bool is_undefined) {
    save(column, 0);
    if (column == return_column) has_caller = !is_undefined;
  }

  void save_by_expression(std::uint64_t column, std::string_view /*code*/) { forget(column, true); }
};

}  // namespace spile::host
