// The typed intermediate form that carries a script's meaning to every executor.
//
// A function is a graph of blocks of three-address instructions over mutable locals. Locals start
// as 0 or "" on every call. Integers are 64-bit and wrap. Strings hold no NUL byte, and every
// operation that makes one cuts it to Limits::max_string_length - 1 bytes; but a local that may hold a
// stack has a greater max_length.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace spile::ir {

using LocalId = std::uint32_t;
using BlockId = std::uint32_t;
using FunctionId = std::uint32_t;
using GlobalId = std::uint32_t;
using PositionId = std::uint32_t;
inline constexpr std::uint32_t none = UINT32_MAX;

enum class Type : std::uint8_t { nothing, integer, string, stats };

struct Operand {
  enum class Kind : std::uint8_t { absent, local, integer, string };
  Kind kind = Kind::absent;
  std::int64_t value = 0;  // a LocalId, the integer itself, or an index into Program::strings

  static Operand local(LocalId id) { return {Kind::local, id}; }
  static Operand integer(std::int64_t number) { return {Kind::integer, number}; }
  [[nodiscard]] bool is_local() const { return kind == Kind::local; }
  [[nodiscard]] bool is_integer() const { return kind == Kind::integer; }
  bool operator==(const Operand&) const = default;
};

// Each comment gives (arguments), then what `subject` and `detail` mean. A result may be the same
// local as an argument, and may be `none` where it is not wanted.
enum class Op : std::uint8_t {
  copy,    // (value) of either type
  select,  // (condition, if_true, if_false) on integers

  // (left, right) on integers. Shift counts are taken modulo 64. Division truncates, faults on a zero
  // divisor, and INT64_MIN / -1 wraps.
  add,
  subtract,
  multiply,
  divide,
  remainder,
  divide_unsigned,
  remainder_unsigned,
  shift_left,
  shift_right,
  shift_right_unsigned,
  bit_and,
  bit_or,
  bit_xor,
  less_unsigned,

  // (left, right), both integers or both strings; gives 0 or 1. Strings order by unsigned bytes.
  equal,
  not_equal,
  less,
  less_equal,

  concatenate,  // (left, right)
  length,       // (string)
  byte_at,      // (string, index): 1 to 255, or 0 outside the string
  substring,    // (string, start, count): "" if start is outside the string or count <= 0
  format,       // (values...); subject: index into Program::formats
  print,        // (values...); subject: index into Program::formats; detail: a Stream

  // Arrays; subject: the global. A cursor is an integer that names an element, and 0 names none.
  // It is valid until that element is erased or the handler ends.
  find,    // (keys...) -> cursor or 0
  insert,  // (keys...) -> cursor of the old or a new, zeroed, last element; faults or wraps when full
  erase,   // (cursor); does nothing for 0
  clear,   // (); also resets a scalar to 0, "" or no samples
  first,   // () -> cursor or 0, in the array's order: that of insertion, as changed by `sort`
  next,    // (cursor) -> cursor or 0
  key,     // (cursor); detail: which key, from 0
  sort,    // (descending: constant, Statistic: constant); detail: key number or -1 for the value. Stable.

  // Values; subject: the global. For an array the last argument is a cursor, shown here as [cursor].
  get,         // ([cursor]); cursor 0 gives 0 or ""
  set,         // (value, [cursor])
  accumulate,  // (amount, [cursor]): `+=` whose result is unused, which needs no lock
  sample,      // (value, [cursor]): `<<<`
  extract,     // ([cursor]); detail: a Statistic. Never faults: no samples, or cursor 0, give 0.
  histogram,   // ([cursor]) -> a handle for `bucket`, or 0 for cursor 0
  bucket,      // (handle, index): the count in that bucket; the index must be in range. Handle 0 gives 0.

  call,           // (arguments...); subject: the function. Its uncaught fault is raised here.
  tick,           // (); detail: actions to charge. Past the limit it raises Fault::action_limit.
  raise,          // (message): always faults, with Fault::raised
  fault_message,  // () -> text of the fault that was last caught
  exit,           // (): asks the session to end; this handler runs on
  signal,         // (number) -> 0, or not 0 if the current thread cannot be sent that signal

