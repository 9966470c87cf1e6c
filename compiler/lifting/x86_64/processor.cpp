// The inline assembly of the kernel's headers that only reads or computes.
#include "compiler/lifting/x86_64/processor.hpp"

#include "compiler/lifting/assembly.hpp"

namespace spile::lifting::x86_64 {
namespace {

bool reads_this_cpu(std::string_view assembly) { return contains(assembly, "%gs:"); }

struct Assembly : InlineAssembly {
  // An output beyond the first is the stack pointer, which nothing reads.
  [[nodiscard]] std::vector<Number> lift() const {
    if (instructions.empty() && (!contains(text, "altinstr") || contains(text, "fence")))
      return unchanged_operands();
    if (is({"mfence", "lfence", "sfence", "pause", "rep;nop", "rep nop", "nop", "lock;addl $$0,-4(%rsp)",
            "lock addl$$0,-4(%rsp)"}))
      return unchanged_operands();
    if (instructions.starts_with("lock") || instructions.starts_with("xchg"))
      refuse("changes memory atomically");
    if (gives_nothing() && reads_this_cpu(text)) refuse("writes to a per-CPU variable");
    if (gives_nothing()) refuse_as_unknown();
    std::vector<Number> outputs(member_count(call));
    outputs[0] = first_output();
    return outputs;
  }

  [[nodiscard]] Number label() const {
    if (contains(text, "__jump_table") && LLVMGetNumArgOperands(call) == 2)
      return static_key_label(input(0), input(1));
    if (is({"jmp 6f"}) && contains(text, "testb $1") && contains(text, "jnz ${3:l}"))
      return choose((code.load(input(2), 1) & input(1)) != 0, 1, 2);
    refuse_as_unknown();
  }

 private:
  [[nodiscard]] Number first_output() const {
    constexpr bool memory = true, value = false;
    if (is({"call __sw_hweight32", "call __sw_hweight64"}) && takes({value})) return count_ones(input(0));
    if (member_count(call) != 1) refuse_as_unknown();
    const unsigned bits = bits_of(call);
    if (is({"movb %gs:$1,$0", "movw %gs:$1,$0", "movl %gs:$1,$0", "movq %gs:$1,$0"}) &&
        (takes({memory}) || takes({value})))
      return per_cpu_value(bits);
    if (is({"add %gs:$1,$0", "addq %gs:$1,$0"}) && takes({memory, value}) && has_tied_input())
      return per_cpu_value(bits) + input(1);
    if (is({"btq $2,$1"}) && takes({memory, value})) {
      const Number word = code.load(input(0) + (apply(ir::Op::shift_right, input(1), 6) << 3), word_bytes);
      return word >> (input(1) & (word_bits - 1)) & 1;
    }
    if (is({"testb $2,$1"}) && takes({memory, value}) && constraints[0] == "={@ccnz}")
      return (code.load(input(0), 1) & input(1)) != 0;
    if (is({"cmp $1,$2;sbb $0,$0"}) && takes({value, value})) return cut_to(bits, 0 - (input(1) < input(0)));
    if (is({"bswap $0", "bswapl $0", "bswapq $0"}) && takes({value}) && has_tied_input())
      return swap_bytes(bits, input(0));
    if (is({"movq $2,$0"}) && contains(text, "16*32+16") && contains(text, "movq $3,$0"))
      return choose(has_five_level_paging(), input(2), input(1));
    if (takes({value}) || (takes({value, value}) && has_tied_input())) return found_bit(bits);
    refuse_as_unknown();
  }

  // For 0, `bsf` and `bsr` leave their output as it was.
  [[nodiscard]] Number found_bit(unsigned bits) const {
    const Number word = input(0);
    const bool is_upward = is({"bsf $1,$0", "bsfl $1,$0", "bsfq $1,$0", "rep;bsf $1,$0", "tzcnt $1,$0"});
    if (!is_upward && !is({"bsr $1,$0", "bsrl $1,$0", "bsrq $1,$0"})) refuse_as_unknown();
    const Number position =
        is_upward ? count_trailing_zeros(bits_of(argument(0)), word) : bit_width(word) - 1;
    return cut_to(bits, has_tied_input() ? choose(word != 0, position, input(1)) : position);
  }

  [[nodiscard]] Number has_five_level_paging() const {
    constexpr unsigned feature = 16 * 32 + 16;  // X86_FEATURE_LA57
    const Number features = unit.kernel.address_of(code, "boot_cpu_data") +
                            unit.kernel.member_offset("struct cpuinfo_x86", "x86_capability");
    return code.load(features + feature / byte_bits, 1) >> feature % byte_bits & 1;
  }

  [[nodiscard]] Number per_cpu_value(unsigned bits) const {
    const auto [base, offset] = strip_offsets(unit.bitcode, argument(0));
    const std::string_view name = offset == 0 && LLVMIsAGlobalVariable(base) != nullptr ? name_of(base) : "";
    // From Linux 6.2 to 6.14, the task is the first member of pcpu_hot.
    if (bits == word_bits && (name == "current_task" || name == "pcpu_hot"))
      return code.context(ir::Context::task);
    if (name == "cpu_number") return code.context(ir::Context::cpu);
    const Number area = per_cpu_area();
    return name == "this_cpu_off" ? area : code.load(area + input(0), bits / byte_bits);
  }
};

}  // namespace

const Processor& processor() {
  static const Processor description{
      .clang_flags = {"--target=x86_64-linux-gnu", "-mcmodel=kernel", "-mno-sse", "-mno-mmx", "-mno-80387",
                      "-DCC_USING_FENTRY"},
      // Without these, every kernel reaches per-CPU variables through the same assembly.
      .dropped_options = {"CONFIG_CC_HAS_NAMED_AS", "CONFIG_USE_X86_SEG_SUPPORT"},
      .lift_assembly = [](const Piece& piece, LLVMValueRef call) { return Assembly{{piece, call}}.lift(); },
      .choose_label = [](const Piece& piece, LLVMValueRef jump) { return Assembly{{piece, jump}}.label(); },
      .reads_this_cpu = reads_this_cpu};
  return description;
}

}  // namespace spile::lifting::x86_64
