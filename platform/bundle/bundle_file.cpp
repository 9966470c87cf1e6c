// The file is a Header, then the fields of Bundle in order, as cereal's binary archive writes them.
#include "platform/bundle/bundle_file.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <cstring>

#include "platform/base/files.hpp"
#include "platform/bundle/archive.hpp"
#include "platform/bundle/migration.hpp"
#include "platform/bundle/validate.hpp"

namespace spile::abi {
namespace {

constexpr std::array<char, 8> magic = {'\x7f', 'S', 'P', 'I', 'L', 'E', '\r', '\n'};

struct Header {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t checksum;  // CRC-32 of the body
  std::uint64_t body_size;
};

std::uint32_t checksum(std::string_view body) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
}

bool has_magic(std::string_view bytes) { return bytes.starts_with({magic.data(), magic.size()}); }

Header checked_header(std::string_view bytes) {
  if (!has_magic(bytes)) throw std::runtime_error("it is not a Spile bundle, such as `stap -p4` makes");
  Header header{};
  if (bytes.size() < sizeof header) throw std::runtime_error("it is cut short within its header");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version == 0 || header.version > format_version)
    throw std::runtime_error(fmt::format(
        "it has format version {}, and this Spile reads versions 1 to {}; compile the script again",
        header.version, format_version));
  const std::string_view body = bytes.substr(sizeof header);
  if (body.size() < header.body_size)
    throw std::runtime_error(fmt::format("it is cut short by {} bytes", header.body_size - body.size()));
  if (body.size() > header.body_size || checksum(body) != header.checksum)
    throw std::runtime_error("it is damaged: its checksum does not match");
  return header;
}

bool parse(std::string_view body, unsigned version, Bundle& bundle) {
  cereal::CheckedInputArchive archive(body, version);
  try {
    archive(bundle);
  } catch (const std::exception&) {
    return false;
  }
  return archive.left() == 0;
}

}  // namespace

std::string encode_bundle(const Bundle& bundle) {
  const std::string body = to_bytes(bundle);
  const Header header{magic, format_version, checksum(body), body.size()};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + body;
}

Bundle decode_bundle(std::string_view bytes) {
  const Header header = checked_header(bytes);
  Bundle bundle;
  if (!parse(bytes.substr(sizeof header), header.version, bundle))
    throw std::runtime_error("another build of Spile made it; compile the script again");
  validate_program(bundle.program);
  migrate(bundle, header.version);
  validate_rest(bundle);
  return bundle;
}

void write_bundle(const Bundle& bundle, const std::string& path) {
  replace_file(path, encode_bundle(bundle));
}

Bundle read_bundle(const std::string& path) {
  constexpr std::size_t most_bytes = std::size_t{256} << 20;
  const std::string bytes = read_file(path, most_bytes);
  try {
    return decode_bundle(bytes);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot use {}: {}", path, error.what()));
  }
}

}  // namespace spile::abi
