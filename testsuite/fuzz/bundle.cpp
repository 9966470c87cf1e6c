// The bundle reader: any bytes are refused with a message, or give a bundle that can be written again.
#include <zlib.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>

#include "platform/bundle/bundle_file.hpp"
#include "testsuite/fuzz/require.hpp"

namespace {

// From docs/bundle.md.
constexpr std::size_t version_at = 8, checksum_at = 12, body_size_at = 16, header_size = 24;

// Otherwise nearly every input would stop at the checksum.
std::string with_true_header(std::string bytes) {
  const std::uint64_t body_size = bytes.size() - header_size;
  const std::uint32_t checksum = crc32_z(0, reinterpret_cast<const Bytef*>(&bytes[header_size]), body_size);
  std::memcpy(&bytes[checksum_at], &checksum, sizeof checksum);
  std::memcpy(&bytes[body_size_at], &body_size, sizeof body_size);
  return bytes;
}

std::optional<spile::abi::Bundle> try_decode(const std::string& bytes) {
  try {
    return spile::abi::decode_bundle(bytes);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  try_decode(bytes);
  if (size < header_size) return 0;
  const std::string repaired = with_true_header(bytes);
  const auto bundle = try_decode(repaired);
  if (!bundle) return 0;
  const std::string written = spile::abi::encode_bundle(*bundle);
  if (data[version_at] == spile::abi::format_version)
    spile::fuzz::require(written == repaired, "it is written back differently");
  spile::fuzz::require(try_decode(written).has_value(), "it cannot be read after its migration");
  return 0;
}
