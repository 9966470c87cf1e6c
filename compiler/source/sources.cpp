#include "compiler/source/sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include "platform/base/files.hpp"

namespace spile::source {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  const int continuations = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  constexpr std::array<std::uint32_t, 4> lead{0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(lead[continuations] | code >> (6 * continuations));
  for (int i = continuations - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> std::uint32_t {
    const auto first = static_cast<std::uint8_t>(bytes[at]);
    const auto second = static_cast<std::uint8_t>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    std::uint32_t code = unit(at);
    if ((code & 0xfc00) == 0xd800 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string normalised(std::string text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text = from_utf16(std::string_view(text).substr(2), text[0] == '\xfe');
  } else if (text.starts_with("\xef\xbb\xbf")) {
    text.erase(0, 3);
  }
  if (text.ends_with('\x1a')) text.pop_back();  // how DOS marks the end
  std::size_t kept = text.find('\r');
  if (kept == std::string::npos) return text;
  if (text.find('\n') == std::string::npos && text.rfind('\r') != kept)
    std::replace(text.begin(), text.end(), '\r', '\n');
  for (std::size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at];
  }
  text.resize(kept);
  return text;
}

}  // namespace

std::string read_standard_input() { return read_to_end(STDIN_FILENO, "standard input", most_file_bytes); }

const File& Sources::add(std::string name, std::string text) {
  const Location start{static_cast<std::uint32_t>(views_.size() + 1), 0};
  entries_.push_back({File{std::move(name), normalised(std::move(text)), start}});
  views_.push_back({&entries_.back()});
  return entries_.back().file;
}

const File& Sources::load(const std::string& path) { return add(path, read_file(path, most_file_bytes)); }

std::uint32_t Sources::add_expansion(Location body, Expansion expansion) {
  views_.push_back({views_.at(body.view - 1).entry, std::move(expansion)});
  return views_.size();
}

const File& Sources::file(Location location) const { return views_.at(location.view - 1).entry->file; }

const Expansion* Sources::expansion(Location location) const {
  const Expansion& expansion = views_.at(location.view - 1).expansion;
  return expansion.call.known() ? &expansion : nullptr;
}

Location Sources::outermost(Location location) const {
  while (const Expansion* through = expansion(location)) location = through->call;
  return location;
}

Position Sources::position(Location location) const {
  if (!location.known()) return {};
  const Entry& entry = *views_.at(location.view - 1).entry;
  const std::string_view text = entry.file.text;
  auto& starts = entry.line_starts;
  if (starts.empty()) {
    starts.push_back(0);
    for (auto at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) {
      starts.push_back(at + 1);
    }
  }
  const auto next_line = std::upper_bound(starts.begin(), starts.end(), location.offset);
  const std::uint32_t start = *(next_line - 1);
  return {entry.file.name, static_cast<std::uint32_t>(next_line - starts.begin()),
          location.offset - start + 1, text.substr(start, text.find('\n', start) - start)};
}

std::string Sources::describe(Location location) const {
  if (!location.known()) return "<unknown>";
  const Position place = position(location);
  return fmt::format("{}:{}:{}", place.file, place.line, place.column);
}

}  // namespace spile::source
