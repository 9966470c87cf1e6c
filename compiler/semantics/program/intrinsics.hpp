// Functions that are single IR operations. The tapset is written over them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::semantics {

struct Intrinsic {
  enum class Form : std::uint8_t {
    plain,           // the arguments are those of the operation
    literal_detail,  // the one argument is a literal, and becomes the operation's detail
    message,         // prints the one argument to the stream that `detail` names
    abort,           // exits, and leaves the handler from any depth of calls
    string_limit,    // the constant Limits::max_string_length
    script_name,     // the constant Options::script_name
    kernel_symbol,   // the address of the symbol that a literal names, which staprun looks up
  };

  std::string name;
  ir::Op op = ir::Op::copy;
  ir::Type result = ir::Type::nothing;
  std::vector<ir::Type> parameters;
  std::int64_t detail = 0;
  std::uint32_t subject = 0;
  Form form = Form::plain;
};

const std::vector<Intrinsic>& intrinsics();
const Intrinsic* find_intrinsic(std::string_view name);

}  // namespace spile::semantics
