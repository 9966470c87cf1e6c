#include "compiler/source/diagnostics.hpp"
#include "compiler/source/spelling.hpp"
#include "testsuite/unit/catch.hpp"

using namespace spile::source;
using namespace std::string_literals;

TEST_CASE("a file reads the same however it was saved") {
  Sources sources;
  for (const std::string& saved :
       {"a\né"s, "a\r\né"s, "\ufeffa\r\né"s, "\xff\xfe\x61\0\r\0\n\0\xe9\0"s, "\xfe\xff\0a\0\n\0\xe9"s}) {
    CHECK(sources.add("f", saved).text == "a\né");
  }
  CHECK(sources.add("f", "\xff\xfe\x3d\xd8\x00\xde"s).text == "\U0001f600");
  CHECK_THROWS_WITH(sources.load("/no/such.stp"), "cannot read '/no/such.stp': No such file or directory");
  CHECK_THROWS_WITH(sources.load("/"), "cannot read '/': Is a directory");
}

TEST_CASE("a diagnostic shows its place, its macros and its notes") {
  Sources sources;
  const File& file = sources.add("a.stp", "first\n\té @m\x1b");
  const Location inside{sources.add_expansion(file.start, {"@m", file.at(10)}), 2};
  Diagnostics diagnostics;
  {
    const Diagnostics::Scope scope(diagnostics, {{}, "in the alias x"});
    diagnostics.error("id", inside, "wrong");
  }
  CHECK(render(diagnostics.all().at(0), sources) ==
        "semantic error: wrong\n"
        "        at: a.stp:1:3\n"
        "    source: first\n"
        "              ^\n"
        "      note: in the expansion of '@m'\n"
        "        at: a.stp:2:5\n"
        "    source: \té @m?\n"
        "            \t  ^\n"
        "      note: in the alias x\n");
  CHECK(sources.outermost(inside) == file.at(10));
}

TEST_CASE("a long line is cut around the caret") {
  Sources sources;
  const File& file = sources.add("f", std::string(5000, 'a') + "X" + std::string(5000, 'b'));
  const std::string text = render({Severity::parse_error, "id", file.at(5000), "wrong"}, sources);
  const auto column = [&](char c) { return text.find(c) - text.rfind('\n', text.find(c)); };
  CHECK(text.size() < 500);
  CHECK(column('X') == column('^'));
}

TEST_CASE("repeats are dropped, and -w and -W decide what a warning does") {
  using Warnings = Diagnostics::Warnings;
  for (const Warnings mode : {Warnings::shown, Warnings::suppressed, Warnings::fatal}) {
    std::size_t heard = 0;
    Diagnostics diagnostics(mode, [&](const Diagnostic&) { ++heard; });
    diagnostics.warning("id", {}, "odd");
    diagnostics.warning("id", {}, "odd");
    CHECK(heard == (mode == Warnings::suppressed ? 0 : 1));
    CHECK(diagnostics.failed() == (mode == Warnings::fatal));
    diagnostics.error("id", {}, "wrong");
    CHECK(diagnostics.failed());
  }
}

TEST_CASE("only near names are suggested") {
  CHECK(edit_distance("kitten", "sitting") == 3);
  CHECK(edit_distance("pirntf", "printf") == 1);
  CHECK(did_you_mean("pirntf", {"exit", "sprintf", "printf"}).at(0).message ==
        "did you mean 'printf' or 'sprintf'?");
  CHECK(did_you_mean("x", {"y", "execname"}).empty());
}
