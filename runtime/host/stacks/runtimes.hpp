// Describes the interpreters and virtual machines that handlers can see into.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "platform/bundle/languages.h"
#include "platform/system/loaded_image.hpp"

namespace spile::host {

// Thrown with the name of a runtime whose structures are not known, as in "CPython 3.9".
struct UnknownRuntime {
  std::string name;
};

// Gives nothing for a file that holds no runtime.
std::optional<spile_runtime> describe_runtime(const ElfFile& file);

// hotspot.cpp
spile_hotspot_layout describe_hotspot(LoadedImage& image);

// In the processor's folder: does each instruction of the file that stores a constant between the addresses.
void store_constants(LoadedImage& image, std::uint64_t first, std::uint64_t end);

}  // namespace spile::host
