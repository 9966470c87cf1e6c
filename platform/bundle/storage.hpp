// How globals lie in the arena, for the code generator and staprun alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "platform/bundle/arena.h"
#include "platform/bundle/bundle.hpp"

namespace spile::abi {

inline constexpr std::size_t word_size = sizeof(spile_word);
inline constexpr std::size_t site_string_count = 4;

const std::string& site_string(const Site& site, ir::SiteString which);

// The bytes that a string of this length takes.
constexpr std::size_t padded_size(std::size_t length) { return (length / word_size + 1) * word_size; }
// The bytes of a buffer in which such a string can be built: routines write whole words at its end.
constexpr std::size_t buffer_size(std::size_t length) { return padded_size(length) + word_size; }
std::string padded(std::string_view text);

// Where an element's cell and its keys start.
inline constexpr std::size_t cell_offset = sizeof(spile_element);
constexpr std::size_t key_offset(const Storage& storage) { return cell_offset + storage.cell_size; }
// A table as it is before its first element.
spile_table empty_table(const ir::Global& global, const Storage& storage);

// Whether it is the global through which a file's text reaches its handler.
bool is_file_value(const ir::Global& global);

}  // namespace spile::abi
