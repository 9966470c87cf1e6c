#include "runtime/host/stacks/call_frames.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <unordered_map>

#include "platform/bundle/x86_64/unwind.h"

namespace spile::host {
namespace {

enum Column : std::uint8_t { bx_column = 3, bp_column = 6, sp_column = 7, return_column = 16 };

// Throws std::out_of_range at the end of its bytes.
class Reader {
 public:
  Reader(std::string_view bytes, std::uint64_t address) : bytes_(bytes), address_(address) {}

  [[nodiscard]] bool at_end() const { return bytes_.empty(); }
  [[nodiscard]] std::uint64_t address() const { return address_; }
  [[nodiscard]] std::string_view rest() const { return bytes_; }

  Reader part(std::uint64_t size) {
    if (size > bytes_.size()) throw std::out_of_range("call frame information");
    const Reader taken(bytes_.substr(0, size), address_);
    bytes_.remove_prefix(size);
    address_ += size;
    return taken;
  }

  template <typename Number>
  Number fixed() {
    Number number = 0;
    std::memcpy(&number, part(sizeof number).bytes_.data(), sizeof number);
    return number;
  }

  std::uint8_t byte() { return fixed<std::uint8_t>(); }

  std::uint64_t leb(bool is_signed = false) {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift = std::min(shift + 7, 63U)) {
      const std::uint64_t next = byte();
      number |= (next & 0x7f) << shift;
      if (next >= 0x80) continue;
      return is_signed && next >= 0x40 && shift < 57 ? number | UINT64_MAX << (shift + 7) : number;
    }
  }

  std::uint64_t pointer(std::uint8_t encoding) {
    const std::uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address_ : 0;
    switch (encoding & 0xf) {
      case DW_EH_PE_uleb128: return base + leb();
      case DW_EH_PE_sleb128: return base + leb(true);
      case DW_EH_PE_udata2: return base + fixed<std::uint16_t>();
      case DW_EH_PE_sdata2: return base + fixed<std::int16_t>();
      case DW_EH_PE_udata4: return base + fixed<std::uint32_t>();
      case DW_EH_PE_sdata4: return base + fixed<std::int32_t>();
      default: return base + fixed<std::uint64_t>();
    }
  }

 private:
  std::string_view bytes_;
  std::uint64_t address_;
};

// Offsets wrap, so that no file can cause an overflow.
struct Row {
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

  void save(std::uint64_t column, std::uint64_t at) {
    set_place(column, -at / 8 < SPILE_RULE_PLACE_MASK ? -at / 8 : 0);
  }

