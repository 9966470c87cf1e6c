// Reading, unpacking and caching whole files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spile::debuginfo {

// Bytes in memory or in a private mapping of a file. They stay at their address, and may be changed.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string contents);
  static std::optional<Bytes> of_file(const std::string& path);  // sets errno on failure
  static Bytes borrow(std::string_view part);                    // of other Bytes, which must outlive these

  [[nodiscard]] std::string_view view() const { return {data_.get(), size_}; }
  [[nodiscard]] char* data() const { return data_.get(); }
  [[nodiscard]] Bytes from(std::size_t offset) const;

 private:
  std::shared_ptr<char> data_;
  std::size_t size_ = 0;
};

bool file_exists(const std::string& path);
std::string real_path(const std::string& path);  // unchanged if there is no such file
std::string folder_of(const std::string& path);
std::string file_name_of(const std::string& path);
std::vector<std::string_view> split(std::string_view text, char separator);  // without empty parts
std::string to_hex(std::string_view bytes);

bool has_wildcard(std::string_view pattern);
bool matches(const std::string& pattern, std::string_view text);
bool matches_path(const std::string& pattern, std::string_view path);  // also after an implied "*/"

// Unpacks the gzip, xz, zstd or LZ4 stream at the start of `packed`. Empty if there is none or it is damaged.
std::optional<std::string> unpack(std::string_view packed);

// The cache is only ever a shortcut: a damaged entry reads as absent, and a failure to store is ignored.
std::optional<Bytes> read_cache(const std::string& name);
void write_cache(const std::string& name, std::string_view contents);
enum class CacheUse : std::uint8_t { read_and_write, write_only, none };
void set_cache_use(CacheUse use);
std::string cache_folder();
void empty_cache();

}  // namespace spile::debuginfo
