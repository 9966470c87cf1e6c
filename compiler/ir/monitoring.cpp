// Each global gets a timer of its own that reads it, so the usual passes decide how that is done safely. A
// global to which handlers only add still needs no lock.
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

constexpr std::int64_t most_rows = 5000;

void send(Builder& builder, Datum what, std::vector<Operand> values) {
  values.insert(values.begin(), Operand::integer(static_cast<std::int64_t>(what)));
  Format format;
  for (const Operand each : values)
    format.push_back({.conversion = builder.type_of(each) == Type::string ? 's' : 'd'});
  builder.effect(Op::print, std::move(values), builder.tables().format(format),
                 static_cast<std::int64_t>(Stream::data));
}

void send_row(Builder& builder, GlobalId id, const std::vector<Operand>& cursor) {
  const Global& global = builder.tables().program().globals[id];
  std::vector<Operand> values;
  values.reserve(global.keys.size());
  for (std::size_t key = 0; key < global.keys.size(); ++key)
    values.push_back(builder.value(Op::key, global.keys[key], cursor, id, key));
  if (global.type != Type::stats) {
    values.push_back(builder.value(Op::get, global.type, cursor, id));
  } else {
    for (const Statistic which :
         {Statistic::count, Statistic::sum, Statistic::min, Statistic::average, Statistic::max})
      values.push_back(builder.value(Op::extract, Type::integer, cursor, id, static_cast<int>(which)));
  }
  send(builder, Datum::row, std::move(values));
}

void send_elements(Builder& builder, GlobalId id) {
  const Operand cursor = builder.value(Op::first, Type::integer, {}, id);
  const Operand left = builder.value(Op::copy, Type::integer, {Operand::integer(most_rows)});
  const BlockId row = builder.add_block(), more = builder.add_block(), done = builder.add_block();
  builder.branch(cursor, row, done);
  builder.move_to(row);
  send_row(builder, id, {cursor});
  builder.assign(cursor.value, builder.value(Op::next, Type::integer, {cursor}, id));
  builder.assign(left.value, builder.binary(Op::subtract, left, Operand::integer(1)));
  builder.branch(left, more, done);
  builder.move_to(more);
  builder.branch(cursor, row, done);
  builder.move_to(done);
}

}  // namespace

void add_monitoring(abi::Bundle& bundle, std::vector<GlobalId> globals, std::chrono::nanoseconds interval) {
  globals.push_back(measure_handlers(bundle));
  Program& program = bundle.program;
  Tables tables(program);
  for (const GlobalId id : globals) {
    const Global& global = program.globals[id];
    Function function{.name = "monitor " + global.name};
    Builder builder(tables, function);
    send(builder, Datum::table, {tables.string(global.name), Operand::integer(std::ssize(global.keys))});
    global.is_array() ? send_elements(builder, id) : send_row(builder, id, {});
    builder.leave();
    const auto handler = static_cast<std::uint32_t>(bundle.handlers.size());
    bundle.sites.push_back({handler, abi::TimerEvent{interval.count()}, "--monitor", "--monitor"});
    bundle.handlers.push_back(
        {.body = static_cast<FunctionId>(program.functions.size()), .interruptible = true});
    program.functions.push_back(std::move(function));
  }
}

}  // namespace spile::ir
