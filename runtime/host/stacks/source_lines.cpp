#include "runtime/host/stacks/source_lines.hpp"

#include <dlfcn.h>
#include <elfutils/libdw.h>

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace spile::host {
namespace {

void* find_in_libdw(const char* name) {
  static void* const library = dlopen("libdw.so.1", RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error("source lines need libdw.so.1, of the package libdw1");
  return function;
}

#define LIBDW(name)                                                                         \
  ([] {                                                                                     \
    static const auto function = reinterpret_cast<decltype(&(name))>(find_in_libdw(#name)); \
    return function;                                                                        \
  }())

int number_of(Dwarf_Line* line) {
  int number = 0;
  LIBDW(dwarf_lineno)(line, &number);
  return number;
}

const char* file_of(Dwarf_Line* line) {
  const char* file = LIBDW(dwarf_linesrc)(line, nullptr, nullptr);
  return file != nullptr ? file : "";
}

Dwarf_Addr address_of(Dwarf_Line* line) {
  Dwarf_Addr address = 0;
  LIBDW(dwarf_lineaddr)(line, &address);
  return address;
}

}  // namespace

struct SourceLines::Units {
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf;
  std::vector<Dwarf_Die> all;
  std::map<Dwarf_Addr, std::size_t> by_start;  // clang writes no .debug_aranges
};

SourceLines::SourceLines(int descriptor)
    : units_(
          std::make_unique<Units>(Units{{LIBDW(dwarf_begin)(descriptor, DWARF_C_READ), LIBDW(dwarf_end)}})) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (LIBDW(dwarf_get_units)(units_->dwarf.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (std::ptrdiff_t next = 0; (next = LIBDW(dwarf_ranges)(&die, next, &base, &start, &end)) > 0;) {
      if (start < end) units_->by_start[start] = units_->all.size();
    }
    units_->all.push_back(die);
  }
}

SourceLines::~SourceLines() = default;

std::optional<Label> SourceLines::find(std::uint64_t address) const {
  const auto after = units_->by_start.upper_bound(address);
  if (after == units_->by_start.begin()) return std::nullopt;
  Dwarf_Line* line = LIBDW(dwarf_getsrc_die)(&units_->all[std::prev(after)->second], address);
  if (line == nullptr || number_of(line) == 0) return std::nullopt;
  return Label{address, 1, std::to_string(number_of(line)), file_of(line)};
}

void SourceLines::for_each(const Visit& visit) const {
  for (Dwarf_Die& unit : units_->all) {
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    if (LIBDW(dwarf_getsrclines)(&unit, &lines, &count) != 0) continue;
    for (std::size_t index = 0; index + 1 < count; ++index) {
      Dwarf_Line* line = LIBDW(dwarf_onesrcline)(lines, index);
      const Dwarf_Addr size = address_of(LIBDW(dwarf_onesrcline)(lines, index + 1)) - address_of(line);
      bool is_end = false;
      LIBDW(dwarf_lineendsequence)(line, &is_end);
      if (!is_end && size != 0 && number_of(line) != 0)
        visit(address_of(line), size, number_of(line), file_of(line));
    }
  }
}

}  // namespace spile::host
