// The typed intermediate form that carries a script's meaning to every executor.
//
// A function is a graph of blocks of three-address instructions over mutable locals. Locals start
// as 0 or "" on every call. Integers are 64-bit and wrap. Strings hold no NUL byte, and every
// operation that makes one cuts it to Limits::max_string_length - 1 bytes; but a local that may hold a
// stack has a greater max_length.
//
// Bundles store all of this, so it may only grow: see docs/bundle.md.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "platform/ir/since.hpp"

namespace spile::ir {

using LocalId = std::uint32_t;
using BlockId = std::uint32_t;
using FunctionId = std::uint32_t;
using GlobalId = std::uint32_t;
using PositionId = std::uint32_t;
inline constexpr std::uint32_t none = UINT32_MAX;

enum class Type : std::uint8_t { nothing = 0, integer = 1, string = 2, stats = 3 };

struct Operand {
  enum class Kind : std::uint8_t { absent = 0, local = 1, integer = 2, string = 3 };
  Kind kind = Kind::absent;
  std::int64_t value = 0;  // a LocalId, the integer itself, or an index into Program::strings

  static Operand local(LocalId id) { return {Kind::local, id}; }
  static Operand integer(std::int64_t number) { return {Kind::integer, number}; }
  [[nodiscard]] bool is_local() const { return kind == Kind::local; }
  [[nodiscard]] bool is_integer() const { return kind == Kind::integer; }
  bool operator==(const Operand&) const = default;
};

enum class Op : std::uint8_t {
#define OPERATION(name, number, ...) name = (number),
#include "platform/ir/operations.def"
#undef OPERATION
};

enum class Stream : std::uint8_t {
  output = 0,
  warning = 1,
  shell_command = 2,
  file = 3,         // to the reader of the script's file whose handler is running, ahead of its $value
  next_output = 4,  // no text: later output goes to the next of the numbered output files
  origin = 5,       // for --json: the probe point and the time of the prints that follow
  data = 6,         // for --json: a piece of a histogram or of a global, beside its text
};
// The first value of a print to Stream::data. Each comment gives the values that follow.
enum class Datum : std::uint8_t {
  global = 0,     // its name and how many keys it has: the next print shows those keys, then the value
  histogram = 1,  // its name, whether it is linear, low, step, the number of buckets, and then its keys
  bucket = 2,     // of that histogram: the index and the count
  end = 3,        // the histogram's text is complete
  table = 4,      // for --monitor, a global's name and how many keys it has: its present rows follow
  row = 5,        // the keys, then the value or the five statistics
};
enum class Statistic : std::uint8_t { count = 0, sum = 1, min = 2, max = 3, average = 4, variance = 5 };
enum class Space : std::uint8_t {
  kernel = 0,
  user = 1,
  either = 2,  // for a pointer of C, whose value tells: the kernel has the addresses whose top bit is set
};
enum class SiteString : std::uint8_t { point = 0, name = 1, function = 2, module = 3 };

enum class Context : std::uint8_t {
  // Of the running task; the host answers for staprun itself.
  pid_tgid = 0,  // process id << 32 | thread id
  uid_gid = 1,   // group id << 32 | user id
  cpu = 2,
  task = 3,  // address of its task_struct
  // The same wherever a handler runs.
  monotonic_ns = 4,
  wall_clock_ns = 5,
  random = 6,  // 32 bits
  target_pid = 7,
  staprun_pid = 8,
  online_cpus = 9,
  timezone_offset = 10,  // seconds east of UTC
  any_task = 11,         // the address of some task_struct, from which the kernel's lists can be reached
  page_size = 12,
};

// A register of the probed code, by its role. Arch says which one that is, and gives the numbers between
// these to the machine's other registers, which the compiler reaches by their DWARF numbers.
enum class Register : std::uint8_t {
  result = 0,
  argument_2 = 1,
  argument_3 = 2,
  argument_1 = 4,
  argument_0 = 5,
  frame_pointer = 6,
  sp = 7,
  argument_4 = 8,
  argument_5 = 9,
  pc = 16,
  system_call_number = 20,
};
constexpr std::size_t register_count = 37;  // of the processor that has the most
// In a set of registers, the last bit stands for all from there on.
constexpr std::uint32_t register_bit(Register which) { return 1U << std::min(static_cast<int>(which), 31); }
// Of a function, at its entry.
constexpr std::array argument_registers{Register::argument_0, Register::argument_1, Register::argument_2,
                                        Register::argument_3, Register::argument_4, Register::argument_5};

// A fault goes to Block::on_fault, or to the caller, and ends the handler with an error if nothing
// catches it.
enum class Fault : std::uint8_t {
  raised = 0,
  division_by_zero = 1,
  array_overflow = 2,        // of an array with the default size
  sized_array_overflow = 3,  // its value is the declared size
  out_of_memory = 4,
  kernel_read = 5,  // its value is the address
  user_read = 6,    // likewise
  nesting_limit = 7,
  action_limit = 8,
  overload = 9,
};

constexpr bool can_catch(Fault fault) { return fault != Fault::action_limit && fault != Fault::overload; }

struct Instruction {
  Op op = Op::copy;
  LocalId result = none;
  std::uint32_t subject = 0;
  std::int64_t detail = 0;
  std::vector<Operand> arguments;
  PositionId position = 0;
  bool operator==(const Instruction&) const = default;
};

struct Terminator {
  enum class Kind : std::uint8_t { leave = 0, jump = 1, branch = 2 };
  Kind kind = Kind::leave;
  Operand value;             // leave: the result, absent for none, 0 or ""; branch: the condition
  BlockId target = none;     // jump; branch when the condition is not 0
  BlockId otherwise = none;  // branch
  bool operator==(const Terminator&) const = default;
};

struct Block {
  std::vector<Instruction> code;
  Terminator end;
  BlockId on_fault = none;
  bool operator==(const Block&) const = default;
};

struct Local {
  Type type = Type::integer;
  std::string name;              // empty for a temporary
  std::uint32_t max_length = 0;  // of a string; set by a pass
  bool operator==(const Local&) const = default;
};

struct Function {
  std::string name;
  Type result = Type::nothing;
  std::uint32_t parameter_count = 0;  // the parameters are the first locals
  std::vector<Local> locals;
  std::vector<Block> blocks;    // blocks[0] is the entry
  bool counts_nesting = false;  // calls to it count against Limits::max_nesting
  bool operator==(const Function&) const = default;
};

// Literal text, then at most one conversion. It takes its width, its precision and its value from the
// arguments, in that order. %m and %M never get here: lowering turns them into loads.
struct FormatPiece {
  static constexpr std::int32_t unspecified = -1;
  static constexpr std::int32_t from_argument = -2;

