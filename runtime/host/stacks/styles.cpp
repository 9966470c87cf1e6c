#include "runtime/host/stacks/styles.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spile::host {
namespace {

std::string hex(std::uint64_t number) { return fmt::format("{:#x}", number); }

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string with_offset(const Place& place) {
  return fmt::format("{}+{:#x}", place.symbol->text, place.key - place.symbol->start);
}

std::string data(const Place& place) {
  if (place.symbol) {
    const std::string line = place.line ? fmt::format(" at {}:{}", place.line->owner, place.line->text) : "";
    return fmt::format("{}/{:#x}{} [{}]", with_offset(place), place.symbol->size, line, place.module);
  }
  if (place.module.empty()) return hex(place.address);
  return fmt::format("{:#x} [{}+{:#x}/{:#x}]", place.address, place.module, place.key, place.mapped_bytes);
}

// It holds no address within a file, so it is the same in every process.
std::string simple(const Place& place) {
  if (place.symbol) return fmt::format("{} [{}]", with_offset(place), last_part(place.module));
  if (place.module.empty()) return hex(place.address);
  return fmt::format("{0:#x} [{1}+{0:#x}]", place.key, last_part(place.module));
}

std::string as_one_frame(std::string name) {
  std::replace(name.begin(), name.end(), ';', ':');
  std::replace(name.begin(), name.end(), '\n', ' ');
  return name;
}

std::string folded(const Place& place) {
  if (place.module.empty()) return hex(place.address);
  std::string name = place.symbol ? place.symbol->text : last_part(place.module);
  if (!place.symbol && !name.starts_with('['))
    name = '[' + name + (place.function_start ? '+' + hex(*place.function_start) : "") + ']';
  name = as_one_frame(name);
  for (const std::string& inner : place.inlined) name += ';' + as_one_frame(inner) + "_[i]";
  return name;
}

// For a word of a stack that is no address.
std::string language_frame(const Place& place, bool is_folded) {
  if (!place.symbol || !place.line) return "[incomplete]";
  const bool is_python = spile_tag_of(place.address) == SPILE_PYTHON_FRAME;
  const std::string& name = place.symbol->text;
  const std::string line = place.line->text == "0" ? "" : ':' + place.line->text;
  if (!is_folded)
    return fmt::format("{} at {}{} [{}]", name, place.line->owner, line, is_python ? "python" : "java");
  return as_one_frame(
      fmt::format("{} ({}{})_[{}]", name, last_part(place.line->owner), line, is_python ? 'p' : 'j'));
}

std::string write_place(spile_stack_style style, const Place& place) {
  std::string address = hex(place.address);
  if (!spile_is_native(place.address) && spile_style_has_names(style) &&
      !spile_style_is_of_one_address(style)) {
    if (style == SPILE_STYLE_FOLDED) return language_frame(place, true) + ';';
    const bool is_short = style == SPILE_STYLE_SIMPLE || style == SPILE_STYLE_BRIEF;
    return (is_short ? "" : ' ' + address + " : ") + language_frame(place, false) + '\n';
  }
  switch (style) {
    case SPILE_STYLE_ADDRESSES:
    case SPILE_STYLE_CALLERS: return address + ' ';
    case SPILE_STYLE_SIMPLE: return simple(place) + '\n';
    case SPILE_STYLE_FOLDED: return folded(place) + ';';
    case SPILE_STYLE_FULL:
    case SPILE_STYLE_FULL_LINES:
      if (!place.symbol) return fmt::format(" {}\n", data(place));
      [[fallthrough]];
    case SPILE_STYLE_ENTRY:
    case SPILE_STYLE_LISTED: return fmt::format(" {} : {}\n", address, data(place));
    case SPILE_STYLE_BRIEF: return (place.symbol ? with_offset(place) : address) + '\n';
    case SPILE_STYLE_NAME: return place.symbol ? place.symbol->text : address;
    case SPILE_STYLE_DATA: return data(place);
    case SPILE_STYLE_MODULE: return place.module;
    case SPILE_STYLE_FILE_LINE: return place.line ? place.line->owner + ':' + place.line->text : address;
    case SPILE_STYLE_FILE: return place.line ? place.line->owner : address;
    case SPILE_STYLE_LINE: return place.line ? place.line->text : address;
  }
  return address;
}

}  // namespace

std::string write_places(spile_stack_style style, std::span<const Place> places) {
  std::string text;
  for (std::size_t index = 0; index < places.size(); ++index)
    text += write_place(style, places[style == SPILE_STYLE_FOLDED ? places.size() - 1 - index : index]);
  if (!text.empty() && (style == SPILE_STYLE_CALLERS || style == SPILE_STYLE_FOLDED)) text.pop_back();
  return text;
}

}  // namespace spile::host
