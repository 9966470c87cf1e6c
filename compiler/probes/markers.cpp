// process(...).mark: the static probes of <sys/sdt.h>, which notes in the program describe.
#include <fmt/core.h>

#include <cstring>

#include "compiler/debuginfo/model/convention.hpp"
#include "compiler/probes/programs.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

using debuginfo::Address;
using debuginfo::Binary;

struct Marker {
  Address address = 0;
  Address semaphore = 0;
  std::string_view provider, name, operands;
};

std::vector<Marker> read_markers(Binary& binary) {
  constexpr std::uint32_t marker_note = 3;
  const std::size_t word = binary.is_64_bit() ? 8 : 4;
  const std::optional<debuginfo::Section> base = binary.section(".stapsdt.base");
  std::vector<Marker> markers;
  for (const Note& note : binary.notes(".note.stapsdt")) {
    if (note.type != marker_note || note.bytes.size() < 3 * word) continue;
    std::string_view rest = note.bytes;
    const auto next_address = [&] {
      Address address = 0;
      std::memcpy(&address, rest.data(), word);
      rest.remove_prefix(word);
      return address;
    };
    const auto next_text = [&] {
      const std::string_view text = rest.substr(0, rest.find('\0'));
      rest.remove_prefix(std::min(rest.size(), text.size() + 1));
      return text;
    };
    const Address address = next_address();
    const Address linked_base = next_address();
    const Address semaphore = next_address();
    // A tool that moves a linked file does not update the notes.
    const Address shift = base ? base->address - linked_base : 0;
    markers.push_back(
        {address + shift, semaphore != 0 ? semaphore + shift : 0, next_text(), next_text(), next_text()});
  }
  return markers;
}

// Providers write "a-b", which becomes "a__b" in C.
bool matches_name(const std::string& pattern, std::string_view name) {
  return matches(pattern, name) || matches(pattern, replaced(std::string(name), "__", "-"));
}

debuginfo::Scope::Contents read_variables(Binary& binary, const Marker& marker) {
  const auto find_symbol = [&](std::string_view name) -> std::optional<Address> {
    const std::vector<Symbol> symbols = binary.find_symbols(name);
    for (const Symbol& symbol : symbols)
      if (symbol.address != symbols[0].address) return std::nullopt;
    return symbols.empty() ? std::nullopt : std::optional(symbols[0].address);
  };
  debuginfo::Scope::Contents contents;
  for (debuginfo::ValuePlace& location :
       debuginfo::convention_of(binary.arch()).marker_operands(marker.operands, find_symbol)) {
    const std::string name = fmt::format("arg{}", contents.variables.size() + 1);
    contents.variables.push_back({name, &debuginfo::integer_type(), std::move(location)});
  }
  contents.surroundings = [&binary, address = marker.address] {
    const std::optional<debuginfo::Function> function = binary.function_at(address);
    return function ? binary.scope_at(*function, address) : nullptr;
  };
  return contents;
}

void add_marker(const Request& request, const UserFile& file, const Marker& marker) {
  Binary& binary = file.binary;
  abi::UserCodeEvent event = file.event_at(marker.address, false);
  if (marker.semaphore != 0) event.semaphore = binary.file_offset(marker.semaphore).value_or(0);
  Point point = file.prefix;
  if (request.has("provider")) point.push_back({"provider", std::string(marker.provider)});
  point.push_back({"mark", std::string(marker.name)});

  Match& match = request.add(event);
  match.site.point = to_string(point);
  match.site.module = binary.name();
  if (const auto holder = binary.symbol_at(marker.address)) match.site.function = holder->name;
  match.guard = file.guard;
  match.strings = {{"$$name", std::string(marker.name)}, {"$$provider", std::string(marker.provider)}};
  const debuginfo::Scope::Origin origin{&binary, ir::Space::user, marker.address, marker.address};
  match.scope = std::make_shared<debuginfo::Scope>(
      origin, [&binary, marker] { return read_variables(binary, marker); });
}

void resolve_marker(const Request& request) {
  const std::string& pattern = *request.text("mark");
  const std::string* provider = request.text("provider");
  const std::size_t before = request.result.matches.size();
  std::vector<std::string_view> known;
  for (const UserFile& file : find_user_files(request)) {
    for (const Marker& marker : read_markers(file.binary)) {
      if (provider && !matches_name(*provider, marker.provider)) continue;
      known.push_back(marker.name);
      if (matches_name(pattern, marker.name)) add_marker(request, file, marker);
    }
  }
  if (request.result.matches.size() > before) return;
  if (known.empty() && provider) fail(fmt::format("no marker has the provider \"{}\"", *provider));
  if (known.empty()) fail("the program has no markers; it may have been built without <sys/sdt.h>");
  fail(fmt::format("no marker \"{}\"", pattern), similar(pattern, known));
}

}  // namespace

std::vector<Rule> marker_rules() {
  return {{{std::string(process_patterns) + "{,.provider(string)}.mark(string)"}, resolve_marker}};
}

}  // namespace spile::probes
