// One row of call frame information, as far as a rule can hold it.
#pragma once

#include "platform/bundle/arch.h"
#include "runtime/host/stacks/frame_reader.hpp"

namespace spile::host {

// Offsets wrap, so that no file can cause an overflow.
struct FrameRow {
  enum Column : std::uint8_t { bx_column = 3, bp_column = 6, sp_column = 7, return_column = 16 };

  std::uint32_t kind = SPILE_RULE_LAST;
  std::uint64_t offset = 0;
  std::uint32_t bp = 0, bx = 0, return_address = 0;  // words below the CFA

  [[nodiscard]] std::uint32_t rule() const {
    const auto words = static_cast<std::int64_t>(offset) / 8;
    if (kind == SPILE_RULE_LAST || return_address != 1 || offset % 8 != 0) return SPILE_RULE_LAST;
    if (words != static_cast<std::int16_t>(words)) return large_rule();
    return kind | bp << SPILE_RULE_BP_SHIFT | bx << SPILE_RULE_BX_SHIFT |
           static_cast<std::uint32_t>(words) << SPILE_RULE_OFFSET_SHIFT;
  }

  [[nodiscard]] std::uint32_t large_rule() const {
    const std::uint64_t words = offset / 8;
    if (kind != SPILE_RULE_SP || words > UINT32_MAX >> SPILE_LARGE_OFFSET_SHIFT ||
        std::max(bp, bx) > SPILE_LARGE_PLACE_MASK)
      return SPILE_RULE_TOO_LARGE;
    return SPILE_RULE_LAST | bp << SPILE_RULE_BP_SHIFT | bx << SPILE_LARGE_BX_SHIFT |
           words << SPILE_LARGE_OFFSET_SHIFT;
  }

  void set_base(std::uint64_t column) {
    kind = column == sp_column   ? SPILE_RULE_SP
           : column == bp_column ? SPILE_RULE_BP
           : column == bx_column ? SPILE_RULE_BX
                                 : SPILE_RULE_LAST;
  }

  std::uint32_t* place_of(std::uint64_t column) {
    return column == bp_column       ? &bp
           : column == bx_column     ? &bx
           : column == return_column ? &return_address
                                     : nullptr;
  }

  void set_place(std::uint64_t column, std::uint32_t value) {
    if (std::uint32_t* place = place_of(column)) *place = value;
  }

  void restore(std::uint64_t column, FrameRow first) {
    if (const std::uint32_t* place = first.place_of(column)) set_place(column, *place);
  }

  void forget(std::uint64_t column, bool /*is_undefined*/) { set_place(column, 0); }

  void save_by_expression(std::uint64_t column, std::string_view code) {
    const bool at_bp = code == std::string_view("\x76\0", 2);
    set_place(column, at_bp && column == bp_column ? SPILE_RULE_PLACE_MASK : 0);
  }

  void save(std::uint64_t column, std::uint64_t at) {
    set_place(column, -at / 8 < SPILE_RULE_PLACE_MASK ? -at / 8 : 0);
  }

  // Of all expressions, compilers, linkers and OpenSSL use these three.
  void set_expression(FrameReader code) {
    const std::uint8_t base = code.byte();
    kind = SPILE_RULE_LAST;
    if (base != DW_OP_breg6 && base != DW_OP_breg7) return;
    offset = code.leb(true);
    const std::string_view rest = code.rest();
    if (base == DW_OP_breg6 && rest == "\x06") kind = SPILE_RULE_AT_BP;
    if (base == DW_OP_breg7 && rest == "\x06\x23\x08") kind = SPILE_RULE_AT_SP;
    // rsp + 8 + (((rip & 15) >= N) << 3)
    if (base == DW_OP_breg7 && rest.size() == 9 && rest.ends_with("\x2a\x33\x24\x22")) {
      kind = SPILE_RULE_PLT;
      offset = static_cast<std::uint64_t>(rest[4] - DW_OP_lit0) * 8;
    }
  }
};

}  // namespace spile::host
