// The variables that are visible at a place in a Binary.
#include <dwarf.h>

#include <algorithm>
#include <climits>

#include "compiler/debuginfo/model/convention.hpp"
#include "compiler/debuginfo/model/names.hpp"
#include "compiler/debuginfo/parts.hpp"
#include "platform/arch/machine_code.hpp"
#include "platform/base/text.hpp"

namespace spile::debuginfo {
namespace {

using dwarf::Die;
using dwarf::Moment;

bool is_variable(const Die& die) {
  return die.tag() == DW_TAG_variable || die.tag() == DW_TAG_formal_parameter;
}

// A scope's variables in the order of the source. A copy of a function lists them in any order, and leaves
// out those that it lost.
std::vector<Die> variables_of(const Die& scope) {
  std::vector<Die> own;
  for (const Die& child : scope.children()) {
    if (is_variable(child)) own.push_back(child);
    if (child.tag() != DW_TAG_GNU_formal_parameter_pack) continue;
    for (const Die& packed : child.children()) own.push_back(packed);
  }
  const Die origin = scope.origin();
  if (origin == scope) return own;
  std::vector<Die> ordered;
  for (const Die& declared : variables_of(origin)) {
    const auto copy =
        std::find_if(own.begin(), own.end(), [&](const Die& die) { return die.origin() == declared; });
    ordered.push_back(copy != own.end() ? *copy : declared);
    if (copy != own.end()) own.erase(copy);
  }
  ordered.insert(ordered.end(), own.begin(), own.end());
  return ordered;
}

// The innermost first. A block without code of its own is visible wherever its parent is.
void add_blocks(const Die& scope, Address pc, std::vector<Die>& blocks) {
  for (const Die& child : scope.children()) {
    const int tag = child.tag();
    if (tag != DW_TAG_lexical_block && tag != DW_TAG_try_block && tag != DW_TAG_catch_block) continue;
    if (child.holds(pc) || !child.entry()) add_blocks(child, pc, blocks);
  }
  blocks.push_back(scope);
}

ValuePlace location_of(const Symbol& symbol) {
  if (symbol.kind != Symbol::Kind::thread_local_object)
    return ValuePlace::in_memory(Formula::address(symbol.address));
  Formula address = Formula::constant(static_cast<std::int64_t>(symbol.address));
  address.terms.push_back({Term::Kind::thread_local_at});
  return ValuePlace::in_memory(address);
}

Variable read_variable(Binary& binary, const Die& die, const Moment& moment) {
  DebugParts& debug = *binary.parts().debug();
  Variable variable{std::string(die.name()), &debug.types.of(die), debug.locations.of(die, moment),
                    die.tag() == DW_TAG_formal_parameter};
  if (variable.location.is_available() || !die.flag(DW_AT_external)) return variable;
  const std::string_view linkage_name = die.string(DW_AT_linkage_name);
  variable.location = ValuePlace::missing("it is defined in another binary");
  for (const Symbol& symbol : binary.find_symbols(linkage_name.empty() ? die.name() : linkage_name)) {
    if (symbol.is_global || !variable.location.is_available()) variable.location = location_of(symbol);
  }
  return variable;
}

bool is_in_memory(const ValuePlace& location) {
  return std::ranges::count(location.pieces, Piece::Kind::memory, &Piece::kind) != 0;
}

bool is_in_own_frame(const ValuePlace& location, const Arch& arch) {
  return std::any_of(location.pieces.begin(), location.pieces.end(), [&](const Piece& piece) {
    const std::vector<Term>& terms = piece.expression.terms;
    if (piece.kind != Piece::Kind::memory || terms.empty() || terms[0].kind != Term::Kind::in_register)
      return false;
    std::int64_t offset = 0;
    for (const Term& term : terms) offset += term.kind == Term::Kind::constant ? term.value : 0;
    const auto base = static_cast<ir::Register>(terms[0].value);
    return std::ranges::count(arch.programs.frame_bases, base) != 0 ||
           (base == ir::Register::sp && offset < (arch.programs.link ? 0 : 1));
  });
}

// Whether a value of this type may travel by rules that CType does not know of: those for vectors, for extra
// alignment, and for a `long double` in a structure.
bool has_special_passing(const Die& type, bool is_member = false, int depth = 0) {
  constexpr int deepest = 16;  // A damaged file may nest without end.
  if (!type || depth > deepest || type.tag() == DW_TAG_pointer_type || type.tag() == DW_TAG_reference_type ||
      type.tag() == DW_TAG_rvalue_reference_type)
    return false;
  if (type.flag(DW_AT_GNU_vector) || type.number(DW_AT_alignment).value_or(0) > 16 ||
      (is_member && type.name() == "long double"))
    return true;
  return has_special_passing(type.reference(DW_AT_type), is_member, depth + 1) ||
         std::ranges::any_of(type.children(), [&](const Die& child) {
           return child.tag() == DW_TAG_member && !child.has_own(DW_AT_declaration) &&
                  has_special_passing(child, true, depth + 1);
         });
}

// A function that is declared ms_abi stores its first parameter in its caller's frame. GCC gives no other
// sign.
bool uses_callers_frame(const Die& parameter, const Variable& first, const Arch& arch) {
  const CType& type = first.type->stripped();
  return !dwarf::Locations::is_tracked(parameter) &&
         (type.is_pointer() || type.kind == CType::Kind::integer) && first.location.is_available() &&
         first.location.pieces[0].kind == Piece::Kind::memory && !is_in_own_frame(first.location, arch);
}

// The preamble changes no register, yet GCC starts the variables' ranges after it.
ValuePlace place_after_preamble(Binary& binary, const Die& variable, Moment entry) {
  entry.pc += machine_code(binary.arch()).preamble_size(binary.bytes_at(entry.pc));
  return binary.parts().debug()->locations.of(variable, entry);
}

// Where DWARF does not track a parameter, it names the place that the prologue will store it in. Until then
// it is where the caller put it.
void correct_parameters(Binary& binary, const Function& function, const std::vector<Die>& parameters,
                        const Moment& moment, std::span<Variable*> variables) {
  DebugParts& debug = *binary.parts().debug();
  const Die& die = moment.frame;
  std::vector<const CType*> types;
  for (const Variable* variable : variables) types.push_back(variable->type);
  const bool is_optimized = std::any_of(parameters.begin(), parameters.end(), dwarf::Locations::is_tracked);
  const auto is_special = [](const Die& each) { return has_special_passing(each.reference(DW_AT_type)); };
  // With a link register, a place above the stack pointer may be one that the prologue has yet to make room
  // for.
  const bool has_link = binary.arch().programs.link.has_value();
  const bool is_foreign = binary.is_64_bit() && !has_link && !parameters.empty() &&
                          uses_callers_frame(parameters[0], *variables[0], binary.arch());
  const bool follows_convention =
      !function.is_clone && !is_foreign && !is_special(die) && std::ranges::none_of(parameters, is_special) &&
      is_c_family(die.unit()) &&
      die.number(DW_AT_calling_convention).value_or(DW_CC_normal) == DW_CC_normal &&
      (binary.is_64_bit() || function.is_external || !is_optimized);
  // Only GCC renames every function whose parameters it changes.
  const bool keeps_parameters = function.is_external || die.unit().string(DW_AT_producer).starts_with("GNU");
  std::optional<std::vector<ValuePlace>> passed;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    ValuePlace& location = variables[i]->location;
    const bool is_tracked = dwarf::Locations::is_tracked(parameters[i]);
    if (is_tracked && !location.is_available())
      location = place_after_preamble(binary, parameters[i], moment);
    const bool is_unset = (!is_tracked && (is_foreign || (has_link && is_in_memory(location)))) ||
                          is_in_own_frame(location, binary.arch());
    const bool is_whole = std::none_of(location.pieces.begin(), location.pieces.end(),
                                       [](const Piece& piece) { return piece.kind == Piece::Kind::missing; });
    if (is_tracked && is_whole && !is_unset) continue;
    if (follows_convention && (keeps_parameters || is_unset)) {
      if (!passed)
        passed = convention_of(binary.arch()).arguments(debug.types.of(die), types, binary.is_64_bit());
      location = (*passed)[i];
    } else if (is_unset) {
      location = ValuePlace::missing("the function has not stored it yet at its entry");
    }
  }
}

Scope::Contents read_contents(Binary& binary, const Function& function, Address pc,
                              std::optional<std::uint32_t> view) {
  DebugParts& debug = *binary.parts().debug();
  const Die die = debug.entry_of(function);
  const bool is_at_entry = pc == function.entry;
  // DWARF may know the function only from a few instructions later, which change no variable.
  if (is_at_entry && !function.is_inlined) pc = die.entry().value_or(pc);
  Moment moment{.pc = pc, .view = view, .frame = die};
  if (function.is_inlined) {
    const std::vector<Die> outer = debug.file.ancestors(die);
    const auto frame = std::find_if(outer.begin(), outer.end(),
                                    [](const Die& each) { return each.tag() == DW_TAG_subprogram; });
    moment.frame = frame != outer.end() ? *frame : Die();
  }
  Scope::Contents contents{.function_entry = moment.frame ? moment.frame.entry() : std::nullopt};
  moment.starts_frame = contents.function_entry == pc;
  moment.starts_copy = is_at_entry && !view;
  if (moment.starts_copy)
    moment.view = die.has_own(DW_AT_GNU_entry_view) ? die.number(DW_AT_GNU_entry_view) : 0;

  std::vector<Die> blocks = {die};
  if (!moment.starts_copy) add_blocks(die, pc, blocks = {});
  std::vector<Die> parameters;
  for (const Die& block : blocks) {
    for (const Die& variable : variables_of(block)) {
      Variable& read = contents.variables.emplace_back(read_variable(binary, variable, moment));
      if (read.is_parameter) {
        parameters.push_back(variable);
      } else if (moment.starts_frame && !read.location.is_available() &&
                 dwarf::Locations::is_tracked(variable)) {
        const ValuePlace later = place_after_preamble(binary, variable, moment);
        if (later.is_available() && !is_in_own_frame(later, binary.arch())) read.location = later;
      }
    }
  }
  if (moment.starts_frame && !function.is_inlined) {
    std::vector<Variable*> variables;
    for (Variable& variable : contents.variables) {
      if (variable.is_parameter) variables.push_back(&variable);
    }
    correct_parameters(binary, function, parameters, moment, variables);
  }
  std::erase_if(contents.variables, [](const Variable& variable) { return variable.name.empty(); });
  return contents;
}

std::string why_undescribed(Binary& binary) {
  if (!binary.has_dwarf()) return binary.missing_dwarf_advice();
  return "DWARF does not describe this function: it is assembly code, was built without -g, or its .dwo file "
         "is missing";
}

// A clone's arguments are not those of the prototype.
std::optional<Prototype> usable_prototype(Binary& binary, const Function& function) {
  return function.is_clone ? std::nullopt : binary.prototype(function.name);
}

Scope::Contents contents_from_btf(Binary& binary, const Function& function) {
  Scope::Contents contents{.advice = why_undescribed(binary)};
  const std::optional<Prototype> prototype = usable_prototype(binary, function);
  if (!prototype) return contents;
  std::vector<const CType*> types;
  for (const Prototype::Parameter& parameter : prototype->parameters) types.push_back(parameter.type);
  const std::vector<ValuePlace> locations =
      convention_of(binary.arch()).arguments(*prototype->result, types, binary.is_64_bit());
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (!prototype->parameters[i].name.empty())
      contents.variables.push_back({prototype->parameters[i].name, types[i], locations[i]});
  }
  return contents;
}

