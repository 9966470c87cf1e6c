// A tracepoint's fields, as perf and bpftrace show them, in terms of its arguments.
#pragma once

#include <optional>

#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

// What `$FIELD` stands for at the site, if that is known. The caller must check that it resolves.
std::optional<Expression> event_field(const probes::Match& site, const Expression& variable);

}  // namespace spile::semantics