  // Only a kernel module can do these.
  store,           // (address, value); subject: a Space; detail: 1, 2, 4 or 8 bytes; faults
  write_register,  // (value); detail: a Register
  embedded,        // (arguments...); subject: index into Program::embedded; detail: the format "%s"; faults
  expose,  // (); the embedded C that follows reads the global `subject`, or if `detail` also writes it

  context,        // (); detail: a Context
  task_name,      // () -> the current task's comm
  read_register,  // (); detail: a Register
  argument,       // (); detail: which argument of a tracepoint or LSM hook, from 0, zero-extended
  site_string,    // (); detail: a SiteString of the site that fired
  site_number,    // (); detail: index into Site::numbers of the site that fired
  read_counter,   // () -> the count, or -1 if it does not count here; subject: a PerfEvent::counter_number
  address,        // () -> run-time address; subject: index into Program::addresses
  load,           // (address) -> zero-extended; subject: a Space; detail: 1, 2, 4 or 8 bytes; faults
  load_string,    // (address, most bytes); subject: a Space; faults
  stack,          // stacks and symbols, as platform/bundle/stack_query.hpp describes

  // ([pid_tgid]); subject: which lock. Put in by a pass; held until the handler ends. Hosts ignore it. With
  // the argument, it guards only per-thread arrays and need exclude only handlers of the same thread.
  lock,
};

enum class Stream : std::uint8_t {
  output,
  warning,
  shell_command,
  file,         // to the reader of the script's file whose handler is running, ahead of its $value
  next_output,  // no text: later output goes to the next of the numbered output files
};
enum class Statistic : std::uint8_t { count, sum, min, max, average, variance };
enum class Space : std::uint8_t { kernel, user };
enum class SiteString : std::uint8_t { point, name, function, module };

enum class Context : std::uint8_t {
  // Of the running task; the host answers for staprun itself.
  pid_tgid,  // process id << 32 | thread id
  uid_gid,   // group id << 32 | user id
  cpu,
  task,  // address of its task_struct
  // The same wherever a handler runs.
  monotonic_ns,
  wall_clock_ns,
  random,  // 32 bits
  target_pid,
  staprun_pid,
  online_cpus,
  timezone_offset,  // seconds east of UTC
};

// The numbers up to `ip` are DWARF's for x86-64.
enum class Register : std::uint8_t {
  // clang-format off
  ax, dx, cx, bx, si, di, bp, sp, r8, r9, r10, r11, r12, r13, r14, r15, ip, flags, cs, ss, orig_ax,
  // clang-format on
};

// A fault goes to Block::on_fault, or to the caller, and ends the handler with an error if nothing
// catches it. `action_limit` and `overload` cannot be caught.
enum class Fault : std::uint8_t {
  raised,
  division_by_zero,
  array_overflow,        // of an array with the default size
  sized_array_overflow,  // its value is the declared size
  out_of_memory,
  kernel_read,  // its value is the address
  user_read,    // likewise
  nesting_limit,
  action_limit,
  overload,
};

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
  enum class Kind : std::uint8_t { leave, jump, branch };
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
  enum class Kind : std::uint8_t { absent, logarithmic, linear };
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
  std::int8_t variance_shift = -1;  // -1 when @variance is not used

  // Set by passes.
  std::uint32_t max_length = 0;  // of string values
  std::vector<std::uint32_t> max_key_lengths;
  std::uint8_t statistics = 0;  // bit n: Statistic n is extracted or sorted by
  bool per_thread = false;      // an array in which each thread touches only its own elements

  [[nodiscard]] bool is_array() const { return !keys.empty(); }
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
  enum class Kind : std::uint8_t { top_level, function_body, expression };
  Kind kind = Kind::top_level;
  std::string text;
  PositionId position = 0;  // of its `%{`
  Type result = Type::nothing;
  std::vector<Local> parameters;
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
};

// The text of a fault, as `catch` and the ERROR line show it: `before`, then the fault's value in the
// conversion `value` unless that is 0, then `after`. Fault::raised carries its own text.
struct FaultText {
  const char* before;
  char value;
  const char* after;
};
FaultText fault_text(Fault fault);
std::string fault_message(Fault fault, std::int64_t value);

}  // namespace spile::ir