// Link-time optimization puts code and data in units of its own, and leaves only their declarations in the
// unit of their source file.
bool is_from_linker(const Die& unit) { return unit.name() == "<artificial>"; }

Die variable_in_source_unit(Binary& binary, std::string_view name, Address code) {
  DebugParts& debug = *binary.parts().debug();
  const std::optional<Function> function = binary.function_at(code);
  const Die unit = function && function->die != 0 ? debug.entry_of(*function).origin().unit() : Die();
  if (!unit || dwarf_cu_getdwarf(unit.raw()->cu) != debug.file.handle()) return {};
  const Die declared = debug.types.find_variable(name, dwarf_dieoffset(unit.raw()));
  if (!declared) return {};
  const dwarf::Index& index = debug.whole_index();
  for (const dwarf::Index::Global& global : index.globals()) {
    if (index.text(global.name) != declared.name()) continue;
    if (const Die placed = debug.file.entry_at(global.unit, global.die); placed.origin() == declared)
      return placed;
  }
  return declared;
}

std::string source_path(const Die& unit) {
  const std::string path(unit.name());
  return path.starts_with('/') ? path : std::string(unit.string(DW_AT_comp_dir)) + "/" + path;
}

// Go lists a function's results among its parameters, and since version 1.17 returns the first in a register.
std::optional<Variable> go_result(Binary& binary, const Function& function) {
  DebugParts& debug = *binary.parts().debug();
  for (const Die& each : variables_of(debug.entry_of(function))) {
    if (!each.flag(DW_AT_variable_parameter)) continue;
    const CType& type = debug.types.of(each);
    const bool is_word = type.stripped().kind == CType::Kind::integer || type.stripped().is_pointer();
    const bool uses_registers = contains(debug.entry_of(function).unit().string(DW_AT_producer), "regabi") &&
                                !function.symbol.ends_with(".abi0");
    return Variable{
        "return", &type,
        is_word && uses_registers
            ? ValuePlace::of_value(Formula::in_register(ir::Register::result))
            : ValuePlace::missing(
                  "in Go, only an integer or a pointer that is returned in a register can be read"),
        false};
  }
  return {};
}

