#include "platform/base/compression.hpp"

#include <archive.h>

#include <cstdint>
#include <memory>

namespace spile {

std::optional<std::string> decompress(std::string_view packed) {
  // This is more than any kernel with its DWARF, and stops a small file from filling all memory.
  constexpr std::size_t most_bytes = std::size_t{2} << 30;
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_xz, archive_read_support_filter_zstd,
        archive_read_support_filter_lz4, archive_read_support_format_raw}) {
    support(reader.get());
  }
  archive_entry* entry = nullptr;
  if (archive_read_open_memory(reader.get(), packed.data(), packed.size()) != ARCHIVE_OK ||
      archive_filter_code(reader.get(), 0) == ARCHIVE_FILTER_NONE ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK) {
    return {};
  }
  for (std::string bytes; bytes.size() < most_bytes;) {
    const void* block = nullptr;
    std::size_t size = 0;
    std::int64_t offset = 0;
    const int status = archive_read_data_block(reader.get(), &block, &size, &offset);
    if (status == ARCHIVE_EOF) return bytes;
    if (status != ARCHIVE_OK) break;
    bytes.append(static_cast<const char*>(block), size);
  }
  return {};
}

}  // namespace spile
