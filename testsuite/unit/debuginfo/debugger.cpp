#include "testsuite/unit/debuginfo/debugger.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>
#include <stdexcept>
#include <utility>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/target/entry_values.hpp"
#include "runtime/host/interpreter/interpreter.hpp"

namespace spile::test {
namespace {

class Child : public host::Machine, public host::RecordSink {
 public:
  explicit Child(debuginfo::Binary& program) : pid_(fork()) {
    if (pid_ == 0) {
      if (chdir("/proc") != 0) _exit(1);  // where a profiled program can leave no file
      ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
      execl(program.name().c_str(), "program", nullptr);
      _exit(1);
    }
    if (!has_stopped()) throw std::runtime_error("cannot start " + program.name() + " under ptrace");
    const std::string folder = "/proc/" + std::to_string(pid_);
    memory_ = open((folder + "/mem").c_str(), O_RDWR);
    if (program.is_position_independent()) std::ifstream(folder + "/maps") >> std::hex >> bias;
  }
  ~Child() override { close(memory_); }

  host::Value ask_about_stacks(const ir::Instruction&, std::span<const host::Value>) override { return {}; }

  void break_at(std::uint64_t address) {
    if (!replaced_.contains(address)) replaced_[address] = swap_byte(address, trap);
  }

  // False once the program has ended.
  bool run_to_break() {
    if (const auto here = replaced_.find(registers.rip); here != replaced_.end()) {
      swap_byte(here->first, here->second);
      ptrace(PTRACE_SINGLESTEP, pid_, nullptr, nullptr);
      if (!has_stopped()) return false;
      swap_byte(here->first, trap);
    }
    ptrace(PTRACE_CONT, pid_, nullptr, nullptr);
    if (!has_stopped()) return false;
    ptrace(PTRACE_GETREGS, pid_, nullptr, &registers);
    if (!replaced_.contains(--registers.rip)) throw std::runtime_error("the program crashed");
    ptrace(PTRACE_SETREGS, pid_, nullptr, &registers);
    return true;
  }

  // The interpreter has no registers, so they become constants.
  void run(abi::Bundle bundle, std::uint32_t handler, host::Globals& globals) {
    const user_regs_struct& r = registers;
    const std::array values = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                               r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
    for (ir::Block& block : bundle.program.functions[handler].blocks) {
      for (ir::Instruction& instruction : block.code) {
        if (instruction.op != ir::Op::read_register) continue;
        instruction.op = ir::Op::copy;
        instruction.arguments = {
            ir::Operand::integer(static_cast<std::int64_t>(values.at(instruction.detail)))};
      }
    }
    host::interpret(bundle, {.handler = handler}, globals, *this, *this);
  }

  std::int64_t context(ir::Context) override { return pid_; }
  std::string task_name() override { return "program"; }
  std::uint64_t relocate(const ir::Address&) override {
    throw std::logic_error("a kernel address in a program");
  }
  bool read(ir::Space space, std::uint64_t address, std::span<std::byte> into) override {
    return space == ir::Space::user &&
           pread(memory_, into.data(), into.size(), static_cast<off_t>(address)) ==
               static_cast<ssize_t>(into.size());
  }
  std::optional<std::string> read_string(ir::Space space, std::uint64_t address, std::size_t most) override {
    std::string text;
    for (std::byte byte{}; text.size() < most; text += static_cast<char>(byte)) {
      if (!read(space, address + text.size(), {&byte, 1})) return {};
      if (byte == std::byte{0}) break;
    }
    return text;
  }
  void print(ir::Stream, const ir::Format&, std::span<const host::Value> values) override {
    output += std::get<std::string>(values[0]);
  }
  void fault(std::uint32_t, ir::Fault, ir::PositionId, const std::string&) override { output += "fault"; }

  std::uint64_t bias = 0;
  user_regs_struct registers{};
  std::string output;

 private:
  static constexpr char trap = '\xcc';

  [[nodiscard]] bool has_stopped() const {
    int status = 0;
    return waitpid(pid_, &status, 0) == pid_ && WIFSTOPPED(status);
  }

