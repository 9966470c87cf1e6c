#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "compiler/debuginfo/model/x86_64/convention.hpp"
#include "compiler/probes/code_pattern.hpp"
#include "compiler/probes/family.hpp"
#include "platform/bundle/forms.hpp"
#include "runtime/host/bpf/dispatcher.hpp"
#include "testsuite/unit/catch.hpp"

using namespace spile;
using namespace spile::probes;

namespace {

Resolution resolve(const Point& point) {
  debuginfo::Catalog catalog;
  return Resolver(catalog, {}).resolve(point);
}

std::vector<std::string> points_of(const Point& point) {
  std::vector<std::string> points;
  for (const Match& match : resolve(point).matches) points.push_back(match.site.point);
  return points;
}

// A machine in which register n holds 0x1111111111111180 * (n + 1), and each address holds its own double.
std::int64_t evaluate(const debuginfo::Formula& expression) {
  using Kind = debuginfo::Term::Kind;
  std::vector<std::uint64_t> stack;
  for (const debuginfo::Term& term : expression.terms) {
    if (term.kind == Kind::constant || term.kind == Kind::address) stack.push_back(term.value);
    if (term.kind == Kind::in_register) stack.push_back(0x1111111111111180ULL * (term.value + 1));
    if (term.kind == Kind::load) stack.back() = (stack.back() * 2) & (UINT64_MAX >> (64 - 8 * term.value));
    if (term.kind != Kind::binary) continue;
    const std::uint64_t right = stack.back();
    stack.pop_back();
    std::uint64_t& left = stack.back();
    switch (static_cast<ir::Op>(term.value)) {
      case ir::Op::add: left += right; break;
      case ir::Op::subtract: left -= right; break;
      case ir::Op::multiply: left *= right; break;
      case ir::Op::shift_left: left <<= right; break;
      case ir::Op::shift_right_unsigned: left >>= right; break;
      case ir::Op::shift_right: left = static_cast<std::int64_t>(left) >> right; break;
      default: FAIL("unexpected operation");
    }
  }
  return static_cast<std::int64_t>(stack.at(0));
}

std::vector<debuginfo::ValuePlace> operands(std::string_view text) {
  return spile::x86_64::parse_marker_operands(text, [](std::string_view name) {
    return name == "table" ? std::optional<debuginfo::Address>(0x4000) : std::nullopt;
  });
}

}  // namespace

TEST_CASE("timers convert their units") {
  const std::map<std::string, std::int64_t> expected{
      {"s", 200'000'000'000}, {"msec", 200'000'000}, {"us", 200'000}, {"hz", 5'000'000}};
  for (const auto& [unit, nanoseconds] : expected) {
    const Resolution found = resolve({{"timer"}, {unit, 200}});
    CHECK(std::get<abi::TimerEvent>(found.matches.at(0).site.event).interval_ns == nanoseconds);
  }
  const Resolution varied = resolve({{"timer"}, {"ms", 10}, {"randomize", 3}});
  CHECK(std::get<abi::TimerEvent>(varied.matches.at(0).site.event).jitter_ns == 3'000'000);
}

TEST_CASE("wildcards match components") {
  using Points = std::vector<std::string>;
  CHECK(points_of({{"e*"}}) == Points{"end", "error"});
  CHECK(points_of({{"timer"}, {"m*", 5}}) == Points{"timer.ms(5)", "timer.msec(5)"});
  CHECK(points_of({{"procfs", "f"}, {"*"}}) == Points{"procfs(\"f\").read", "procfs(\"f\").write"});
  CHECK(points_of({{"tim**msec", 5}}) == Points{"timer.msec(5)"});
}

TEST_CASE("a point that does not resolve says why") {
  const std::vector<std::pair<Point, std::string>> cases{
      {{{"timer"}, {"ns", 1}}, "interval value out of range (100000, 86400000000000)"},
      {{{"timer"}, {"ms", 5}, {"randomize", 6}}, "randomization value out of range"},
      {{{"timer"}, {"hz", 0}}, "frequency must be greater than 0"},
      {{{"timer"}}, "probe point truncated"},
      {{{"begin", "text"}}, "probe point mismatch"},
      {{{"procfs", "a/../b"}, {"read"}}, "cannot be relative"},
      {{{"kernel"}, {"statement", 0x1000}, {"absolute"}}, "guru mode"},
      {{{"process", "/no/such/program"}, {"function", "f"}}, "cannot find executable"},
      {{{"process"}, {"mark", "m"}}, "without a -c COMMAND"},
      {{{"python3"}, {"module", "m"}, {"function", "f"}}, "python3 probes are not supported"},
  };
  for (const auto& [point, message] : cases)
    CHECK_THAT(resolve(point).failure.value().message, Catch::Matchers::ContainsSubstring(message));

  const Failure misspelt = resolve({{"timer"}, {"mss", 5}}).failure.value();
  CHECK(misspelt.mismatch == 1U);
  CHECK(std::count(misspelt.candidates.begin(), misspelt.candidates.end(), "ms(number)") == 1);
}

