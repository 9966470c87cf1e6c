// The inline assembly of the kernel's headers that only reads or computes.
#include "compiler/lifting/arm64/processor.hpp"

#include "compiler/lifting/assembly.hpp"

namespace spile::lifting::arm64 {
namespace {

bool reads_this_cpu(std::string_view assembly) {
  return contains(assembly, "sp_el0") || contains(assembly, "tpidr_el1");
}

struct Assembly : InlineAssembly {
  [[nodiscard]] std::vector<Number> lift() const {
    constexpr bool memory = true;
    const auto starts = [&](std::string_view name) { return instructions.starts_with(name); };
    if (instructions.empty() || starts("dmb ") || starts("dsb ") ||
        is({"isb", "yield", "nop", "hint #20", "hint"}))
      return unchanged_operands();
    if (contains(text, "ldxr") || contains(text, "arch_extension lse")) refuse("changes memory atomically");
    if (gives_nothing() || member_count(call) != 1) refuse_as_unknown();
    if (is({"mrs $0,sp_el0"})) return {code.context(ir::Context::task)};
    if (starts("mrs $0,tpidr_el1")) return {per_cpu_area()};
    if (starts("ldar") && takes({memory}))
      return {code.load(input(0), starts("ldarb") ? 1 : starts("ldarh") ? 2 : bits_of(call) / byte_bits)};
    refuse_as_unknown();
  }

  // The key's address has the way of the jump in its lowest bit.
  [[nodiscard]] Number label() const {
    if (!contains(text, "__jump_table")) refuse_as_unknown();
    return static_key_label(input(0) & -2, input(0));
  }
};

}  // namespace

const Processor& processor() {
  static const Processor description{
      .clang_flags = {"--target=aarch64-linux-gnu", "-mgeneral-regs-only",
                      "-DCC_USING_PATCHABLE_FUNCTION_ENTRY", "-DKASAN_SHADOW_SCALE_SHIFT=3"},
      .lift_assembly = [](const Piece& piece, LLVMValueRef call) { return Assembly{{piece, call}}.lift(); },
      .choose_label = [](const Piece& piece, LLVMValueRef jump) { return Assembly{{piece, jump}}.label(); },
      .reads_this_cpu = reads_this_cpu};
  return description;
}

}  // namespace spile::lifting::arm64