  std::string text;
  char conversion = 0;  // one of d u o x X p c s b, or 0 for none
  bool left = false, zero = false, plus = false, space = false, alternate = false;
  std::int32_t width = unspecified;
  std::int32_t precision = unspecified;
  bool operator==(const FormatPiece&) const = default;
};
using Format = std::vector<FormatPiece>;

// Logarithmic: 128 buckets; 64 holds zero, 64 + n holds [2^(n-1), 2^n), and 64 - n its mirror image.
// Linear: bucket 0 is below `low`, then one per `step` up to and including `high`, then the rest.
struct Histogram {
  enum class Kind : std::uint8_t { absent = 0, logarithmic = 1, linear = 2 };
  Kind kind = Kind::absent;
  std::int64_t low = 0, high = 0, step = 0;

  [[nodiscard]] std::int64_t bucket_count() const {
    if (kind == Kind::linear) return (high - low) / step + 3;
    return kind == Kind::logarithmic ? 128 : 0;
  }
  bool operator==(const Histogram&) const = default;
};

struct Global {
  std::string name;
  Type type = Type::integer;
  std::vector<Type> keys;      // empty for a scalar
  std::uint32_t capacity = 0;  // as declared; 0 means Limits::max_map_entries
  bool wraps = false;          // when full, an insertion erases the first element
  bool per_hit = false;        // a scalar that starts as 0 or "" in each run of a handler, and is its own
  bool settable = false;       // by NAME=VALUE on the command line
  Operand initial;             // of a scalar
  Histogram histogram;
  std::int8_t variance_shift = -1;  // 0 or more only in bundles of release 0.1.0, whose @variance is inexact

  // Set by passes.
  std::uint32_t max_length = 0;  // of string values
  std::vector<std::uint32_t> max_key_lengths;
  std::uint8_t statistics = 0;  // bit n: Statistic n is extracted or sorted by
  bool per_thread = false;      // an array in which each thread touches only its own elements

  Since<2> version_2;
  bool by_thread_id = false;  // a per-thread array with no other key, which has a cheaper hash

  [[nodiscard]] bool is_array() const { return !keys.empty(); }
  [[nodiscard]] Fault overflow_fault() const {
    return capacity != 0 ? Fault::sized_array_overflow : Fault::array_overflow;
  }
  [[nodiscard]] bool keeps(Statistic which) const { return (statistics >> static_cast<int>(which) & 1) != 0; }
};

struct Position {
  std::string file;
  std::uint32_t line = 0, column = 0;
  std::string token;  // as messages name it: "operator '/'", "identifier 'a'"
};

// A place in the kernel or a module, which staprun relocates.
struct Address {
  std::string module;  // "kernel" or a module's name
  std::string base;    // a symbol of the kernel, such as _stext, or a section of the module
  std::int64_t offset = 0;
  bool operator==(const Address&) const = default;
};

// C that the script's author wrote.
struct EmbeddedCode {
  enum class Kind : std::uint8_t { top_level = 0, function_body = 1, expression = 2 };
  Kind kind = Kind::top_level;
  std::string text;
  PositionId position = 0;  // of its `%{`
  Type result = Type::nothing;
  std::vector<Local> parameters;

  Since<2> version_2;
  // What a module's C may do. Both hold unless its compiled code has shown otherwise.
  bool reads_task = true, uses_user_memory = true;
  bool operator==(const EmbeddedCode&) const = default;
};

struct Limits {
  std::uint32_t max_string_length = 512;  // counts the NUL, as MAXSTRINGLEN does
  std::uint32_t max_map_entries = 65536;
  std::uint32_t max_nesting = 64;
  std::uint32_t max_backtrace = 128;  // frames
  std::int64_t max_action = 1'000'000;
  std::int64_t max_action_interruptible = 10'000'000;
  std::int64_t max_errors = 0;
  std::int64_t max_skipped = INT64_MAX;
  bool suppress_handler_errors = false;
  bool overload_protection = true;
};

struct Program {
  std::vector<Function> functions;
  std::vector<Global> globals;
  std::vector<std::string> strings;
  std::vector<Format> formats;
  std::vector<Position> positions;
  std::vector<Address> addresses;
  std::vector<EmbeddedCode> embedded;
  Limits limits;

  Since<2> version_2;
  std::string c_data;  // the first contents of the constants and static variables of lifted C
};

Type type_of(const Function& function, Operand operand);

// The text of a fault, as `catch` and the ERROR line show it: `before`, then the fault's value in the
// conversion `value` unless that is 0, then `after`. Fault::raised carries its own text.
struct FaultText {
  const char* before;
  char value;
  const char* after;
};
FaultText fault_text(Fault fault);
std::vector<Fault> all_faults();
std::string fault_message(Fault fault, std::int64_t value);

}  // namespace spile::ir
