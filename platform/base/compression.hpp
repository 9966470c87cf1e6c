#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace spile {

// Undoes gzip, xz, zstd or LZ4. Gives nothing if the bytes are in none of these formats, or are damaged.
std::optional<std::string> decompress(std::string_view packed);

}  // namespace spile