TEST_CASE("a code pattern has a function, a file and lines") {
  const CodePattern listed = parse_code_pattern("ns::f@src/c++/a.cc:3,10-12");
  CHECK(listed.function == "ns::f");
  CHECK(listed.lines == std::vector<LineRange>{{3, 3}, {10, 12}});
  CHECK(listed.selects_file("/build/src/c++/a.cc"));
  CHECK_FALSE(listed.selects_file("/build/mysrc/c++/a.cc"));
  CHECK(parse_code_pattern("f@c++/a.cc").file == "c++/a.cc");
  CHECK(parse_code_pattern("f@a.c+2").relative);
  CHECK(parse_code_pattern("*@a.c:7").single_line() == 7);
  CHECK(parse_code_pattern("*@a.c:*").selects(123456));
  for (const char* bad : {"", "@a.c", "f@", "f@a.c:", "f@a.c:x", "f@a.c:9-3", "f@a.c:1,"})
    CHECK_THROWS_AS(parse_code_pattern(bad), Unresolved);
}

TEST_CASE("marker operands") {
  const std::vector<std::pair<const char*, std::int64_t>> cases{
      {"8@%rax", 0x1111111111111180},
      {"%rdx", 0x2222222222222300},
      {"4@%eax", 0x11111180},
      {"-1@%al", -128},
      {"1@%al", 128},
      {"1@%dh", 0x23},
      {"-2@%r8w", -0x6280},
      {"-4@$-7", -7},
      {"8@$table+8", 0x4008},
      {"2@-16(%rax)", 0x22e0},
      {"4@8+table(%rip)", 0x8010},
      {"2@table(,%rax,4)", 0x0c00},
      {"2@(%rdx, %rax, 2)", 0x8c00},
  };
  for (const auto& [text, value] : cases) {
    INFO(text);
    CHECK(evaluate(operands(text).at(0).pieces.at(0).expression) == value);
  }
  const auto mixed = operands("8f@%xmm0 4@nowhere(%rip) 3@%eax 8@%rdi)  -4@%esi");
  REQUIRE(mixed.size() == 5);
  for (std::size_t i = 0; i < mixed.size(); ++i) CHECK(mixed[i].is_available() == (i == 4));
}

TEST_CASE("a trampoline is offered only if it has the registers that are read") {
  using abi::Form;
  const auto offered = [](bool on_return, ir::Register read) {
    const abi::KernelCodeEvent event{
        .at_entry = true, .on_return = on_return, .btf_id = 1, .argument_count = 2, .returns_value = true};
    return abi::kernel_forms({.event = event}, 1U << static_cast<unsigned>(read)) ==
           std::vector{Form::trampoline, Form::registers};
  };
  CHECK(offered(false, ir::Register::argument_1));
  CHECK(offered(true, ir::Register::result));
  CHECK_FALSE(offered(false, ir::Register::argument_2));
  CHECK_FALSE(offered(false, ir::Register::pc));
  CHECK_FALSE(offered(true, ir::Register::argument_0));
}

TEST_CASE("layers keep every item, apart from and after those that share a key") {
  std::mt19937 random(4);
  for (int round = 0; round < 50; ++round) {
    std::vector<std::vector<std::uint64_t>> keys(30);
    for (auto& item : keys) item = {random() % 20, 20 + random() % 20};
    std::map<std::uint64_t, std::size_t> last_item;
    std::size_t placed = 0;
    for (const auto& layer : host::layers_of(keys)) {
      std::set<std::uint64_t> in_layer;
      for (const std::size_t item : layer) {
        ++placed;
        for (const std::uint64_t key : keys[item]) {
          REQUIRE(in_layer.insert(key).second);
          REQUIRE(std::exchange(last_item[key], item) <= item);
        }
      }
    }
    REQUIRE(placed == keys.size());
  }
}