  char swap_byte(std::uint64_t address, char byte) const {
    char old = 0;
    const auto at = static_cast<off_t>(address);
    if (pread(memory_, &old, 1, at) != 1 || pwrite(memory_, &byte, 1, at) != 1)
      throw std::runtime_error("bad address");
    return old;
  }

  pid_t pid_;
  int memory_ = -1;
  std::map<std::uint64_t, char> replaced_;
};

void emit_printing(const target::Context& context, const std::string& expression, ir::Builder& builder) {
  target::Access access = parse_access(expression);
  for (target::Step& step : access.steps) {
    if (!step.member.empty() || step.index.is_integer()) continue;
    step.index = builder.binary(ir::Op::add, ir::Operand::integer(1), ir::Operand::integer(1));
  }
  ir::Tables& tables = builder.tables();
  ir::Operand text = tables.string("error");
  if (!target::check(context, access).error) {
    const target::Result result = target::emit(context, access, builder);
    text = result.type == ir::Type::string ? result.value
                                           : builder.value(ir::Op::format, ir::Type::string, {result.value},
                                                           tables.format({{.conversion = 'd'}}));
  }
  builder.effect(ir::Op::print, {text}, tables.format({{.conversion = 's'}}));
  builder.leave();
}

}  // namespace

target::Access parse_access(std::string text) {
  using Want = target::Access::Want;
  target::Access access;
  if (text.starts_with('&')) access.want = Want::address;
  if (text.ends_with('$')) access.want = text.ends_with("$$") ? Want::pretty_deep : Want::pretty;
  const bool is_group = text.starts_with("$$");
  text.erase(text.find_last_not_of('$') + 1).erase(0, text.find_first_not_of("&$"));
  const auto take_name = [&] {
    std::string name = text.substr(0, text.find_first_of("-["));
    text.erase(0, name.size());
    return name;
  };
  const std::string root = take_name();
  access.root = target::Named{root};
  if (is_group)
    access.root = root == "parms"    ? target::Group::parms
                  : root == "locals" ? target::Group::locals
                                     : target::Group::result;
  while (!text.empty()) {
    if (text.starts_with("->")) {
      text.erase(0, 2);
      access.steps.push_back({take_name()});
      continue;
    }
    access.steps.push_back(
        {"", text[1] == 'N' ? ir::Operand{} : ir::Operand::integer(std::stol(text.substr(1)))});
    text.erase(0, text.find(']') + 1);
  }
  return access;
}

std::vector<std::string> observe(debuginfo::Catalog& catalog, const debuginfo::Scope& scope,
                                 debuginfo::Address address, const std::vector<std::string>& expressions) {
  abi::Bundle bundle;
  ir::Tables tables(bundle.program);
  tables.position({});
  target::EntryValues entry_values;
  const std::uint32_t saver = expressions.size();
  bundle.program.functions.resize(saver + 1);
  for (std::uint32_t i = 0; i <= saver; ++i) {
    ir::Builder builder(tables, bundle.program.functions[i]);
    bundle.handlers.push_back({.body = i});
    if (i < saver) emit_printing({catalog, &scope, &entry_values}, expressions[i], builder);
    if (i == saver) entry_values.emit_saving(Arch::of_this_machine(), builder);
  }
  for (ir::Global& global : bundle.program.globals) global.max_key_lengths.resize(global.keys.size());

  host::Globals globals(bundle.program);
  Child child(*scope.origin().binary);
  const std::uint64_t place = child.bias + address;
  const std::uint64_t entry = entry_values.needed() ? child.bias + *scope.contents().function_entry : 0;
  child.break_at(place);
  if (entry != 0) child.break_at(entry);
  std::vector<std::string> lines;
  while (child.run_to_break()) {
    if (child.registers.rip == entry) {
      child.run(bundle, saver, globals);
    } else if (child.registers.rip == place && scope.origin().is_return) {
      std::uint64_t caller = 0;
      child.read(ir::Space::user, child.registers.rsp, std::as_writable_bytes(std::span(&caller, 1)));
      child.break_at(caller);
    } else {
      for (std::uint32_t i = 0; i < saver; ++i) {
        if (i > 0) child.output += ' ';
        child.run(bundle, i, globals);
      }
      lines.push_back(std::exchange(child.output, {}));
    }
  }
  return lines;
}

}  // namespace spile::test
