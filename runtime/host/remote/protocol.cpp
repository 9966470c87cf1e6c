#include "runtime/host/remote/protocol.hpp"

#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

namespace spile::remote {
namespace {

constexpr std::size_t longest_line = 64 << 10;
constexpr std::size_t longest_field = 1 << 30;

}  // namespace

std::string field(std::string_view bytes) { return fmt::format("{}\n{}", bytes.size(), bytes); }

std::string FieldReader::line() {
  std::string text;
  for (char next = 0; read_(&next, 1) == 1 && next != '\n'; text += next)
    if (text.size() == longest_line) throw std::runtime_error("the other side sent an endless line");
  return text;
}

std::size_t FieldReader::number() {
  const std::string text = line();
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value > longest_field)
    throw std::runtime_error("the other side sent something else where a length was due");
  return value;
}

std::string FieldReader::field() {
  std::string bytes(number(), '\0');
  for (std::size_t done = 0; done < bytes.size();) done += read_(bytes.data() + done, bytes.size() - done);
  return bytes;
}

}  // namespace spile::remote
