// The parser of markers' operands: each operand is explained as missing, or is a computation that leaves
// one value.
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "compiler/debuginfo/model/x86_64/convention.hpp"
#include "testsuite/fuzz/require.hpp"

namespace {

using namespace spile::debuginfo;

int values_taken(Term::Kind kind) {
  switch (kind) {
    case Term::Kind::thread_local_at:
    case Term::Kind::entry_register:
    case Term::Kind::load: return 1;
    case Term::Kind::binary: return 2;
    case Term::Kind::select: return 3;
    default: return 0;
  }
}

bool leaves_one_value(const Formula& expression) {
  int depth = 0;
  for (const Term& term : expression.terms) {
    if (depth < values_taken(term.kind)) return false;
    depth += 1 - values_taken(term.kind);
  }
  return depth == 1;
}

std::optional<Address> find_symbol(std::string_view name) {
  return name.starts_with('g') ? std::optional<Address>(0x4010) : std::nullopt;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const ValuePlace& operand : spile::x86_64::parse_marker_operands(text, find_symbol)) {
    spile::fuzz::require(operand.pieces.size() == 1, "an operand is in pieces");
    const Piece& piece = operand.pieces.front();
    spile::fuzz::require(operand.is_available() ? leaves_one_value(piece.expression) : !piece.text.empty(),
                         "an operand has neither a value nor a reason");
  }
  return 0;
}
