#include "compiler/debuginfo/symbol_table.hpp"

#include <algorithm>
#include <cstring>

#include "compiler/debuginfo/model/names.hpp"
#include "platform/base/text.hpp"
#include "platform/system/kallsyms.hpp"

namespace spile::debuginfo {
namespace {

// Sorting a kernel's symbols costs about as much as this many passes over them.
constexpr int most_plain_searches = 30;

// The first bytes of a name as one number, padded with zeros.
std::uint64_t head_of(std::string_view name) {
  std::uint64_t head = 0;
  if (name.size() >= sizeof head) {
    std::memcpy(&head, name.data(), sizeof head);
  } else {
    name.copy(reinterpret_cast<char*>(&head), sizeof head);
  }
  return head;
}

bool is_function(const Symbol& symbol) {
  return symbol.kind == Symbol::Kind::function || symbol.kind == Symbol::Kind::indirect_function;
}

}  // namespace

SymbolTable SymbolTable::parse(std::string_view text) {
  std::vector<Symbol> symbols;
  for (const std::string_view line : split(text, "\n")) {
    const KernelSymbol listed = parse_kallsyms_line(line);
    if (listed.address == 0 || !listed.module.empty()) continue;
    symbols.push_back({listed.name, listed.address, 0,
                       listed.is_code ? Symbol::Kind::function : Symbol::Kind::object, listed.is_global});
  }
  // The text gives no sizes, so each symbol reaches to the next.
  std::uint64_t next = 0;
  for (std::size_t i = symbols.size(); i-- > 1;) {
    if (symbols[i].address > symbols[i - 1].address) next = symbols[i].address;
    if (next > symbols[i - 1].address) symbols[i - 1].size = next - symbols[i - 1].address;
  }
  return SymbolTable(std::move(symbols));
}

std::vector<Symbol> SymbolTable::with_prefix(std::string_view prefix) {
  std::vector<Symbol> found;
  if (++name_searches_ <= 3 * most_plain_searches || prefix.empty()) {
    heads_.reserve(symbols_.size());
    while (heads_.size() < symbols_.size()) heads_.push_back(head_of(symbols_[heads_.size()].name));
    const std::uint64_t mask = head_of(std::string(prefix.size(), '\xff'));
    const auto may_match = [mask, wanted = head_of(prefix)](std::uint64_t head) {
      return (head & mask) == wanted;
    };
    for (auto head = heads_.begin(); (head = std::find_if(head, heads_.end(), may_match)) != heads_.end();
         ++head) {
      const Symbol& symbol = symbols_[head - heads_.begin()];
      if (symbol.name.starts_with(prefix)) found.push_back(symbol);
    }
    return found;
  }
  if (by_name_.empty()) {
    for (std::uint32_t i = 0; i < symbols_.size(); ++i) by_name_.emplace_back(symbols_[i].name, i);
    std::sort(by_name_.begin(), by_name_.end());
  }
  std::vector<std::uint32_t> numbers;
  auto entry = std::lower_bound(by_name_.begin(), by_name_.end(), std::pair(prefix, 0U));
  for (; entry != by_name_.end() && entry->first.starts_with(prefix); ++entry)
    numbers.push_back(entry->second);
  std::sort(numbers.begin(), numbers.end());  // so that the answer does not depend on earlier searches
  found.reserve(numbers.size());
  for (const std::uint32_t number : numbers) found.push_back(symbols_[number]);
  return found;
}

std::vector<Symbol> SymbolTable::named(std::string_view name) {
  std::vector<Symbol> found = with_prefix(name);
  std::erase_if(found, [&](const Symbol& symbol) { return symbol.name != name; });
  return found;
}

std::vector<Symbol> SymbolTable::functions(const std::string& pattern) {
  const std::string_view start = std::string_view(pattern).substr(0, pattern.find_first_of("*?[\\"));
  std::vector<Symbol> found;
  for (const Symbol& symbol : with_prefix(start)) {
    if (!is_function(symbol)) continue;
    // The kernel gives these names to the padding before each function.
    if (symbol.name.starts_with("__pfx_") || symbol.name.starts_with("__cfi_")) continue;
    if (symbol.name == pattern || matches(pattern, source_name(symbol.name))) found.push_back(symbol);
  }
  return found;
}

void SymbolTable::sort() {
  if (!by_address_.empty()) return;
  for (std::uint32_t i = 0; i < symbols_.size(); ++i) by_address_.emplace_back(symbols_[i].address, i);
  std::sort(by_address_.begin(), by_address_.end());
}

std::vector<Symbol> SymbolTable::starting_at(std::uint64_t address) {
  std::vector<Symbol> found;
  if (++address_searches_ <= most_plain_searches) {
    for (const Symbol& symbol : symbols_) {
      if (symbol.address == address) found.push_back(symbol);
    }
    return found;
  }
  sort();
  auto entry = std::lower_bound(by_address_.begin(), by_address_.end(), std::pair(address, 0U));
  for (; entry != by_address_.end() && entry->first == address; ++entry) {
    found.push_back(symbols_[entry->second]);
  }
  return found;
}

std::optional<Symbol> SymbolTable::holding(std::uint64_t address) {
  const auto counts = [&](const Symbol& symbol) {
    return (symbol.size != 0 || symbol.address == address) &&
           (is_function(symbol) || symbol.kind == Symbol::Kind::object);
  };
  const Symbol* nearest = nullptr;
  if (++address_searches_ <= most_plain_searches) {
    for (const Symbol& symbol : symbols_) {
      if (symbol.address <= address && (!nearest || symbol.address >= nearest->address) && counts(symbol))
        nearest = &symbol;
    }
  } else {
    sort();
    auto entry = std::upper_bound(by_address_.begin(), by_address_.end(), std::pair(address, UINT32_MAX));
    while (!nearest && entry != by_address_.begin()) {
      if (const Symbol& symbol = symbols_[(--entry)->second]; counts(symbol)) nearest = &symbol;
    }
  }
  if (!nearest || (address != nearest->address && address - nearest->address >= nearest->size)) return {};
  return *nearest;
}

}  // namespace spile::debuginfo
