#include "compiler/debuginfo/model/names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "platform/base/text.hpp"

namespace spile::debuginfo {

std::pair<std::string_view, std::string_view> split_last_scope(std::string_view name) {
  std::size_t last = std::string_view::npos;
  int depth = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    depth += static_cast<int>(name[i] == '<') - static_cast<int>(name[i] == '>');
    if (depth == 0 && name.substr(i, 2) == "::") last = i;
  }
  if (last == std::string_view::npos) return {{}, name};
  return {name.substr(0, last), name.substr(last + 2)};
}

std::optional<std::string> match_scopes(std::string_view pattern, std::string_view name) {
  const auto [outer_pattern, own_pattern] = split_last_scope(pattern);
  const auto [outer, own] = split_last_scope(name);
  if (!matches(std::string(own_pattern), own)) return {};
  if (own_pattern.size() == pattern.size()) return std::string(own);
  const std::optional<std::string> scopes = match_scopes(outer_pattern, outer);
  if (!scopes) return {};
  return *scopes + "::" + std::string(own);
}

std::string_view source_name(std::string_view symbol) {
  constexpr std::string_view suffixes[] = {"isra",     "part",       "cold",   "constprop",   "clone",
                                           "lto_priv", "localalias", "__uniq", "specialized", "llvm"};
  const std::size_t first = symbol.find('.', 1);
  for (std::size_t dot = first; dot != std::string_view::npos; dot = symbol.find('.', dot + 1)) {
    const std::string_view next = cut(symbol.substr(dot + 1), '.').first;
    const bool is_number = dot == first && next.find_first_not_of("0123456789") == std::string_view::npos;
    if ((is_number && !next.empty()) || std::ranges::count(suffixes, next) != 0) return symbol.substr(0, dot);
  }
  return symbol;
}

std::string demangled(std::string_view symbol) {
  std::string plain(source_name(symbol));
  if (!plain.starts_with("_Z")) return plain;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!text) return plain;
  const std::string_view full = text.get();
  std::size_t end = full.rfind(')');
  for (int depth = 1; end != std::string_view::npos && end > 0 && depth > 0;) {
    --end;
    depth += static_cast<int>(full[end] == ')') - static_cast<int>(full[end] == '(');
  }
  return std::string(full.substr(0, end));
}

}  // namespace spile::debuginfo
