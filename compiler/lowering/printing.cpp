// The print family. Every argument is evaluated before anything is printed.
#include "compiler/lowering/procedure.hpp"
#include "compiler/semantics/program/format.hpp"
#include "platform/base/text.hpp"

namespace spile::lowering {

using ir::FormatPiece;
using ir::Op;
using ir::Type;
using semantics::Hook;
using syntax::ExpressionKind;

namespace {

std::string_view up_to_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

// A stretch of a format with its arguments, then perhaps one %m or %M.
struct Segment {
  ir::Format format;
  std::vector<Operand> arguments;
  std::optional<FormatPiece> memory;
  std::vector<Operand> extent;  // of the memory: its address, width and precision
};

std::vector<Segment> split_at_memory(const ir::Format& format, const std::vector<Operand>& arguments) {
  std::vector<Segment> segments(1);
  auto next = arguments.begin();
  for (const FormatPiece& piece : format) {
    Segment& segment = segments.back();
    if (!semantics::reads_memory(piece)) {
      segment.format.push_back(piece);
      for (auto count = semantics::argument_types({piece}).size(); count > 0; --count) {
        segment.arguments.push_back(*next++);
      }
      continue;
    }
    if (!piece.text.empty()) segment.format.push_back({piece.text});
    const auto size = [&](std::int32_t given) {
      return given == FormatPiece::from_argument ? *next++ : Operand::integer(given);
    };
    const Operand width = size(piece.width);
    const Operand precision = size(piece.precision);
    segment.memory = piece;
    segment.extent = {*next++, width, precision};
    segments.emplace_back();
  }
  return segments;
}

}  // namespace

void ProcedureLowering::describe_origin() {
  if (!unit_.inputs().options.describes_output) return;
  const Operand name =
      builder_.value(Op::site_string, Type::string, {}, 0, std::int64_t(ir::SiteString::name));
  const Operand time =
      builder_.value(Op::context, Type::integer, {}, 0, std::int64_t(ir::Context::wall_clock_ns));
  builder_.effect(Op::print, {name, time}, unit_.tables().format({{.conversion = 's'}, {.conversion = 'd'}}),
                  std::int64_t(ir::Stream::origin));
}

void ProcedureLowering::describe(ir::Datum what, Operands values) {
  if (!unit_.inputs().options.describes_output) return;
  values.insert(values.begin(), Operand::integer(std::int64_t(what)));
  ir::Format format;
  for (const Operand each : values)
    format.push_back({.conversion = builder_.type_of(each) == Type::string ? 's' : 'd'});
  builder_.effect(Op::print, std::move(values), unit_.tables().format(format),
                  std::int64_t(ir::Stream::data));
}

void ProcedureLowering::describe_histogram(const Aggregate& source) {
  if (!unit_.inputs().options.describes_output) return;
  const ir::Global shown = unit_.program().globals[source.global];
  const ir::Histogram& shape = shown.histogram;
  const Operand buckets = Operand::integer(shape.bucket_count());
  Operands heading = {unit_.string(shown.name), Operand::integer(shape.kind == ir::Histogram::Kind::linear),
                      Operand::integer(shape.low), Operand::integer(shape.step), buckets};
  heading.insert(heading.end(), source.keys.begin(), source.keys.end());
  describe(ir::Datum::histogram, std::move(heading));

  const Operand handle = histogram(source), index = copy(Operand::integer(0));
  const ir::BlockId body = builder_.add_block(), after = builder_.add_block();
  continue_at(body);
  const Operand count = builder_.binary(Op::bucket, handle, index);
  when(count, [&] { describe(ir::Datum::bucket, {index, count}); });
  builder_.assign(index.value, builder_.binary(Op::add, index, Operand::integer(1)));
  builder_.branch(builder_.binary(Op::less, index, buckets), body, after);
  builder_.move_to(after);
}

// Without `to_string`, this and the others give what print() does: 0.
Operand ProcedureLowering::output(const ir::Format& format, Operands arguments, bool to_string) {
  if (format.empty()) return zero(to_string ? Type::string : Type::integer);
  const std::uint32_t id = unit_.tables().format(format);
  if (to_string) return builder_.value(Op::format, Type::string, std::move(arguments), id);
  describe_origin();
  if (procedure_.displayed) {
    const ir::Global& shown = unit_.script().globals[*procedure_.displayed].shape;
    describe(ir::Datum::global, {unit_.string(shown.name), Operand::integer(std::ssize(shown.keys))});
  }
  builder_.effect(Op::print, std::move(arguments), id, static_cast<std::int64_t>(ir::Stream::output));
  return Operand::integer(0);
}

Operand ProcedureLowering::join(Operand left, Operand right) {
  if (builder_.type_of(left) != Type::string) return left;
  return builder_.value(Op::concatenate, Type::string, {left, right});
}

Operand ProcedureLowering::print(const Expression& node) {
  const syntax::PrintStyle style = *syntax::print_style(node.text);
  if (style.format) return print_formatted(node, style.to_string);
  const std::span<const Expression> items = std::span(node.operands).subspan(style.delimiter ? 1 : 0);
  // As in SystemTap, println adds nothing to a histogram.
  if (!items.empty() && items[0].kind == ExpressionKind::histogram)
    return print_histogram(items[0], style.to_string);

  const Operands operands = values(items);
  ir::Format format(1);
  Operands arguments;
  for (std::size_t n = 0; n < items.size(); ++n) {
    if (n > 0 && style.delimiter) format.back().text += up_to_nul(node.operands[0].text);
    if (items[n].kind == ExpressionKind::string) {
      format.back().text += up_to_nul(items[n].text);
      continue;
    }
    const char number = style.character ? 'c' : 'd';
    format.back().conversion = builder_.type_of(operands[n]) == Type::string ? 's' : number;
    format.emplace_back();
    arguments.push_back(operands[n]);
  }
  if (style.newline) format.back().text += '\n';
  if (format.back().text.empty()) format.pop_back();
  return output(format, std::move(arguments), style.to_string);
}

Operand ProcedureLowering::print_formatted(const Expression& node, bool to_string) {
  const ir::Format format = semantics::parse_format(node.operands[0].text).pieces;
  const std::vector<Segment> segments = split_at_memory(format, values(std::span(node.operands).subspan(1)));
  const auto hooks_for = [&](const Segment& segment) {
    return semantics::memory_hooks(segment.memory->alternate, to_string);
  };
  const auto& hooks = unit_.script().hooks;

  // All memory is checked first, so that a fault prints nothing.
  at(node.location);
  for (const Segment& segment : segments) {
    if (segment.memory) call(hooks.at(hooks_for(segment).check), segment.extent);
  }
  std::optional<Operand> result;
  const auto append = [&](Operand part) { result = result ? join(*result, part) : part; };
  for (const Segment& segment : segments) {
    append(output(segment.format, segment.arguments, to_string));
    if (!segment.memory) continue;
    Operands arguments = segment.extent;
    arguments.push_back(Operand::integer(segment.memory->conversion == 'M'));
    arguments.push_back(Operand::integer(segment.memory->left));
    append(call(hooks.at(hooks_for(segment).show), std::move(arguments)));
  }
  return *result;
}

Operand ProcedureLowering::print_histogram(const Expression& node, bool to_string) {
  const Aggregate source = aggregate(node.operands[0]);
  require_samples(source, node.location);
  const ir::Histogram shape = unit_.program().globals[source.global].histogram;
  Operands arguments = {histogram(source)};
  const std::int64_t is_linear = shape.kind == ir::Histogram::Kind::linear;
  for (const std::int64_t number : {is_linear, shape.low, shape.high, shape.step, shape.bucket_count()}) {
    arguments.push_back(Operand::integer(number));
  }
  if (to_string) return call(unit_.script().hooks.at(Hook::sprint_histogram), std::move(arguments));
  describe_histogram(source);
  const Operand result = call(unit_.script().hooks.at(Hook::print_histogram), std::move(arguments));
  describe(ir::Datum::end, {});
  return result;
}

}  // namespace spile::lowering