  // Of all expressions, compilers, linkers and OpenSSL use these three.
  void set_expression(Reader code) {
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

// A CIE.
struct Common {
  std::uint64_t code_unit = 1, data_unit = 1;
  std::uint8_t encoding = DW_EH_PE_absptr;
  bool has_augmentation = false, is_signal = false;
  Row first_row;
};

// Runs the instructions of one entry.
class Program {
 public:
  Program(const Common& common, std::uint64_t address, std::vector<RuleRow>& rows)
      : common_(common), row_(common.first_row), address_(address), rows_(rows) {}

  Row run(Reader code, std::uint64_t end) {
    while (!code.at_end() && address_ < end) step(code);
    if (address_ < end) advance(0);
    return row_;
  }

 private:
  void advance(std::uint64_t bytes) {
    const std::uint32_t rule = common_.is_signal ? std::uint32_t{SPILE_RULE_SIGNAL} : row_.rule();
    if (!rows_.empty() && rows_.back().address == address_) rows_.pop_back();
    if (rows_.empty() || rows_.back().rule != rule) rows_.push_back({address_, rule});
    address_ += bytes;
  }

  void restore(std::uint64_t column) {
    Row first = common_.first_row;
    if (const std::uint32_t* place = first.place_of(column)) row_.set_place(column, *place);
  }

  void step(Reader& code) {
    const std::uint8_t op = code.byte();
    const std::uint8_t operand = op & 0x3f;
    switch (op < DW_CFA_advance_loc ? op : op & 0xc0) {
      case DW_CFA_advance_loc: return advance(operand * common_.code_unit);
      case DW_CFA_advance_loc1: return advance(code.byte() * common_.code_unit);
      case DW_CFA_advance_loc2: return advance(code.fixed<std::uint16_t>() * common_.code_unit);
      case DW_CFA_advance_loc4: return advance(code.fixed<std::uint32_t>() * common_.code_unit);
      case DW_CFA_set_loc: return advance(code.pointer(common_.encoding) - address_);
      case DW_CFA_offset: return row_.save(operand, code.leb() * common_.data_unit);
      case DW_CFA_restore: return restore(operand);
      case DW_CFA_remember_state: return remembered_.push_back(row_);
      case DW_CFA_restore_state: row_ = remembered_.at(remembered_.size() - 1); return remembered_.pop_back();
      case DW_CFA_def_cfa: row_.set_base(code.leb()); [[fallthrough]];
      case DW_CFA_def_cfa_offset: row_.offset = code.leb(); return;
      case DW_CFA_def_cfa_sf: row_.set_base(code.leb()); [[fallthrough]];
      case DW_CFA_def_cfa_offset_sf: row_.offset = code.leb(true) * common_.data_unit; return;
      case DW_CFA_def_cfa_register: return row_.set_base(code.leb());
      case DW_CFA_def_cfa_expression: return row_.set_expression(code.part(code.leb()));
      case DW_CFA_GNU_args_size: code.leb(); return;
      case DW_CFA_nop: return;
      default: return set_register(op, code.leb(), code);
    }
  }

  void set_register(std::uint8_t op, std::uint64_t column, Reader& code) {
    switch (op) {
      case DW_CFA_offset_extended: return row_.save(column, code.leb() * common_.data_unit);
      case DW_CFA_offset_extended_sf: return row_.save(column, code.leb(true) * common_.data_unit);
      case DW_CFA_restore_extended: return restore(column);
      case DW_CFA_expression:
      case DW_CFA_val_expression: {
        const bool at_bp = code.part(code.leb()).rest() == std::string_view("\x76\0", 2);
        return row_.set_place(column, at_bp && column == bp_column ? SPILE_RULE_PLACE_MASK : 0);
      }
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf: code.leb(); [[fallthrough]];
      case DW_CFA_undefined:
      case DW_CFA_same_value: return row_.set_place(column, 0);
      default: throw std::out_of_range("call frame instruction");
    }
  }

  const Common& common_;
  Row row_;
  std::vector<Row> remembered_;
  std::uint64_t address_;
  std::vector<RuleRow>& rows_;
};

Common read_common(Reader entry) {
  Common common;
  const std::uint8_t version = entry.byte();
  const std::string_view letters = entry.part(entry.rest().find('\0')).rest();
  entry.part(version >= 4 ? 3 : 1);
  common.code_unit = entry.leb();
  common.data_unit = entry.leb(true);
  entry.leb();
  common.has_augmentation = letters.starts_with('z');
  Reader data = entry.part(common.has_augmentation ? entry.leb() : 0);
  for (const char letter : letters) {
    if (letter == 'R') common.encoding = data.byte();
    if (letter == 'L') data.byte();
    if (letter == 'P') data.pointer(data.byte());
    common.is_signal |= letter == 'S';
  }
  std::vector<RuleRow> unused;
  common.first_row = Program(common, 0, unused).run(entry, UINT64_MAX);
  return common;
}

struct Function {
  std::uint64_t start, end;
  const Common* common;
  Reader code;
};

std::vector<Function> list_functions(Reader section, FrameSection kind,
                                     std::unordered_map<std::uint64_t, Common>& commons) {
  const bool is_eh = kind == FrameSection::eh_frame;
  const std::uint64_t first = section.address();
  std::vector<Function> functions;
  while (section.rest().size() >= 2 * sizeof(std::uint32_t)) {
    const std::uint64_t place = section.address();
    const auto size = section.fixed<std::uint32_t>();
    if (size > section.rest().size()) break;
    Reader entry = section.part(size);
    try {
      const auto id = entry.fixed<std::uint32_t>();
      if (id == (is_eh ? 0 : UINT32_MAX)) {
        commons[place] = read_common(entry);
        continue;
      }
      const Common& common = commons.at(is_eh ? place + sizeof size - id : first + id);
      const std::uint64_t start = entry.pointer(common.encoding);
      const std::uint64_t end = start + entry.pointer(common.encoding & 0xf);
      if (common.has_augmentation) entry.part(entry.leb());
      if (start != 0 && start < end) functions.push_back({start, end, &common, entry});
    } catch (const std::out_of_range&) {
      continue;
    }
  }
  return functions;
}

}  // namespace

std::vector<RuleRow> read_call_frames(std::string_view bytes, std::uint64_t address, FrameSection kind) {
  std::unordered_map<std::uint64_t, Common> commons;
  std::vector<Function> functions = list_functions({bytes, address}, kind, commons);
  std::sort(functions.begin(), functions.end(),
            [](const Function& a, const Function& b) { return a.start < b.start; });
  constexpr std::uint64_t most_padding = 15;
  std::vector<RuleRow> rows;
  std::vector<RuleRow> own;
  for (const Function& function : functions) {
    try {
      own.clear();
      Program(*function.common, function.start, own).run(function.code, function.end);
    } catch (const std::out_of_range&) {
      continue;
    }
    // The padding between two functions needs no row of its own.
    if (!rows.empty() && rows.back().address + most_padding >= function.start) rows.pop_back();
    for (const RuleRow& row : own) {
      if (rows.empty() || (row.address > rows.back().address && row.rule != rows.back().rule))
        rows.push_back(row);
    }
    if (!rows.empty() && function.end > rows.back().address) rows.push_back({function.end, SPILE_RULE_NONE});
  }
  return rows;
}

std::map<std::uint64_t, std::uint64_t> function_bounds(std::string_view bytes, std::uint64_t address) {
  std::unordered_map<std::uint64_t, Common> commons;
  std::map<std::uint64_t, std::uint64_t> bounds;
  for (const Function& function : list_functions({bytes, address}, FrameSection::eh_frame, commons))
    bounds[function.start] = function.end;
  return bounds;
}

std::vector<RuleRow> merge_rows(const std::vector<RuleRow>& first, const std::vector<RuleRow>& second) {
  std::vector<RuleRow> rows;
  std::uint32_t first_rule = SPILE_RULE_NONE;
  std::uint32_t second_rule = SPILE_RULE_NONE;
  for (auto a = first.begin(), b = second.begin(); a != first.end() || b != second.end();) {
    const std::uint64_t address =
        std::min(a != first.end() ? a->address : UINT64_MAX, b != second.end() ? b->address : UINT64_MAX);
    if (a != first.end() && a->address == address) first_rule = (a++)->rule;
    if (b != second.end() && b->address == address) second_rule = (b++)->rule;
    const std::uint32_t rule = first_rule != SPILE_RULE_NONE ? first_rule : second_rule;
    if (rows.empty() || rows.back().rule != rule) rows.push_back({address, rule});
  }
  return rows;
}

}  // namespace spile::host
