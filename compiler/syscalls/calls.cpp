#include "compiler/syscalls/calls.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "compiler/syscalls/constants.hpp"
#include "compiler/syscalls/numbers.hpp"
#include "compiler/syscalls/text.hpp"

namespace spile::syscalls {
namespace {

using Holds = Variable::Holds;
using Scalar = Kind::Scalar;

constexpr std::string_view table =
#include "calls.inc"
    ;

constexpr Kind plain_kinds[] = {
    {"int", Scalar::signed_int},      {"uint", Scalar::unsigned_int},    {"hex", Scalar::unsigned_int},
    {"oct", Scalar::unsigned_int},    {"short", Scalar::signed_int},     {"long", Scalar::signed_long},
    {"ulong", Scalar::unsigned_long}, {"lhex", Scalar::unsigned_long},   {"ptr", Scalar::pointer},
    {"size", Scalar::unsigned_long},  {"hidden", Scalar::unsigned_long}, {"addr", Scalar::unsigned_long},
    {"str", Scalar::string, true},
};

Kind parse_kind(const Arch& arch, std::string_view text) {
  if (text.empty()) return plain_kinds[0];
  if (text.starts_with('*')) return {text.substr(1), Scalar::pointer, true};
  if (text.starts_with('#')) return {text.substr(1), Scalar::signed_int, true};
  if (text.starts_with('%')) return {text.substr(1), Scalar::unsigned_long, true};
  for (const Kind& kind : plain_kinds)
    if (kind.name == text) return kind;
  const std::optional<ConstantSet> set = find_constant_set(arch, text);
  if (!set) throw std::logic_error("calls.txt has the unknown kind " + std::string(text));
  return {text, set->style == ConstantSet::Style::flags ? Scalar::unsigned_int : Scalar::signed_int, true,
          set->id};
}

void add_usual_variables(Parameter& parameter, const std::string& stem) {
  const Kind& kind = parameter.kind;
  std::vector<Variable>& variables = parameter.variables;
  if (kind.type == Scalar::string) {
    variables = {{stem, Holds::text}, {stem + "_unquoted", Holds::unquoted_text}, {stem + "_uaddr"}};
    return;
  }
  variables = {{kind.type == Scalar::pointer ? stem + "_uaddr" : stem}};
  if (kind.is_decoded) variables.push_back({stem + "_str", Holds::text});
}

Variable parse_variable(std::string_view name) {
  if (name.starts_with('"')) return {std::string(name.substr(1)), Holds::text};
  if (name.starts_with('.')) return {std::string(name.substr(1)), Holds::part};
  if (name.ends_with("_unquoted")) return {std::string(name), Holds::unquoted_text};
  return {std::string(name), name.ends_with("_str") ? Holds::text : Holds::number};
}

// KERNEL_NAME[=STEM][:KIND[@RELATED]][+VARIABLE]...
Parameter parse_parameter(const Arch& arch, std::string_view text) {
  const auto [head, others] = cut(text, '+');
  const auto [names, described] = cut(head, ':');
  const auto [kernel_name, stem] = cut(names, '=');
  const auto [kind, related] = cut(described, '@');
  Parameter parameter{kernel_name, parse_kind(arch, kind)};
  if (!related.empty()) parameter.related = to_number(related) - 1;
  if (stem != "-") add_usual_variables(parameter, std::string(stem.empty() ? kernel_name : stem));
  for (const std::string_view name : split(others, "+")) parameter.variables.push_back(parse_variable(name));
  return parameter;
}

// "-", "2", "2+" or "2.0"
Source parse_source(std::string_view text) {
  if (text == "-") return {};
  Source source{Source::Form::registers, static_cast<std::uint8_t>(text[0] - '1')};
  if (text.ends_with('+')) source.form = Source::Form::pair;
  if (text.size() == 3) source = {Source::Form::memory, source.position, std::uint8_t(text[2] - '0')};
  return source;
}

std::vector<Source> parse_sources(const Variant& variant, std::string_view text) {
  std::vector<Source> sources;
  for (const std::string_view source : split(text, ",)")) sources.push_back(parse_source(source));
  while (sources.size() < variant.call->parameters.size()) {
    const auto n = static_cast<std::uint8_t>(sources.size());
    if (!text.empty()) {
      sources.emplace_back();
    } else {
      sources.push_back(variant.kernel_name == "socketcall" ? Source{Source::Form::memory, 1, n}
                                                            : Source{Source::Form::registers, n});
    }
  }
  return sources;
}

// NAME[/BITS][:SUBCALL][(SOURCE,...)]
void add_variants(const Arch& arch, Call& call, std::string_view text) {
  const auto [head, sources] = cut(text, '(');
  const auto [qualified, subcall] = cut(head, ':');
  const auto [name, bits] = cut(qualified, '/');
  Variant variant{&call, name == "." ? call.name : name};
  variant.subcall = static_cast<std::int32_t>(to_number(subcall));
  for (const bool is_32_bit : {false, true}) {
    const auto found = numbers(arch, is_32_bit).find(variant.kernel_name);
    if (found == numbers(arch, is_32_bit).end() || bits == (is_32_bit ? "64" : "32")) continue;
    variant.number = found->second.number;
    variant.is_32_bit = is_32_bit;
    variant.sources = parse_sources(variant, found->second.sources.empty() ? sources : found->second.sources);
    call.variants.push_back(variant);
  }
}

void parse_row(const Arch& arch, std::string_view row, Call& call) {
  const auto [signature, variants] = cut(row, '|');
  const std::vector<std::string_view> words = split(signature);
  std::tie(call.alias, call.name) = cut(words[0], '/');
  if (call.name.empty()) call.name = call.alias;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (!word->starts_with("->")) call.parameters.push_back(parse_parameter(arch, *word));
    if (word->starts_with("->.")) call.returned.push_back(cut(*word, '.').second);
    if (*word == "->hex") call.result_format = 2;
    if (*word == "->oct") call.result_format = 3;
    if (*word == "->never") call.returns = false;
    if (*word == "->task") call.makes_task = true;
  }
  for (const std::string_view variant : split(variants.empty() ? "." : variants))
    add_variants(arch, call, variant);
  if (!call.variants.empty()) return;
  Variant& absent = call.variants.emplace_back(Variant{&call, call.name, Arch::no_such_call});
  absent.sources = parse_sources(absent, "-");
}

}  // namespace

std::vector<const Call*> calls_mentioning(const Arch& arch, std::string_view text) {
  static const std::vector<std::string_view> rows = rows_of(table);
  static std::map<std::pair<const Arch*, std::size_t>, Call> parsed;
  std::vector<const Call*> found;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (rows[index].find(text) == std::string_view::npos) continue;
    const auto [entry, added] = parsed.try_emplace({&arch, index});
    if (added) parse_row(arch, rows[index], entry->second);
    found.push_back(&entry->second);
  }
  return found;
}

}  // namespace spile::syscalls