Scope::Origin origin_in(Binary& binary, const Function& function) {
  Scope::Origin origin{.binary = &binary, .space = binary.space()};
  if (function.die != 0) origin.unit_address = function.entry;
  return origin;
}

}  // namespace

const Scope::Contents& Scope::contents() const {
  if (!contents_) contents_ = read_();
  return *contents_;
}

std::optional<Variable> Scope::find(std::string_view name) const {
  if (name == "return") return contents().result;
  for (const Variable& variable : contents().variables) {
    if (variable.name == name) return variable;
  }
  if (const ScopePtr outer = contents().surroundings ? contents().surroundings() : nullptr)
    return outer->find(name);
  if (origin_.binary == nullptr || !origin_.unit_address) return {};
  return origin_.binary->find_unit_global(name, *origin_.unit_address);
}

ScopePtr Binary::scope_at_entry(const Function& function) { return scope_at(function, function.entry); }

ScopePtr Binary::scope_at(const Function& function, Address address, std::optional<std::uint32_t> view) {
  Scope::Origin origin = origin_in(*this, function);
  if (kind() == Kind::user) origin.pc = address;
  return std::make_shared<Scope>(origin, [this, function, address, view] {
    if (function.die != 0) return read_contents(*this, function, address, view);
    if (address == function.entry) return contents_from_btf(*this, function);
    return Scope::Contents{.advice = why_undescribed(*this)};
  });
}

