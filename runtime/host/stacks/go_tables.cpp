// The table is the one that Go's runtime calls pclntab.
#include "runtime/host/stacks/go_tables.hpp"

#include <algorithm>
#include <stdexcept>

#include "platform/base/text.hpp"

namespace spile::host {
namespace {

// Throws std::out_of_range past the end.
template <typename Object>
Object object_at(std::string_view bytes, std::uint64_t offset) {
  Object object{};
  if (bytes.copy(reinterpret_cast<char*>(&object), sizeof object, offset) != sizeof object)
    throw std::out_of_range("Go's table");
  return object;
}

struct Header {
  std::uint32_t magic;
  std::uint8_t padding[2], instruction_unit, pointer_size;
  std::uint64_t function_count, file_count, text, names, units, files, steps, functions;
};

struct Entry {
  std::uint32_t start, function, end;  // the end is the next entry's start
};

struct Function {
  std::uint32_t start, name, arguments, deferred_return, frame_sizes, files, lines, other_tables, unit;
};

struct Table {
  std::string_view bytes;
  Header header;
};

// A value that changes along a function's code.
class Steps {
 public:
  Steps(const Table& table, std::uint32_t offset)
      : bytes_(table.bytes.substr(table.header.steps + offset)), unit_(table.header.instruction_unit) {}

  [[nodiscard]] std::uint32_t value() const { return value_; }
  [[nodiscard]] std::uint64_t end() const { return end_; }

  bool advance() {
    const bool is_first = at_ == 0;
    const std::uint32_t change = number();
    if (change == 0 && !is_first) return false;
    value_ += change >> 1 ^ -(change & 1);
    end_ += std::uint64_t{number()} * unit_;
    return true;
  }

 private:
  std::uint32_t number() {
    std::uint32_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint32_t byte = static_cast<std::uint8_t>(bytes_.at(at_++));
      number |= (byte & 0x7f) << shift % 32;
      if (byte < 0x80) return number;
    }
  }

  std::string_view bytes_;
  std::size_t at_ = 0;
  std::uint32_t unit_, value_ = -1;
  std::uint64_t end_ = 0;
};

void for_each_entry(const ElfFile& file,
                    const std::function<void(const Table&, const Entry&, const Function&)>& visit) try {
  constexpr std::uint32_t of_1_18 = 0xfffffff0, of_1_20 = 0xfffffff1;
  std::string_view bytes = file.contents(".gopclntab");
  if (bytes.empty()) bytes = file.contents(".data.rel.ro.gopclntab");
  if (bytes.empty() || !file.is_64_bit()) return;
  Table table{bytes, object_at<Header>(bytes, 0)};
  Header& header = table.header;
  if (header.magic != of_1_18 && header.magic != of_1_20) return;
  if (const ElfFile::Header* text = file.find(".text"); text != nullptr && header.text == 0)
    header.text = text->address;
  for (std::uint64_t index = 0; index < header.function_count; ++index) {
    const auto entry = object_at<Entry>(bytes, header.functions + index * offsetof(Entry, end));
    visit(table, entry, object_at<Function>(bytes, header.functions + entry.function));
  }
} catch (const std::out_of_range&) {
  return;
}

}  // namespace

void for_each_go_function(
    const ElfFile& file,
    const std::function<void(std::uint64_t start, std::uint64_t size, std::string_view name)>& visit) {
  for_each_entry(file, [&](const Table& table, const Entry& entry, const Function& function) {
    visit(table.header.text + entry.start, entry.end - entry.start,
          up_to_nul(table.bytes.substr(table.header.names + function.name)));
  });
}

void for_each_go_line(const ElfFile& file, const SourceLines::Visit& visit) {
  for_each_entry(file, [&](const Table& table, const Entry& entry, const Function& function) {
    if (function.lines == 0 || function.files == 0) return;
    Steps lines(table, function.lines), files(table, function.files);
    for (std::uint64_t start = 0;
         (start < lines.end() || lines.advance()) && (start < files.end() || files.advance());) {
      const std::uint64_t end = std::min(lines.end(), files.end());
      const auto name = object_at<std::uint32_t>(
          table.bytes,
          table.header.units + std::uint64_t{function.unit + files.value()} * sizeof(std::uint32_t));
      if (name != UINT32_MAX) {
        visit(table.header.text + entry.start + start, end - start, static_cast<int>(lines.value()),
              up_to_nul(table.bytes.substr(table.header.files + name)));
      }
      start = end;
    }
  });
}

}  // namespace spile::host
