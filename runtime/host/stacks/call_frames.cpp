#include "runtime/host/stacks/call_frames.hpp"

#include <dwarf.h>

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "runtime/host/stacks/arch.hpp"

namespace spile::host {
namespace {

using Reader = FrameReader;
using Row = FrameRow;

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

  void restore(std::uint64_t column) { row_.restore(column, common_.first_row); }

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
      // A signature is always taken off a return address, so it does not matter whether there is one.
      case DW_CFA_AARCH64_negate_ra_state:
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
      case DW_CFA_val_expression: return row_.save_by_expression(column, code.part(code.leb()).rest());
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf: code.leb(); [[fallthrough]];
      case DW_CFA_undefined: return row_.forget(column, true);
      case DW_CFA_same_value: return row_.forget(column, false);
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
