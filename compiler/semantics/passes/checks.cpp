#include "compiler/semantics/passes/checks.hpp"

#include <fmt/core.h>

#include <map>

#include "compiler/semantics/effects/usage.hpp"
#include "compiler/semantics/program/intrinsics.hpp"
#include "compiler/semantics/sites/target_values.hpp"

namespace spile::semantics {
namespace {

constexpr std::uint64_t max_linear_buckets = 1024;
constexpr std::int64_t max_variance_shift = 62;

class AggregateDeclarations {
 public:
  AggregateDeclarations(Program& program, source::Diagnostics& diagnostics)
      : program_(program), diagnostics_(diagnostics) {}

  void add_histogram(const Expression& node) {
    ir::Histogram histogram{ir::Histogram::Kind::logarithmic};
    if (node.operands.size() > 1) {
      histogram = {ir::Histogram::Kind::linear, node.operands[1].number, node.operands[2].number,
                   node.operands[3].number};
      if (const std::string mistake = mistake_in(histogram); !mistake.empty()) {
        return diagnostics_.error("bad-histogram", node.location, mistake);
      }
    }
    ir::Global& shape = shape_of(node);
    const auto [first, added] = histograms_.try_emplace(&shape, node.location);
    if (added) shape.histogram = histogram;
    if (shape.histogram == histogram) return;
    diagnostics_.error("conflicting-histograms", node.location,
                       fmt::format("'{}' can have only one kind of histogram", shape.name),
                       {{first->second, "it has another here"}});
  }

  // SystemTap's shift buys precision. The variance is exact here, so the shift has no effect.
  void check_variance(const Expression& node) {
    if (node.number >= 0 && node.number <= max_variance_shift) return;
    diagnostics_.error("bad-variance-shift", node.location,
                       fmt::format("the bit shift must be from 0 to {}", max_variance_shift));
  }

  void add_percentiles(const Expression& node) {
    program_.globals[index_of(*variable_under(node.operands[0]))].keeps_percentiles = true;
    if (shape_of(node).wraps)
      diagnostics_.error(
          "percentile-of-wrapping-array", node.location,
          fmt::format("@percentile cannot read '{}', which is declared with %", shape_of(node).name));
  }

 private:
  static std::string mistake_in(const ir::Histogram& histogram) {
    if (histogram.step <= 0) return "the interval of a histogram must be positive";
    std::int64_t range = 0;
    if (histogram.high < histogram.low) return "a histogram cannot end below its start";
    if (__builtin_sub_overflow(histogram.high, histogram.low, &range) ||
        static_cast<std::uint64_t>(range / histogram.step) >= max_linear_buckets) {
      return fmt::format("a histogram can have at most {} buckets", max_linear_buckets);
    }
    return {};
  }

  ir::Global& shape_of(const Expression& node) {
    return program_.globals[index_of(*variable_under(node.operands[0]))].shape;
  }

  Program& program_;
  source::Diagnostics& diagnostics_;
  std::map<const ir::Global*, Location> histograms_;
};

void for_each_write(const Statement& code, const Expression& array,
                    const std::function<void(Location)>& visit) {
  for_each_use(code, [&](const Use& use) {
    if (use.writes && use.variable.number == array.number) visit(use.variable.location);
  });
}

void check_iteration(const Program& program, const Statement& loop, source::Diagnostics& diagnostics) {
  const Expression& array = *variable_under(loop.header->array);
  const auto report = [&](Location location, std::vector<source::Note> notes) {
    notes.push_back({loop.location, "the loop is here"});
    diagnostics.error("modified-in-foreach", location,
                      fmt::format("'{}' is modified during 'foreach' iteration", array.text),
                      std::move(notes));
  };
  const Statement& body = loop.children[0];
  for_each_write(body, array, [&](Location location) { report(location, {}); });

  const std::vector<bool> is_called = reachable(program, callees(body));
  for (ProcedureId id = 0; id < is_called.size(); ++id) {
    if (!is_called[id]) continue;
    const Procedure& function = program.procedures[id];
    for_each_write(function.body, array, [&](Location location) {
      report(location, {{{}, fmt::format("the loop reaches the function '{}'", function.name)}});
    });
  }
}

}  // namespace

void declare_aggregates(Program& program, source::Diagnostics& diagnostics) {
  AggregateDeclarations declarations(program, diagnostics);
  for (const Procedure& procedure : program.procedures) {
    if (!procedure.is_live) continue;
    syntax::walk(procedure.body, [&](const Expression& node) {
      if (node.kind == ExpressionKind::histogram) declarations.add_histogram(node);
      if (node.extractor == syntax::Extractor::variance) declarations.check_variance(node);
      if (node.extractor == syntax::Extractor::percentile) declarations.add_percentiles(node);
    });
  }
}

void check_iterations(const Program& program, source::Diagnostics& diagnostics) {
  for (const Procedure& procedure : program.procedures) {
    if (!procedure.is_live) continue;
    syntax::walk(procedure.body, [&](const Statement& statement) {
      if (statement.header && statement.header->array.kind == ExpressionKind::variable) {
        check_iteration(program, statement, diagnostics);
      }
    });
  }
}

}  // namespace spile::semantics
