#include "compiler/ir/alike.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/ir/flow.hpp"

namespace spile::ir {
namespace {

using Literals = std::vector<std::int64_t>;  // as indexes of Program::strings

template <typename Visit>
void for_each_literal(Function& function, Visit visit) {
  for (Block& block : function.blocks) {
    for_each_operand(block, [&](Operand& operand) {
      if (operand.kind == Operand::Kind::string) visit(operand);
    });
  }
}

// Functions whose code is the same once their literals have been taken out.
struct Family {
  Function shape;
  std::vector<std::size_t> members;
  std::vector<Literals> literals;  // for each place in the code, those of the members

  [[nodiscard]] bool has_shape_of(const Function& other) const {
    return shape.blocks == other.blocks &&
           std::ranges::equal(shape.locals, other.locals, {}, &Local::type, &Local::type);
  }

  void add(std::size_t member, const Function& function, const Literals& own) {
    members.push_back(member);
    literals.resize(own.size());
    for (std::size_t place = 0; place < own.size(); ++place) literals[place].push_back(own[place]);
    for (std::size_t local = 0; local < shape.locals.size(); ++local)
      shape.locals[local].max_length =
          std::max(shape.locals[local].max_length, function.locals[local].max_length);
  }
};

void make_room_for_parameters(Function& function, std::uint32_t count) {
  function.parameter_count = count;
  function.locals.insert(function.locals.begin(), count, {.type = Type::string});
  for (Block& block : function.blocks) {
    for_each_operand(block, [&](Operand& operand) { operand.value += operand.is_local() ? count : 0; });
    for (Instruction& each : block.code) each.result += each.result != none ? count : 0;
  }
}

// Places at which the members differ in the same way share a parameter.
void add_function(const Program& program, Family family, AlikeFunctions& merged) {
  std::map<Literals, LocalId> parameters;
  for (const Literals& place : family.literals) {
    const auto differs = [&](std::int64_t text) {
      return program.strings[text] != program.strings[place[0]];
    };
    if (std::ranges::any_of(place, differs)) parameters.try_emplace(place, parameters.size());
  }
  make_room_for_parameters(family.shape, parameters.size());
  auto place = family.literals.begin();
  for_each_literal(family.shape, [&](Operand& operand) {
    const auto parameter = parameters.find(*place);
    operand.value = place++->front();
    if (parameter != parameters.end()) operand = Operand::local(parameter->second);
  });
  for (std::size_t index = 0; index < family.members.size(); ++index) {
    AlikeFunctions::Call& call = merged.calls[family.members[index]];
    call = {merged.functions.size(), std::vector<Operand>(parameters.size())};
    for (const auto& [texts, parameter] : parameters) {
      call.arguments[parameter] = {Operand::Kind::string, texts[index]};
      std::uint32_t& bound = family.shape.locals[parameter].max_length;
      bound = std::max<std::uint32_t>(bound, program.strings[texts[index]].size());
    }
  }
  merged.functions.push_back(std::move(family.shape));
}

}  // namespace

AlikeFunctions merge_alike(const Program& program, const std::vector<Function>& originals) {
  std::vector<Family> families;
  for (std::size_t index = 0; index < originals.size(); ++index) {
    Function shape = originals[index];
    Literals own;
    for_each_literal(shape, [&](Operand& operand) { own.push_back(std::exchange(operand.value, 0)); });
    auto family =
        std::ranges::find_if(families, [&](const Family& each) { return each.has_shape_of(shape); });
    if (family == families.end()) family = families.insert(family, {shape});
    family->add(index, shape, own);
  }
  AlikeFunctions merged{.calls = std::vector<AlikeFunctions::Call>(originals.size())};
  for (Family& family : families) add_function(program, std::move(family), merged);
  return merged;
}

}  // namespace spile::ir
