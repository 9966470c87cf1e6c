#include "runtime/host/stacks/symbols.hpp"

#include <cxxabi.h>
#define HAVE_DECL_BASENAME 1  // or libiberty declares it anew
#include <libiberty/demangle.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <tuple>
#include "platform/arch/arch.hpp"
#include "platform/system/kallsyms.hpp"

namespace spile::host {
namespace {

constexpr std::uint64_t page_size = 4096;

}  // namespace

// Rust's older mangling is also valid as that of C++, so Rust is tried first.
std::string readable_name(const char* symbol) {
  if (!std::string_view(symbol).starts_with("_Z") && !std::string_view(symbol).starts_with("_R"))
    return symbol;
  std::unique_ptr<char, decltype(&std::free)> plain(rust_demangle(symbol, 0), std::free);
  if (!plain) plain.reset(__cxxabiv1::__cxa_demangle(symbol, nullptr, nullptr, nullptr));
  return plain ? plain.get() : symbol;
}

Symbols Symbols::of_kernel(std::string_view text) {
  Symbols symbols;
  const std::uint64_t code_start = Arch::of_this_machine().kernel.code_start;
  std::uint32_t rank = 0;
  for (const std::string_view line : split(text, "\n")) {
    const KernelSymbol symbol = parse_kallsyms_line(line);
    if (symbol.address >= code_start)
      symbols.add(symbol.address, UINT32_MAX, symbol.name, symbol.module.empty() ? "kernel" : symbol.module,
                  rank++);
  }
  symbols.finish();
  // Sizes are not listed, so a module's last symbol is taken to end with its page.
  std::vector<Entry>& entries = symbols.entries_;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (index + 1 < entries.size() && entries[index + 1].owner == entries[index].owner) continue;
    entries[index].size =
        std::min<std::uint64_t>(entries[index].size, page_size - entries[index].start % page_size);
  }
  return symbols;
}

Symbols Symbols::of_perf_map(std::string_view text, std::string_view owner) {
  Symbols symbols;
  std::uint32_t rank = UINT32_MAX;
  for (const std::string_view line : split(text, "\r\n")) {
    const std::string_view rest = cut(line, ' ').second, name = cut(rest, ' ').second;
    const std::uint64_t start = from_hex(line), size = from_hex(rest);
    if (start != 0 && size != 0 && !name.empty()) symbols.add(start, size, name, owner, rank--);
  }
  symbols.finish();
  return symbols;
}

void Symbols::add(std::uint64_t start, std::uint64_t size, std::string_view text, std::string_view owner,
                  std::uint32_t rank) {
  auto number = owner_numbers_.find(owner);
  if (number == owner_numbers_.end()) {
    number = owner_numbers_.emplace(owner, owners_.size()).first;
    owners_.emplace_back(owner);
  }
  entries_.push_back({start, static_cast<std::uint32_t>(std::min<std::uint64_t>(size, UINT32_MAX)),
                      static_cast<std::uint32_t>(texts_.size()), number->second, rank});
  texts_.append(text).push_back('\0');
}

void Symbols::finish() {
  const auto before = [](const Entry& a, const Entry& b) {
    return std::tie(a.start, a.rank, a.text) < std::tie(b.start, b.rank, b.text);
  };
  if (!std::is_sorted(entries_.begin(), entries_.end(), before))
    std::sort(entries_.begin(), entries_.end(), before);
  entries_.erase(std::unique(entries_.begin(), entries_.end(),
                             [](const Entry& a, const Entry& b) { return a.start == b.start; }),
                 entries_.end());
  for (std::size_t index = 1; index < entries_.size(); ++index) {
    Entry& entry = entries_[index - 1];
    entry.size = std::min<std::uint64_t>(entry.size, entries_[index].start - entry.start);
  }
  entries_.shrink_to_fit();
  texts_.shrink_to_fit();
}

std::string Symbols::text(const Entry& entry) const { return readable_name(raw_text(entry)); }

Label Symbols::label(const Entry& entry) const {
  return {entry.start, entry.size, text(entry), owners_[entry.owner]};
}

std::optional<Label> Symbols::find(std::uint64_t address) const {
  const auto after = std::partition_point(entries_.begin(), entries_.end(),
                                          [&](const Entry& entry) { return entry.start <= address; });
  if (after == entries_.begin() || address - after[-1].start >= after[-1].size) return std::nullopt;
  return label(after[-1]);
}

std::optional<Label> Symbols::named(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (name == raw_text(entry)) return label(entry);
  }
  return std::nullopt;
}

}  // namespace spile::host
