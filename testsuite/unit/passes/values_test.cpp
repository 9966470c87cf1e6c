// The passes that work on values: bounds, reuse, simplifying and live ranges.
#include "compiler/layout/live_ranges.hpp"
#include "testsuite/unit/passes/compiled.hpp"

namespace spile {
namespace {

using Catch::Matchers::ContainsSubstring;
using ir::Op;

TEST_CASE("a string's bound is the longest that it can get") {
  const auto [code, length] = GENERATE(table<std::string, std::uint32_t>({
      {R"(s = __cpu() ? "abc" : "abcde")", 5},
      {"s = __task_name()", 15},
      {R"(s = __task_name() . "/" . __task_name())", 31},
      {R"(s = sprintf("[%-40s]", __task_name()))", 42},
      {"s = __substring(__task_name(), __cpu(), 4)", 4},
      {"s = __kernel_string(__task(), 100)", 100},
      {"s = __kernel_string(__task(), __cpu())", 511},
      {R"(s = sprintf("%*d", __cpu(), 1))", 511},
      {R"(s = t[1]; t[2] = twice("abc"))", 6},
      {R"(while (__cpu()) s .= "x")", 511},
  }));
  CAPTURE(code);
  const Compiled script("global t, u function twice(x) { return x . x } probe event { " + code +
                        "; u[1] = s } probe end { print(u[1]) }");
  CHECK(script.global("u").max_length == length);
}

TEST_CASE("each key has a bound of its own") {
  const Compiled script(
      R"(global a probe event { a[__task_name(), 1, "ab"]++ } probe end { print(a["", 0, ""]) })");
  CHECK(script.global("a").max_key_lengths == std::vector<std::uint32_t>{15, 0, 2});
}

TEST_CASE("a string that the command line can set may be of any length") {
  CHECK(Compiled(R"(global s = "a" probe event { print(s) })", {}, {.max_string_length = 100})
            .global("s")
            .max_length == 99);
}

TEST_CASE("an aggregate keeps the statistics that are read or sorted by") {
  const Compiled script(
      "global a probe event { a[1] <<< 1 } probe end { foreach (k in a @max-) print(@sum(a[k])) }");
  CHECK(script.global("a").keeps(ir::Statistic::max));
  CHECK(script.global("a").keeps(ir::Statistic::sum));
  CHECK_FALSE(script.global("a").keeps(ir::Statistic::min));
}

TEST_CASE("a key is looked up again only if the answer may have changed") {
  const auto [between, lookups] = GENERATE(table<std::string, int>({
      {"print(1)", 1},
      {"b[2] = 1; delete b", 1},
      {"a[2] = 1", 2},
      {"delete a", 2},
      {"k++", 2},
      {"if (__random()) delete a", 2},
      {"deep(k)", 2},
  }));
  CAPTURE(between);
  const Compiled script(
      "global a, b function deep(n) { delete a; if (n) deep(n - 1) } probe begin { a[0] = 1; b[0] = 1; "
      "foreach (n in b) print(n) }"
      "probe event { k = __cpu(); print(a[k]); " +
      between + "; print(a[k]) }");
  CHECK(script.count(Op::find) == lookups);
}

TEST_CASE("an element of a wrapping array may be evicted by any insertion") {
  const std::string probe =
      " probe event { a[1] = 1; a[2] = 2; a[1] = 3 } probe end { foreach (k in a) print(k) }";
  CHECK(Compiled("global a" + probe).count(Op::insert) == 2);
  CHECK(Compiled("global a%[1]" + probe).count(Op::insert) == 3);
}

TEST_CASE("only what is the same throughout a run is reused") {
  const auto reads_of = [](const std::string& call, Op op) {
    return Compiled("probe event { print(" + call + "); print(" + call + ") }").count(op);
  };
  CHECK(reads_of("tid()", Op::context) == 1);
  CHECK(reads_of("__kernel_load8(8)", Op::load) == 1);
  CHECK(reads_of("__random()", Op::context) == 2);
  CHECK(reads_of("__monotonic_ns()", Op::context) == 2);
}

TEST_CASE("constants are folded through calls, but a fault is kept") {
  const Compiled folded("function half(n) { return n / -2 } probe begin { print(half(7) << 1) }");
  REQUIRE(folded.body(0).blocks[0].code.size() == 1);
  CHECK(folded.body(0).blocks[0].code[0].arguments == std::vector{ir::Operand::integer(-6)});
  CHECK(Compiled("function by(n) { return 7 / n } probe begin { print(by(0)) }").count(Op::divide) == 1);
}

TEST_CASE("locals share memory only when their lives do not overlap") {
  const ir::Local text{.type = ir::Type::string, .max_length = 15};
  layout::SharedArea area(8);
  const std::uint32_t first = area.place(text, {.start = 1, .end = 4});
  CHECK(first == 8);
  CHECK(area.place(text, {.start = 4, .end = 9}) >= first + 16);
  CHECK(area.place({}, {.start = 5, .end = 9}) != first);
  CHECK(area.place(text, {.start = 6, .end = 9}) == first);
}

TEST_CASE("validation refuses operands of the wrong type") {
  abi::Bundle bundle = lower(R"(global a probe begin { a["key"] = __cpu() + 1; print(a["key"]) })");
  abi::validate_program(bundle.program, true);
  const Op op = GENERATE(Op::insert, Op::add, Op::set, Op::print);
  ir::for_each_instruction(bundle.program.functions[0], [&](ir::Instruction& each) {
    if (each.op == op)
      each.arguments[0] =
          op == Op::insert ? ir::Operand::integer(1) : ir::Operand{ir::Operand::Kind::string, 0};
  });
  CHECK_THROWS_WITH(abi::validate_program(bundle.program, true),
                    ContainsSubstring("a type of " + std::string(ir::operation(op).name)));
}

}  // namespace
}  // namespace spile
