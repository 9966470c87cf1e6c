// Structures as bytes, field by field. This header is slow to compile, so few files include it.
#pragma once

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "platform/bundle/bundle_file.hpp"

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

template <typename Value>
std::string to_bytes(const Value& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(value);
  return std::move(stream).str();
}

}  // namespace spile::abi
