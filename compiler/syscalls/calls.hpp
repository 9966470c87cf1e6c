// The system calls as calls.txt describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/arch/arch.hpp"

namespace spile::syscalls {

// What an argument is, and so how it is shown.
struct Kind {
  enum class Scalar : std::uint8_t { signed_int, unsigned_int, signed_long, unsigned_long, pointer, string };
  std::string_view name;  // the tapset's function __show_NAME gives its text
  Scalar type = Scalar::signed_int;
  bool is_decoded = false;         // its text says more than its number
  std::uint32_t constant_set = 0;  // its id, if it is one
};

struct Variable {
  enum class Holds : std::uint8_t {
    number,
    text,
    unquoted_text,
    part,  // of what the argument points to, which the tapset's function __KIND_NAME gives
  };
  std::string name;
  Holds holds = Holds::number;
};

struct Parameter {
  std::string_view kernel_name;  // of its $variable
  Kind kind;
  std::optional<std::size_t> related;  // another parameter that its text depends on, such as a length
  std::vector<Variable> variables;
};

// Where a program puts an argument.
struct Source {
  enum class Form : std::uint8_t {
    absent,     // this variant of the call lacks it, so it is 0
    registers,  // in the register `position`
    pair,       // its low half is there, and its high half in the next one
    memory,     // in the 32-bit `word` after the address in that register
  };
  Form form = Form::absent;
  std::uint8_t position = 0;  // from 0
  std::uint8_t word = 0;
};

struct Call;

// One number under which programs make a call.
struct Variant {
  const Call* call = nullptr;
  std::string_view kernel_name;
  std::int32_t number = 0;  // Arch::no_such_call in the only variant of a call that the processor lacks
  bool is_32_bit = false;
  std::int32_t subcall = 0;     // of socketcall(2) or ipc(2): their first argument
  std::vector<Source> sources;  // by parameter
};

struct Call {
  std::string_view alias;  // follows "syscall."
  std::string_view name;   // the value of `name`
  std::vector<Parameter> parameters;
  std::vector<Variant> variants;
  std::vector<std::string_view> returned;  // the further variables of its return probe
  int result_format = 1;                   // for return_str()
  bool returns = true;
  bool makes_task = false;
};

// The calls whose rows contain `text`. Only these rows are parsed, and the results last.
std::vector<const Call*> calls_mentioning(const Arch& arch, std::string_view text);

}  // namespace spile::syscalls
