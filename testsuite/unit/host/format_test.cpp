// Every expected text and figure here is what SystemTap 4.8 printed.
#include "runtime/host/interpreter/format.hpp"

#include "runtime/host/interpreter/statistics.hpp"
#include "testsuite/unit/catch.hpp"

namespace spile::host {
namespace {

using namespace std::string_literals;

constexpr std::int32_t star = ir::FormatPiece::from_argument;
constexpr std::int64_t letters = 0x4847464544434241;

struct Case {
  ir::FormatPiece piece;
  std::vector<Value> values;
  std::string expected;
};

TEST_CASE("conversions are formatted as in SystemTap") {
  const std::vector<Case> cases = {
      {{.conversion = 'd', .precision = 0}, {0}, "0"},
      {{.conversion = 'd', .width = 8, .precision = 4}, {-42}, "   -0042"},
      {{.conversion = 'd', .zero = true, .width = 8, .precision = 4}, {-42}, "-0000042"},
      {{.conversion = 'd', .left = true, .width = 8, .precision = 4}, {42}, "0042    "},
      {{.conversion = 'd', .plus = true, .width = 8}, {0}, "      +0"},
      {{.conversion = 'd', .space = true}, {42}, " 42"},
      {{.conversion = 'u', .plus = true}, {-42}, "18446744073709551574"},
      {{.conversion = 'o', .alternate = true}, {0}, "00"},
      {{.conversion = 'o', .alternate = true, .precision = 4}, {42}, "00052"},
      {{.conversion = 'o'}, {-42}, "1777777777777777777726"},
      {{.conversion = 'x', .alternate = true}, {0}, "0x0"},
      {{.conversion = 'X', .alternate = true, .width = 8, .precision = 4}, {42}, "  0X002A"},
      {{.conversion = 'p', .zero = true, .width = 8}, {42}, "0x00002a"},
      {{.conversion = 'p'}, {-42}, "0xffffffffffffffd6"},
      {{.conversion = 'c', .zero = true, .width = 5}, {321}, "    A"},
      {{.conversion = 'c'}, {0}, "\0"s},
      {{.conversion = 'c', .alternate = true, .width = 6}, {11}, "    \\v"},
      {{.conversion = 'c', .alternate = true}, {200}, "\\310"},
      {{.conversion = 'c', .alternate = true}, {39}, "\\'"},
      {{.conversion = 'c', .alternate = true}, {34}, "\""},
      {{.conversion = 's', .zero = true, .width = 5, .precision = 2}, {"abc"}, "   ab\0"s},
      {{.conversion = 's', .left = true, .width = 5}, {"abc"}, "abc  "},
      {{.conversion = 's', .width = star, .precision = star}, {-6, -2, "abc"}, ""},
      {{.conversion = 'd', .width = star}, {4294967302, 42}, "    42"},
      {{.conversion = 'd', .width = star}, {8000, 1}, std::string(7999, ' ') + "1"},
      {{.conversion = 'b'}, {letters}, "ABCDEFGH"},
      {{.conversion = 'b', .width = 2}, {letters}, "AB"},
      {{.conversion = 'b', .width = 2, .precision = 4}, {letters}, "ABCD"},
      {{.conversion = 'b', .width = star}, {3, letters}, "ABCDEFGH"},
      {{.conversion = 'b', .width = star, .precision = star}, {5, 2, letters}, "\0\0\0AB"s},
  };
  for (const Case& each : cases) {
    std::string text;
    format_values({each.piece}, each.values, text);
    CHECK(text == each.expected);
  }
}

TEST_CASE("values that do not fit a format are refused") {
  std::string text;
  const std::vector<Value> values = {1};
  CHECK_THROWS(format_values({{.conversion = 's'}}, values, text));
  CHECK_THROWS(format_values({{.conversion = 'd', .width = star}}, values, text));
}

TEST_CASE("@variance gives SystemTap's figures") {
  struct Row {
    int count, factor;
    std::int8_t shift;
    std::int64_t expected;
  };
  for (const Row& row : {Row{1, 7, 0, 0}, Row{2, 7, 0, 233}, Row{5, 7, 1, 4623}, Row{20, 37, 0, 82000},
                         Row{100, 91, 0, 78873}, Row{100, 91, 8, 78611}}) {
    const ir::Global global{.variance_shift = row.shift};
    Stats stats;
    for (int i = 1; i <= row.count; i++) add_sample(stats, global, i * i * row.factor % 1000 - 300);
    CHECK(extract(stats, global, ir::Statistic::variance) == row.expected);
  }
}

}  // namespace
}  // namespace spile::host