ScopePtr Binary::scope_at_return(const Function& function) {
  Scope::Origin origin = origin_in(*this, function);
  origin.is_return = true;
  return std::make_shared<Scope>(origin, [this, function] {
    Scope::Contents contents;
    if (function.die != 0 && kind() == Kind::user && is_go())
      return Scope::Contents{.result = go_result(*this, function)};
    const CType* type = nullptr;
    if (function.die != 0) {
      type = &parts_->debug()->types.of(parts_->debug()->entry_of(function));
    } else if (const std::optional<Prototype> prototype = this->prototype(function.name)) {
      type = prototype->result;
    } else {
      contents.advice = why_undescribed(*this);
    }
    if (type != nullptr && type->stripped().kind != CType::Kind::nothing) {
      contents.result = Variable{"return", type, convention_of(arch()).result(*type, is_64_bit()), false};
    }
    return contents;
  });
}

ScopePtr Binary::scope_of_arguments(const Prototype& prototype) {
  Scope::Contents contents;
  for (const Prototype::Parameter& parameter : prototype.parameters) {
    contents.variables.push_back(
        {parameter.name, parameter.type, ValuePlace::of_value(Formula::argument(contents.variables.size()))});
  }
  return std::make_shared<Scope>(Scope::Origin{.binary = this, .space = space()}, std::move(contents));
}

