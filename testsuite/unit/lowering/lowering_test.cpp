// The shapes of IR that the back ends count on. What scripts mean is tested in testsuite/scripts.
#include <algorithm>

#include "testsuite/unit/lowering/lowered.hpp"

namespace spile {
namespace {

using ir::Op;

bool counts_nesting(const abi::Bundle& bundle, const std::string& name) {
  const std::vector<ir::Function>& functions = bundle.program.functions;
  const auto found = std::find_if(functions.begin(), functions.end(),
                                  [&](const auto& function) { return function.name == name; });
  REQUIRE(found != functions.end());
  return found->counts_nesting;
}

TEST_CASE("a sum whose result is unused needs no lock") {
  const std::string code =
      GENERATE("n++", "--n", "n += 2", "n -= __cpu()", "n[1]++", R"(n["a", 2] -= 3)", "__cpu() && n++",
               "__cpu() ? n++ : 0", "unused = n++", "for (; __cpu(); n++) {}");
  CAPTURE(code);
  const abi::Bundle bundle = lower("global n probe begin { " + code + " }", {.display_globals = false});
  CHECK(count(bundle, Op::accumulate) == 1);
  CHECK(count(bundle, Op::get) + count(bundle, Op::set) == 0);
}

TEST_CASE("any other update reads and writes") {
  const std::string code = GENERATE("print(n++)", "n *= 2", "if (n[1] += 1) print(1)");
  CAPTURE(code);
  const abi::Bundle bundle = lower("global n probe begin { " + code + " }", {.display_globals = false});
  CHECK(count(bundle, Op::accumulate) == 0);
  CHECK(count(bundle, Op::set) == 1);
}

TEST_CASE("foreach is charged only against a limit that the user set") {
  const std::string script = "global a probe begin { a[1] = 1; foreach (k in a) print(k) }";
  CHECK(count(lower(script), Op::tick) == 0);
  CHECK(count(lower(script, {.max_action_given = true}), Op::tick) == 2);
  CHECK(count(lower("probe begin { while (__cpu()) print(1) }"), Op::tick) == 1);
}

TEST_CASE("only recursion counts against the default nesting limit") {
  const std::string script = R"(
      function even(n) { return n == 0 || odd(n - 1) }
      function odd(n) { return n != 0 && even(n - 1) }
      function plain(n) { return even(n) }
      probe begin { print(plain(4)) })";
  CHECK(counts_nesting(lower(script), "even"));
  CHECK(counts_nesting(lower(script), "odd"));
  CHECK_FALSE(counts_nesting(lower(script), "plain"));
  CHECK(counts_nesting(lower(script, {.max_nesting_given = true}), "plain"));
}

TEST_CASE("aliases share a handler when what is left of them is equal") {
  const std::string aliases = R"(
      probe tick.fast = timer.ms(1) { name = "fast"; detail = $absent }
      probe tick.slow = timer.s(1) { name = "slow" })";
  const abi::Bundle shared = lower(aliases + "probe tick.* { print(1) }");
  REQUIRE(shared.sites.size() == 2);
  CHECK(shared.handlers.size() == 1);
  CHECK(shared.sites[0].name == "tick.fast");
  CHECK(shared.sites[1].name == "tick.slow");
  CHECK(lower(aliases + "probe tick.* { print(name) }").handlers.size() == 2);
}

TEST_CASE("what @defined rules out need not resolve") {
  const abi::Bundle bundle = lower(R"(
      function field() { return @defined($x) ? $x->y : 1 }
      probe begin { if (@defined($x) && $x > 0) no_such_function(); else print(field()) })");
  CHECK(count(bundle, Op::print) == 1);
  CHECK(count(bundle, Op::load) == 0);
}

}  // namespace
}  // namespace spile
