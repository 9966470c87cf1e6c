// printf as SystemTap's kernel runtime does it, which is not quite as C does.
#pragma once

#include <span>
#include <string>

#include "platform/ir/ir.hpp"
#include "runtime/host/value.hpp"

namespace spile::host {

// Appends the formatted values, which may bring NUL bytes. For sprintf, cut the text at the first one.
// Throws std::runtime_error if the values do not fit the format.
void format_values(const ir::Format& format, std::span<const Value> values, std::string& out);

}  // namespace spile::host
