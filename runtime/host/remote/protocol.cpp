#include "runtime/host/remote/protocol.hpp"

#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

namespace spile::remote {
namespace {

constexpr std::size_t longest_line = 64 << 10;
constexpr std::size_t longest_field = 1 << 30;

std::size_t to_length(std::string_view text) {
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value > longest_field)
    throw std::runtime_error("the other side sent something else where a length was due");
  return value;
}

}  // namespace

std::string frame(Frame kind, std::string_view bytes) { return static_cast<char>(kind) + field(bytes); }

std::optional<std::pair<Frame, std::string>> take_frame(std::string& bytes) {
  const std::size_t line_end = bytes.find('\n', 1);
  if (line_end == std::string::npos) return std::nullopt;
  const std::size_t length = to_length(std::string_view(bytes).substr(1, line_end - 1));
  if (bytes.size() <= line_end + length) return std::nullopt;
  std::pair taken{static_cast<Frame>(bytes[0]), bytes.substr(line_end + 1, length)};
  bytes.erase(0, line_end + 1 + length);
  return taken;
}

std::string field(std::string_view bytes) { return fmt::format("{}\n{}", bytes.size(), bytes); }

std::string FieldReader::line() {
  std::string text;
  for (char next = 0; read_(&next, 1) == 1 && next != '\n'; text += next)
    if (text.size() == longest_line) throw std::runtime_error("the other side sent an endless line");
  return text;
}

std::size_t FieldReader::number() { return to_length(line()); }

std::string FieldReader::field() {
  std::string bytes(number(), '\0');
  for (std::size_t done = 0; done < bytes.size();) done += read_(bytes.data() + done, bytes.size() - done);
  return bytes;
}

}  // namespace spile::remote
