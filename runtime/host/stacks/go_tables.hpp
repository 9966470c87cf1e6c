// The names and lines that a Go program keeps for its own tracebacks, even when it is stripped.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "platform/system/elf_file.hpp"
#include "runtime/host/stacks/source_lines.hpp"

namespace spile::host {

// These visit nothing in a file that Go 1.18 or later did not build, and stop where a table is damaged.
void for_each_go_function(
    const ElfFile& file,
    const std::function<void(std::uint64_t start, std::uint64_t size, std::string_view name)>& visit);
void for_each_go_line(const ElfFile& file, const SourceLines::Visit& visit);

}  // namespace spile::host
