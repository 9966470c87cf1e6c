// The file is a Header, then the fields of Bundle in order, as cereal's binary archive writes them.
#include "platform/bundle/bundle_file.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <cstring>
#include <sstream>

#include "platform/base/files.hpp"
#include "platform/bundle/migration.hpp"
#include "platform/bundle/validate.hpp"

namespace cereal {

// Reads what BinaryOutputArchive writes. Unlike BinaryInputArchive it distrusts sizes and truth values, so
// a hostile file cannot make it allocate more than a multiple of the file's length.
class CheckedInputArchive : public InputArchive<CheckedInputArchive, AllowEmptyClassElision> {
 public:
  CheckedInputArchive(std::string_view bytes, unsigned version)
      : InputArchive(this), rest_(bytes), version_(version) {}

  [[nodiscard]] unsigned version() const { return version_; }
  [[nodiscard]] std::size_t left() const { return rest_.size(); }

  void take(void* into, std::size_t size) {
    if (size > left()) throw Exception("the data ends early");
    rest_.remove_prefix(rest_.copy(static_cast<char*>(into), size));
  }

 private:
  std::string_view rest_;
  unsigned version_;
};

template <typename Archive, typename Struct>
  requires std::is_aggregate_v<Struct>
void serialize(Archive& archive, Struct& value) {
  bool is_stored = true;
  boost::pfr::for_each_field(value, [&]<typename Field>(Field& field) {
    if constexpr (!requires { Field::first_version; }) {
      if (is_stored) archive(field);
    } else if constexpr (Archive::is_loading::value) {
      static_assert(Field::first_version <= spile::abi::format_version, "raise format_version");
      is_stored = Field::first_version <= archive.version();
    }
  });
}

template <typename Number>
  requires std::is_arithmetic_v<Number>
void load(CheckedInputArchive& archive, Number& number) {
  if constexpr (std::is_same_v<Number, bool>) {
    std::uint8_t byte = 0;
    archive(byte);
    if (byte > 1) throw Exception("a truth value is neither 0 nor 1");
    number = byte != 0;
  } else {
    archive.take(&number, sizeof number);
  }
}

template <typename Value>
void load(CheckedInputArchive& archive, BinaryData<Value>& data) {
  archive.take(data.data, data.size);
}

template <typename Value>
void serialize(CheckedInputArchive& archive, NameValuePair<Value>& pair) {
  archive(pair.value);
}

template <typename Size>
void serialize(CheckedInputArchive& archive, SizeTag<Size>& tag) {
  archive(tag.size);
  if (tag.size > archive.left()) throw Exception("a list is longer than the data");
}

template <>
struct traits::detail::get_output_from_input<CheckedInputArchive> {
  using type = BinaryOutputArchive;
};

}  // namespace cereal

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
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(bundle);
  const std::string body = std::move(stream).str();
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
