// A bundle as a file. Every function here throws std::runtime_error with the cause of a failure.
#pragma once

#include <string>
#include <string_view>

#include "platform/bundle/bundle.hpp"

namespace spile::abi {

// The version that is written. Every earlier one is read too.
inline constexpr std::uint32_t format_version = 2;

std::string encode_bundle(const Bundle& bundle);
// Refuses bytes that are foreign, cut short or damaged, and a bundle that is not valid.
Bundle decode_bundle(std::string_view bytes);

// Replaces the file in one step, so that a reader never sees a part of it.
void write_bundle(const Bundle& bundle, const std::string& path);
Bundle read_bundle(const std::string& path);

}  // namespace spile::abi
