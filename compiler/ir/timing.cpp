// For `stap -t`: each handler times itself into one array, which a last handler prints.
#include <fmt/core.h>

#include <set>

#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

Instruction read_clock(LocalId result) {
  return {Op::context, result, 0, static_cast<std::int64_t>(Context::monotonic_ns)};
}

void time_handler(Tables& tables, const abi::Handler& handler, GlobalId times) {
  Function& function = tables.program().functions[handler.body];
  const Position place = tables.program().positions[handler.position];
  Builder builder(tables, function);
  builder.position = handler.position;
  const LocalId began = builder.add_local(Type::integer);
  const BlockId ending = builder.add_block();
  for (BlockId id = 0; id < ending; ++id) {
    Terminator& end = function.blocks[id].end;
    if (end.kind == Terminator::Kind::leave) end = {Terminator::Kind::jump, {}, ending};
  }
  std::vector<Instruction>& start = function.blocks[0].code;
  start.insert(start.begin(), read_clock(began));

  builder.move_to(ending);
  const LocalId ended = builder.add_local(Type::integer);
  function.blocks[ending].code.push_back(read_clock(ended));
  const Operand spent = builder.binary(Op::subtract, Operand::local(ended), Operand::local(began));
  const Operand point =
      builder.value(Op::site_string, Type::string, {}, 0, static_cast<std::int64_t>(SiteString::point));
  const Operand source = tables.string(fmt::format("{}:{}:{}", place.file, place.line, place.column));
  builder.effect(Op::sample, {spent, builder.value(Op::insert, Type::integer, {point, source}, times)},
                 times);
  builder.leave();
}

Function make_report(Tables& tables, GlobalId times) {
  Function function{.name = "timing report"};
  Builder builder(tables, function);
  builder.effect(Op::print, {}, tables.format({{.text = "----- probe hit report: \n"}}));
  const Operand cursor = builder.value(Op::first, Type::integer, {}, times);
  const BlockId test = builder.add_block();
  const BlockId row = builder.add_block();
  const BlockId done = builder.add_block();
  builder.jump(test);
  builder.move_to(test);
  builder.branch(cursor, row, done);

  builder.move_to(row);
  std::vector<Operand> values;
  for (const int key : {0, 1}) values.push_back(builder.value(Op::key, Type::string, {cursor}, times, key));
  for (const Statistic which : {Statistic::count, Statistic::min, Statistic::average, Statistic::max})
    values.push_back(builder.value(Op::extract, Type::integer, {cursor}, times, static_cast<int>(which)));
  const Format line{{"", 's'},     {", (", 's'},  {"), hits: ", 'd'}, {", nsecs: ", 'd'},
                    {"min/", 'd'}, {"avg/", 'd'}, {"max\n"}};
  builder.effect(Op::print, values, tables.format(line));
  builder.assign(cursor.value, builder.value(Op::next, Type::integer, {cursor}, times));
  builder.jump(test);
  builder.move_to(done);
  builder.leave();
  return function;
}

}  // namespace

GlobalId measure_handlers(abi::Bundle& bundle) {
  Program& program = bundle.program;
  Tables tables(program);
  const GlobalId times = program.globals.size();
  program.globals.push_back({.name = "__timing", .type = Type::stats, .keys = {Type::string, Type::string}});
  std::set<FunctionId> timed;
  for (const abi::Handler& handler : bundle.handlers) {
    if (timed.insert(handler.body).second) time_handler(tables, handler, times);
  }
  return times;
}

void time_handlers(abi::Bundle& bundle) {
  const GlobalId times = measure_handlers(bundle);
  Program& program = bundle.program;
  Tables tables(program);
  const std::uint32_t reporter = bundle.handlers.size();
  bundle.handlers.push_back(
      {.body = static_cast<FunctionId>(program.functions.size()), .interruptible = true});
  program.functions.push_back(make_report(tables, times));
  using Kind = abi::LifecycleEvent::Kind;
  bundle.sites.push_back({reporter, abi::LifecycleEvent{Kind::end, INT64_MAX}, "end", "end"});
  bundle.sites.push_back({reporter, abi::LifecycleEvent{Kind::error, INT64_MAX}, "error", "error"});
}

}  // namespace spile::ir
