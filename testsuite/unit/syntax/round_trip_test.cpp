// Seeded random scripts, written with every parenthesis so that they rely on nothing that the printer knows.
#include <random>

#include "testsuite/unit/catch.hpp"
#include "testsuite/unit/syntax/parsed.hpp"

using namespace spile::syntax;

namespace {

using Forms = std::vector<std::string_view>;

// In a form, E stands for an expression, S for a statement, and B, A and U for operators.
const Forms leaves{"a",
                   "b$",
                   "0",
                   "-1",
                   "0x8000000000000000",
                   R"("")",
                   R"("\n\"\\\0007\377é")",
                   "$v",
                   "$v$$",
                   "$$vars",
                   "f()",
                   "%{ c %}",
                   "@var(\"g\")$",
                   "@probewrite(a)",
                   "@enum(\"e\")",
                   "@uregister(1)"};
const Forms expressions{"(E) B (E)",
                        "(E) B (E)",
                        "(E) B (E)",
                        "(E) A (E)",
                        "U (E)",
                        "(E)++",
                        "(E) ? (E) : (E)",
                        "(E) =~ \"x\"",
                        "(E) in a",
                        "[E, *] in a",
                        "a[E, E]",
                        "f(E, E)",
                        "printf(\"%d\", E)",
                        "(E)->next",
                        "(E)->m$",
                        "(E)[E]",
                        "(E)[E]$",
                        "@cast(E, \"t\", \"m\")",
                        "@variance(E, 3)",
                        "@avg(E)",
                        "@hist_log(E)[E]",
                        "print(@hist_linear(E, -1, 9, 2))",
                        "@defined(E)",
                        "@entry(E)"};
const Forms simple_statements{"E;",        "E;",      ";",         "next;",    "break;",
                              "continue;", "return;", "return E;", "delete E;"};
const Forms statements{"{ S S }",
                       "if (E) S",
                       "if (E) S else S",
                       "while (E) S",
                       "for (E; ; E) S",
                       "for (;;) S",
                       "foreach (k in a) S",
                       "foreach (v = [j, k-] in a[*, E] limit E) S",
                       "foreach (k in a @sum+) S",
                       "try { S } catch { S }",
                       "try { S } catch (e) {}"};
const Forms binary_signs{"+", "-", "*",  "/",  "%", "<<", ">>", ">>>", "&",  "|",
                         "^", ".", "==", "!=", "<", "<=", ">",  ">=",  "&&", "||"};
const Forms assignment_signs{"=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "|=", "^=", ".=", "<<<"};
const Forms unary_signs{"+", "-", "!", "~", "++", "--", "&"};

std::string generate(const Forms& forms, int depth, std::mt19937& random) {
  std::string text;
  for (const char c : forms[random() % forms.size()]) {
    const bool deeper = depth > 0 && random() % 5 != 0;
    switch (c) {
      case 'E': text += generate(deeper ? expressions : leaves, depth - 1, random); break;
      case 'S': text += generate(deeper ? statements : simple_statements, depth - 1, random); break;
      case 'B': text += generate(binary_signs, 0, random); break;
      case 'A': text += generate(assignment_signs, 0, random); break;
      case 'U': text += generate(unary_signs, 0, random); break;
      default: text += c;
    }
  }
  return text;
}

}  // namespace

TEST_CASE("a printed script parses to the same tree") {
  std::mt19937 random(1);
  int compared = 0;
  for (int round = 0; round < 1500; ++round) {
    const std::string written = generate({"function f() { S }", "function f() { E }"}, 4, random);
    const Parsed first(written, {.guru = true});
    if (first.ids().starts_with("member-of-pretty-print")) continue;
    const Parsed second(to_text(first.script), {.guru = true});
    INFO(written << "\n" << first.messages() << to_text(first.script) << second.messages());
    REQUIRE((first.ids() + second.ids()).empty());
    REQUIRE(same_tree(first.script, second.script));
    ++compared;
  }
  CHECK(compared > 1000);
}

TEST_CASE("a damaged script is refused with a place, or still prints and parses") {
  const Forms debris{"%(", "%?", "%:", "%)", "@define m", "@m",     "$1",   "\"", "/*",
                     "{",  "}",  "(",  ")",  "[",         "probe ", "\xff", ""};
  std::mt19937 random(2);
  for (int round = 0; round < 1500; ++round) {
    std::string written =
        generate({"@define m %( E %) global g probe a.{b,c} = d? {} function f() { S }"}, 2, random);
    const std::size_t at = random() % written.size();
    const std::size_t length = random() % 4;
    written.replace(at, length, debris[random() % debris.size()]);
    const Parsed first(written, {.arguments = {"x"}, .guru = true});
    INFO(written << "\n" << first.messages());
    if (first.diagnostics.failed()) {
      REQUIRE((first.diagnostics.all()[0].location.known() || first.ids() == "empty-script"));
    } else {
      REQUIRE(same_tree(first.script, Parsed(to_text(first.script), {.guru = true}).script));
    }
  }
}
