#include "compiler/debuginfo/files.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <lz4.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace spile::debuginfo {
namespace {

constexpr std::size_t chunk_size = 1 << 20;

// Grows `text` and returns where the new room starts.
char* extend(std::string& text, std::size_t room) {
  text.resize(text.size() + room);
  return text.data() + text.size() - room;
}

std::optional<std::string> read_all(int descriptor, std::size_t likely_size) {
  std::string text;
  text.reserve(likely_size);
  std::array<char, 1 << 16> buffer;
  for (;;) {
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count > 0) text.append(buffer.data(), count);
    if (count < 0 && errno != EINTR) return {};
  }
}

std::optional<std::string> unpack_gzip(std::string_view packed) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  constexpr int gzip_header = 16;
  int status = inflateInit2(&stream, MAX_WBITS + gzip_header);
  std::string text;
  while (status == Z_OK) {
    stream.next_out = reinterpret_cast<Bytef*>(extend(text, chunk_size));
    stream.avail_out = chunk_size;
    status = inflate(&stream, Z_NO_FLUSH);
    text.resize(stream.total_out);
  }
  inflateEnd(&stream);
  if (status != Z_STREAM_END) return {};
  return text;
}

std::optional<std::string> unpack_xz(std::string_view packed) {
  lzma_stream stream{.next_in = reinterpret_cast<const std::uint8_t*>(packed.data()),
                     .avail_in = packed.size()};
  lzma_ret status = lzma_stream_decoder(&stream, UINT64_MAX, 0);
  std::string text;
  while (status == LZMA_OK) {
    stream.next_out = reinterpret_cast<std::uint8_t*>(extend(text, chunk_size));
    stream.avail_out = chunk_size;
    status = lzma_code(&stream, LZMA_FINISH);
    text.resize(stream.total_out);
  }
  lzma_end(&stream);
  if (status != LZMA_STREAM_END) return {};
  return text;
}

std::optional<std::string> unpack_zstd(std::string_view packed) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ZSTD_inBuffer input{packed.data(), packed.size(), 0};
  std::string text;
  for (;;) {
    ZSTD_outBuffer output{extend(text, chunk_size), chunk_size, 0};
    const std::size_t wanted = ZSTD_decompressStream(context.get(), &output, &input);
    text.resize(text.size() - chunk_size + output.pos);
    if (wanted == 0) return text;
    if (ZSTD_isError(wanted) != 0 || (output.pos == 0 && input.pos == input.size)) return {};
  }
}

// The kernel's build uses LZ4's legacy format: blocks with a length before each, and no end mark.
std::optional<std::string> unpack_lz4(std::string_view packed) {
  constexpr int block_size = 8 << 20;
  std::uint32_t length = 0;
  std::string text;
  for (packed.remove_prefix(4); packed.size() > sizeof length; packed.remove_prefix(length)) {
    std::memcpy(&length, packed.data(), sizeof length);
    packed.remove_prefix(sizeof length);
    if (length > packed.size()) return {};
    const int made = LZ4_decompress_safe(packed.data(), extend(text, block_size), length, block_size);
    if (made < 0) return {};
    text.resize(text.size() - block_size + made);
  }
  return text;
}

}  // namespace

Bytes::Bytes(std::string contents) : size_(contents.size()) {
  const auto owner = std::make_shared<std::string>(std::move(contents));
  data_ = {owner, owner->data()};
}

std::optional<Bytes> Bytes::of_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return {};
  std::optional<Bytes> bytes;
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    const std::size_t size = status.st_size;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    if (start != MAP_FAILED) {
      bytes.emplace();
      bytes->data_ = {static_cast<char*>(start), [size](char* mapped) { munmap(mapped, size); }};
      bytes->size_ = size;
    } else if (std::optional<std::string> text = read_all(descriptor, size)) {  // as in /proc and /sys
      bytes.emplace(std::move(*text));
    }
  } else {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  }
  close(descriptor);
  return bytes;
}

Bytes Bytes::borrow(std::string_view part) {
  Bytes borrowed;
  borrowed.data_ = {const_cast<char*>(part.data()), [](char*) {}};
  borrowed.size_ = part.size();
  return borrowed;
}

Bytes Bytes::from(std::size_t offset) const {
  Bytes rest;
  rest.data_ = {data_, data_.get() + offset};
  rest.size_ = size_ - offset;
  return rest;
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> resolved(realpath(path.c_str(), nullptr), std::free);
  return resolved ? resolved.get() : path;
}

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

std::string file_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {digits[byte / 16], digits[byte % 16]};
  return text;
}

bool has_wildcard(std::string_view pattern) { return pattern.find_first_of("*?[") != std::string_view::npos; }

bool matches(const std::string& pattern, std::string_view text) {
  if (pattern == text || pattern == "*") return true;
  // Most names differ from a pattern in its literal start, which is much cheaper to compare.
  const std::size_t literal = std::strcspn(pattern.c_str(), "*?[\\");
  if (literal == pattern.size() || !text.starts_with(std::string_view(pattern.data(), literal))) return false;
  return fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

bool matches_path(const std::string& pattern, std::string_view path) {
  if (pattern.starts_with("./")) return matches_path(pattern.substr(2), path);
  return matches(pattern, path) || matches("*/" + pattern, path);
}

std::optional<std::string> unpack(std::string_view packed) {
  if (packed.starts_with("\x1f\x8b")) return unpack_gzip(packed);
  if (packed.starts_with("\xfd\x37zXZ")) return unpack_xz(packed);
  if (packed.starts_with("\x28\xb5\x2f\xfd")) return unpack_zstd(packed);
  if (packed.starts_with("\x02\x21\x4c\x18")) return unpack_lz4(packed);
  return {};
}

}  // namespace spile::debuginfo