std::optional<Variable> Binary::find_unit_global(std::string_view name, Address code) {
  const std::optional<std::uint32_t> unit = parts_->unit_at(code);
  if (!unit) return {};
  Die die;
  if (is_from_linker(parts_->debug()->file.unit_entry(*unit)))
    die = variable_in_source_unit(*this, name, code);
  if (!die) die = parts_->debug()->types.find_variable(name, unit);
  if (!die) return {};
  return read_variable(*this, die, {});
}

std::optional<Variable> Binary::find_untyped_global(std::string_view name) {
  const std::vector<Symbol> symbols = find_symbols(name);
  const auto is_elsewhere = [&](const Symbol& other) { return other.address != symbols[0].address; };
  if (symbols.empty() || std::any_of(symbols.begin(), symbols.end(), is_elsewhere)) return {};
  return Variable{std::string(name), &void_type(), location_of(symbols[0]), false};
}

std::optional<Variable> Binary::find_global(std::string_view name, const std::string& file,
                                            std::optional<Address> near) {
  if (near && file.empty()) {
    if (std::optional<Variable> variable = find_unit_global(name, *near)) return variable;
  }
  // BTF places the kernel's per-CPU variables, which spares both a symbol table and the whole index.
  if (kind() == Kind::kernel && file.empty() && has_btf()) {
    if (const std::optional<Address> offset = parts_->btf()->per_cpu_offset(name)) {
      return Variable{std::string(name), parts_->btf()->variable_type(name),
                      ValuePlace::in_memory(Formula::address(*offset)), false};
    }
  }
  if (!has_dwarf()) {
    const CType* type = has_btf() ? parts_->btf()->variable_type(name) : nullptr;
    const std::vector<Symbol> symbols = find_symbols(name);
    if (type == nullptr || symbols.size() != 1) return {};
    return Variable{std::string(name), type, location_of(symbols[0]), false};
  }
  DebugParts& debug = *parts_->debug();
  const std::string_view last = split_last_scope(name).second;
  // Prefer the shortest path that matches, or with no file an external variable.
  Die best;
  std::size_t best_rank = SIZE_MAX;
  const dwarf::Index& index = debug.whole_index();
  for (const dwarf::Index::Global& global : index.globals()) {
    if (index.text(global.name) != last) continue;
    const Die die = debug.file.entry_at(global.unit, global.die);
    const std::string path = source_path(is_from_linker(die.unit()) ? die.origin().unit() : die.unit());
    const std::string qualified = debug.types.qualified_name(die);
    if ((!file.empty() && !matches_path(file, path)) || !match_scopes(name, qualified)) continue;
    const bool is_exact = qualified == name;
    const std::size_t rank =
        (file.empty() ? (die.flag(DW_AT_external) ? 0 : 1) : path.size()) + (is_exact ? 0 : PATH_MAX);
    if (rank < best_rank) std::tie(best, best_rank) = std::pair(die, rank);
  }
  // What assembly code or the linker defines, such as jiffies, DWARF only declares.
  if (!best && !find_symbols(name).empty()) {
    if (file.empty()) best = debug.types.find_variable(name, {});
    for (const std::uint32_t unit : debug.file.units()) {
      if (!best && !file.empty() && matches_path(file, source_path(debug.file.unit_entry(unit))))
        best = debug.types.find_variable(name, unit);
    }
  }
  if (!best) return {};
  return read_variable(*this, best, {});
}

}  // namespace spile::debuginfo
