#include "compiler/lifting/lift.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/ir/effects.hpp"
#include "compiler/lifting/clang.hpp"
#include "compiler/lifting/effects.hpp"
#include "compiler/lifting/memory.hpp"
#include "compiler/module/c_pieces.hpp"

namespace spile::lifting {
namespace {

using ir::Op;

// More might not fit one BPF program, and would take long to compile and to verify.
constexpr std::size_t most_instructions = 40'000;

Bitcode compile(const ir::Program& program, const Settings& settings) {
  const KernelHeaders headers = find_kernel_headers(settings.kernel, processor_for(settings.kernel.arch()));
  return Bitcode(compile_to_bitcode(write_c_source(program, settings.definitions), headers));
}

// The pieces that the handler may run.
std::set<std::uint32_t> pieces_of(const ir::Program& program, const ir::CallGraph& calls,
                                  const abi::Handler& handler) {
  std::set<std::uint32_t> pieces;
  for (const ir::FunctionId id : calls.reachable_from(handler.body)) {
    ir::for_each_instruction(program.functions[id], [&](const ir::Instruction& each) {
      if (each.op == Op::embedded) pieces.insert(each.subject);
    });
  }
  return pieces;
}

// In a module, C's loops are not charged as actions. So each call has a count of its own, which a low
// MAXACTION does not shorten.
std::map<std::uint32_t, std::int64_t> most_turns_by_piece(const abi::Bundle& bundle) {
  const ir::CallGraph calls(bundle.program);
  std::map<std::uint32_t, std::int64_t> turns;
  for (const abi::Handler& handler : bundle.handlers) {
    const std::int64_t limit =
        std::max(handler.action_limit(bundle.program.limits), handler.action_limit({}));
    for (const std::uint32_t piece : pieces_of(bundle.program, calls, handler))
      turns[piece] = std::max(turns[piece], limit);
  }
  return turns;
}

class Lifter {
 public:
  Lifter(ir::Program& program, const Bitcode& bitcode, const Settings& settings)
      : program_(program),
        tables_(program),
        symbols_(settings.kernel),
        data_(bitcode, program.c_data),
        unit_{bitcode,  processor_for(settings.kernel.arch()),
              symbols_, tables_,
              data_,    settings.kernel.arch()} {}

  void run(std::map<std::uint32_t, std::int64_t> most_turns) {
    for (LLVMValueRef variable : unit_.bitcode.variables()) {
      const char* section = LLVMGetSection(variable);
      if (section != nullptr && std::string_view(section) == "__param") refuse("has a module's parameter");
    }
    std::map<std::uint32_t, ir::FunctionId> functions;
    for (const std::uint32_t piece : module::subjects_of(program_, Op::embedded))
      functions[piece] = lift(piece, most_turns[piece]);
    if (!data_.pointers.empty()) fill_in_pointers_first();
    for (ir::Function& function : program_.functions) {
      for (ir::Block& block : function.blocks)
        std::erase_if(block.code, [](const ir::Instruction& each) { return each.op == Op::expose; });
      ir::for_each_instruction(function, [&](ir::Instruction& each) {
        if (each.op == Op::embedded)
          each = {Op::call, each.result, functions.at(each.subject), 0, each.arguments, each.position};
      });
    }
  }

 private:
  ir::FunctionId add(ir::Function function, const std::function<void(const Piece&)>& write,
                     ir::PositionId position) {
    Code code(tables_, function);
    PieceState state{.position = code.position = position};
    try {
      write({unit_, code, state});
      ir::for_each_instruction(function, [&](const ir::Instruction&) { ++instructions_; });
      if (instructions_ > most_instructions) refuse("is too long for BPF");
    } catch (Refusal& refusal) {
      refusal.position = code.position;
      throw;
    }
    if (state.uses_static_data) users_of_data_.push_back(program_.functions.size());
    program_.functions.push_back(std::move(function));
    return program_.functions.size() - 1;
  }

  ir::FunctionId lift(std::uint32_t index, std::int64_t most_turns) {
    const ir::EmbeddedCode& code = program_.embedded[index];
    return add(
        {.name = fmt::format("embedded C {}", index),
         .result = code.result == ir::Type::string ? ir::Type::string : ir::Type::integer,
         .parameter_count = static_cast<std::uint32_t>(code.parameters.size()),
         .locals = code.parameters},
        [&](const Piece& piece) {
          lift_blocks(piece, unit_.bitcode.function(entry_name(index)), most_turns);
        },
        code.position);
  }

  // Where the static data lies is known only when the script runs. So the first piece that needs it writes
  // the addresses that it starts with.
  void fill_in_pointers_first() {
    const std::vector<ir::FunctionId> users = users_of_data_;
    const ir::PositionId position = program_.embedded.front().position;
    const auto write = [&](const Piece& piece) {
      const Memory memory{piece};
      const Number is_done = memory.address_of(data_.reserve(1, 1));
      piece.code.when(piece.code.number(Op::load_own, {is_done}, 0, 1) == 0, [&] {
        // A pointer may lead to more data, with pointers of its own.
        while (!data_.pointers.empty()) {
          for (const auto& [offset, value] : std::exchange(data_.pointers, {}))
            piece.code.effect(Op::store_own, {memory.address_of({true, offset}), piece.value_of(value)}, 0,
                              word_bytes);
        }
        piece.code.effect(Op::store_own, {is_done, Number(1)}, 0, 1);
      });
    };
    const ir::FunctionId filler = add({.name = "pointers of embedded C"}, write, position);
    for (const ir::FunctionId user : users) {
      std::vector<ir::Instruction>& start = program_.functions[user].blocks[0].code;
      start.insert(start.begin(), {Op::call, ir::none, filler, 0, {}, position});
    }
  }

  ir::Program& program_;
  ir::Tables tables_;
  KernelSymbols symbols_;
  StaticData data_;
  Unit unit_;
  std::vector<ir::FunctionId> users_of_data_;
  std::size_t instructions_ = 0;
};

}  // namespace

std::optional<std::string> lift_embedded_c(abi::Bundle& bundle, const Settings& settings) {
  ir::Program program = bundle.program;
  try {
    const Bitcode bitcode = compile(program, settings);
    Lifter(program, bitcode, settings).run(most_turns_by_piece(bundle));
  } catch (const Refusal& refusal) {
    const std::uint32_t first = *module::subjects_of(bundle.program, Op::embedded).begin();
    const ir::PositionId position =
        refusal.position != ir::none ? refusal.position : program.embedded[first].position;
    return fmt::format("the embedded C at {} (which {})", module::place_of(program.positions[position]),
                       refusal.what());
  }
  bundle.program = std::move(program);
  return std::nullopt;
}

void narrow_effects(abi::Bundle& bundle, const Settings& settings) {
  ir::Program& program = bundle.program;
  const ir::CallGraph calls(program);
  const bool matters = std::ranges::any_of(bundle.sites, [&](const abi::Site& site) {
    return (std::holds_alternative<abi::TimerEvent>(site.event) ||
            std::holds_alternative<abi::UserCodeEvent>(site.event)) &&
           !pieces_of(program, calls, bundle.handlers[site.handler]).empty();
  });
  if (!matters) return;
  try {
    const Bitcode bitcode = compile(program, settings);
    for (const std::uint32_t piece : module::subjects_of(program, Op::embedded))
      find_effects(bitcode.function(entry_name(piece)), processor_for(settings.kernel.arch()),
                   program.embedded[piece]);
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the pieces are then taken to do everything
  }
}

}  // namespace spile::lifting
