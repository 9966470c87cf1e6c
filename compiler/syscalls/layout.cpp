#include "compiler/syscalls/layout.hpp"

#include <map>

namespace spile::syscalls {
namespace {

using Form = Source::Form;
using Scalar = Kind::Scalar;

std::int64_t encoded_source(const Variant& variant, std::size_t parameter) {
  const Source& source = variant.sources[parameter];
  if (source.form == Form::absent) return 0;
  const Scalar type = variant.call->parameters[parameter].kind.type;
  const int form = source.form == Form::memory ? 2 + source.word : int{source.form == Form::pair};
  const bool is_narrow = type == Scalar::signed_int || type == Scalar::unsigned_int ||
                         (variant.is_32_bit && source.form != Form::pair);
  const bool is_signed = type == Scalar::signed_int || type == Scalar::signed_long;
  return (source.position + 1) | form << 3 | int{is_narrow} << 6 | int{is_signed} << 7;
}

// Calls that came after the 64-bit time_t, from this number on, take it from all programs.
constexpr std::int32_t first_time64_call = 403;

constexpr std::size_t site_number_count = 10;

}  // namespace

std::int64_t kind_id(const Kind& kind) {
  if (kind.constant_set != 0) return kind.constant_set;
  static std::map<std::string_view, std::int64_t> ids;
  return ids.try_emplace(kind.name, first_function_kind + std::ssize(ids)).first->second;
}

std::vector<std::int64_t> site_numbers(const Variant& variant, bool on_return) {
  const Call& call = *variant.call;
  std::vector<std::int64_t> numbers{variant.is_32_bit, on_return && call.makes_task ? -1 : variant.subcall,
                                    variant.is_32_bit && variant.number < first_time64_call ? 4 : 8,
                                    call.result_format};
  for (std::size_t n = 0; n < call.parameters.size(); ++n) {
    const Parameter& parameter = call.parameters[n];
    const std::int64_t related = parameter.related ? encoded_source(variant, *parameter.related) : 0;
    numbers.push_back(kind_id(parameter.kind) << 16 | related << 8 | encoded_source(variant, n));
  }
  // Later passes append numbers of their own, which must not be taken for parameters.
  numbers.resize(site_number_count);
  return numbers;
}

}  // namespace spile::syscalls
