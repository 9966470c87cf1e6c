// How the operators group, and what is accepted, was checked against `stap -p1` of SystemTap 4.8.
#include <unistd.h>

#include <cstdio>

#include "testsuite/unit/catch.hpp"
#include "testsuite/unit/syntax/parsed.hpp"

using namespace spile::syntax;
using Catch::Matchers::ContainsSubstring;
using namespace std::string_literals;

namespace {

struct Pair {
  const char* written;
  const char* expected;
};

std::string in_probe(const std::string& body) { return "probe begin { " + body + " }"; }

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

void check_same(const std::string& written, const std::string& meant,
                const Environment& environment = test_environment()) {
  const Parsed left(written, environment), right(meant, environment);
  INFO(written << "\n" << left.messages() << right.messages() << to_text(left.script));
  CHECK((left.ids() + right.ids()).empty());
  CHECK(same_tree(left.script, right.script));
}

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& text) {
    const int file = mkstemp(path.data());
    REQUIRE(write(file, text.data(), text.size()) == static_cast<ssize_t>(text.size()));
    close(file);
  }
  ~TemporaryFile() { std::remove(path.c_str()); }

  std::string path = "/tmp/spile-macros-XXXXXX";
};

}  // namespace

TEST_CASE("statements mean what their plainer forms do") {
  const Pair pairs[] = {
      {"a = b . c + d . e * f << 1 < 2 == 3 & 4 ^ 5 | 6 && 7 || 8",
       "a = ((((((((((b . (c + d)) . (e * f)) << 1) < 2) == 3) & 4) ^ 5) | 6) && 7) || 8)"},
      {"a == b < c", "(a == b) < c"},
      {"a - b - c; a = b += c <<< d", "(a - b) - c; a = (b += (c <<< d))"},
      {"a == b in c; a & b in c; !a in c", "[a == b] in c; a & ([b] in c); [!a] in c"},
      {R"(a . b =~ "x" "y" && c)", R"(((a . b) =~ "xy") && c)"},
      {"a ? b = 1 : c = 2; a ? b : c ? d : e", "(a ? (b = 1) : c) = 2; a ? b : (c ? d : e)"},
      {"-a++; a++ ++b; 1.5", "-(a++); a++; ++b; (1) . (5)"},
      {"&$a->next[1]->in; $a $; $a->b $$", "&((($a->next)[1])->in); $a$; $a->b$$"},
      {"0777; 0XfF; 18446744073709551615", "511; 255; -1"},
      {R"("\101\x41\q\"\0012")", R"("AAq\"\x01" "2")"},
      {"x = 1 y = 2 ; ; z", "x = 1; y = 2; z"},
      {"while (a) ;", "for (; a; ) {}"},
      {"if (a) if (b) c; else d", "if (a) if (b) c else d"},
      {"foreach (v+ = k in a) ;", "foreach (v = [k] in a+) ;"},
      {"a # b\n/* c */ d // e\n", "a; d"},
      {"a\u00a0=\u200b1 /* \xe9 */", "a = 1"},
      {"x = $1 * 2; y = $3; a$1", "x = a + 1 * 2; y = 7; a$1"},
      {"@2; @#; $#", R"("q\"\\n"; "3"; 3)"},
      {"@define m(x, y) %( @x + @y %) @m(f(1, 2), @m(a[1, 2], 3)) * 4", "f(1, 2) + a[1, 2] + 3 * 4"},
      {"@define a %( @b %) @define b %( f %) @a(1)", "f(1)"},
      {"@define i(x) %( @x %) @define o(x) %( @i(@x + 1) %) @o(2)", "2 + 1"},
      {"@define m %( %( $# > 3 %? $4 %: 0 %) %) @m", "0"},
      {R"("a" %( 1 == 1 %? "b" %) "c")", R"("abc")"},
      {"%( 1 == 2 %? %( junk %? ' @none(1) %: b %) %: c %)", "c"},
  };
  for (const auto& [written, meant] : pairs) check_same(in_probe(written), in_probe(meant));
  CHECK_FALSE(same_tree(Parsed(in_probe("a - b - c")).script, Parsed(in_probe("a - (b - c)")).script));
}

TEST_CASE("an argument's characters join what follows them") {
  Environment environment{.arguments = {"sys", "1"}};
  check_same("probe $1call.a*$1 { x = $2; $1_y }", "probe syscall.a*sys { x = 1; sys_y }", environment);
}

TEST_CASE("top-level items print in one form") {
  const Pair pairs[] = {
      {R"(global a = -5, b = "x" "y", c%[10]; private d private global e%)",
       "global a = -5\nglobal b = \"xy\"\nglobal c%[10]\nprivate global d\nprivate global e%\n"},
      {"private function string:long (a:string, b,) :3 { return }",
       "private function string:long(a:string, b):3 {\n  return;\n}\n"},
      {R"(probe a.{b,c}.d?, {e,f("x")}.{g!,h}, i*.*j.**, k(-1).return if (x > 1) {})",
       "probe a.b.d?, a.c.d?, e.g!, e.h, f(\"x\").g!, f(\"x\").h, i*.*j.**, k(-1).return if (x > 1) {}\n"},
      {"probe a = b = c { x }, { y } probe d += e { z }",
       "probe a = b = c {\n  x;\n}, {\n  y;\n}\nprobe d += e {\n  z;\n}\n"},
      {"@define p(x) %( probe sys@x.a*@x {} %) @p(b)", "probe sysb.a*b {}\n"},
      {"#!/usr/bin/stap\r\nprobe a {}", "probe a {}\n"},
  };
  for (const auto& [written, printed] : pairs) CHECK(to_text(Parsed(written).script) == printed);
}

TEST_CASE("conditions") {
  const auto holds = [](const std::string& condition) {
    const Parsed parsed("global %( " + condition + " %? yes %: no %)");
    INFO(parsed.messages());
    return parsed.script.globals.at(0).name == "yes";
  };
  for (const char* condition :
       {R"(kernel_v == "6.1.10")", R"(kernel_v > "6.1.9")", R"(kernel_v < "6.12")",
        R"(kernel_vr == "6.*amd64")", R"(arch == "x86*")", R"(systemtap_v >= "5.6")", R"(runtime != "bpf")",
        R"(systemtap_privilege == "stapdev")", "guru_mode == 0", R"(CONFIG_SMP == "[ym]")",
        R"(CONFIG_NONE == "")", "CONFIG_HZ > 99", "CONFIG_NONE == 0", "CONFIG_HZ != CONFIG_SMP", "$# == 3",
        R"(@3 < "8")", "0x10 == 16", "1 == 1 || 1 == 2 && 1 == 2"}) {
    INFO(condition);
    CHECK(holds(condition));
  }
  for (const char* condition : {R"(kernel_v == "6.1")", R"(kernel_vr <= "6.1.10")", R"("ab" == "a*")",
                                "10 < 9", "1 == 2 && 1 == 1", "1 == 1 && 1 == 2 || 2 != 2"}) {
    INFO(condition);
    CHECK_FALSE(holds(condition));
  }
}

TEST_CASE("the kernel is consulted only when its answer matters") {
  CHECK(Parsed(R"(global a %( 1 == 1 || CONFIG_X == "y" %? , b %))", {}).ids().empty());
  CHECK(Parsed(R"(global a %( CONFIG_X == "y" %? , b %))", {}).ids() == "unknown-kernel");
}

TEST_CASE("older versions of the language") {
  check_same(in_probe("a ? b : c = 2; private = 1"), in_probe("a ? b : (c = 2); private = 1"),
             {.compatible = "2.9"});
}

TEST_CASE("embedded C needs guru mode") {
  for (const char* text : {"%{ int a; %}\n", "function f() %{ a; %}\n", "probe a {\n  %{ 1 %}->b;\n}\n",
                           "probe a {\n  @const(\"A\");\n}\n", "probe a {\n  @kderef(4, b);\n}\n"}) {
    CHECK(Parsed(text).ids() == "needs-guru");
    CHECK(to_text(Parsed(text, {.guru = true}).script) == text);
  }
}

TEST_CASE("each mistake gives one diagnostic") {
  const Pair in_handlers[] = {
      {"x = ", "unexpected-token"},
      {"a in b == 1", "unexpected-token"},
      {"++a++", "unexpected-token"},
      {"a =~ b", "unexpected-token"},
      {"if (a) {b}; else c", "unexpected-token"},
      {"f(a,)", "unexpected-token"},
      {"global x", "unexpected-token"},
      {"limit = 1", "unexpected-token"},
      {"[a, b]", "unexpected-token"},
      {"foreach (a in b @sum) ;", "unexpected-token"},
      {"print = 1", "unexpected-token"},
      {"08", "bad-number"},
      {"1L", "bad-number"},
      {"18446744073709551616", "bad-number"},
      {"\"a\n", "unclosed-string"},
      {R"("\xg")", "bad-escape"},
      {"'a'", "single-quote"},
      {"f(\u201ca\u201d)", "look-alike-character"},
      {"\x01", "stray-character"},
      {"/* a", "unclosed-comment"},
      {"%{ a", "unclosed-embedded-code"},
      {"$4", "missing-argument"},
      {"@0", "missing-argument"},
      {"return 1", "return-outside-function"},
      {"@cuont(a)", "unknown-operator"},
      {"@sum(a, 1)", "operator-arguments"},
      {"@cast(a, b)", "operator-arguments"},
      {"printf(a)", "print-arguments"},
      {"print()", "print-arguments"},
      {R"(printd(",", 1))", "print-arguments"},
      {"x = @hist_log(a)", "bare-histogram"},
      {"print(@hist_log(a), 1)", "bare-histogram"},
      {"1 in @sum(a)", "not-an-array"},
      {"$a$->b", "member-of-pretty-print"},
      {"foreach (a+ in b-) ;", "several-sorts"},
      {R"(%( arch < "x" %? %))", "bad-condition"},
      {R"(%( 1 == "a" %? %))", "bad-condition"},
      {"%( 1 == 1 %?", "unclosed-conditional"},
      {"%( 1 == 1 %? %: %: %)", "stray-conditional"},
      {"%)", "stray-conditional"},
      {"@define m() %( %)", "bad-macro-definition"},
      {"@define m %(", "unclosed-macro"},
      {"@define m %( %) @define m %( %)", "macro-redefined"},
      {"@define sum %( %)", "macro-hides-operator"},
      {"@define m(a) %( %) @m(1, 2)", "macro-arguments"},
      {"@define m %( @m %) @m", "endless-macro"},
      {"@define m %( @define n %( %) %) @m", "nested-macro-definition"},
  };
  for (const auto& [body, id] : in_handlers) {
    INFO(body);
    CHECK(Parsed(in_probe(body)).ids() == id);
  }
  const Pair scripts[] = {
      {"# nothing", "empty-script"},
      {"probe a {};", "unexpected-token"},
      {"probe a * b {}", "unexpected-token"},
      {"probe a += b {}, {}", "unexpected-token"},
      {"probe a, b = c {}", "bad-alias-name"},
      {"probe a? = c {}", "bad-alias-name"},
      {"probe {a?,b}.c {}", "suffix-inside-point"},
      {"probe {a if (b)} if (c) {}", "several-conditions"},
      {"global a, a", "duplicate-global"},
      {"global a[0]", "bad-array-size"},
      {"global a[2] = 1", "initialised-array"},
      {"global a = -9223372036854775809", "bad-number"},
      {"function f(a, a) {}", "duplicate-parameter"},
      {"function f():0 {}", "bad-priority"},
  };
  for (const auto& [text, id] : scripts) {
    INFO(text);
    CHECK(Parsed(text).ids() == id);
  }
  CHECK(Parsed(in_probe("$1"), {.arguments = {"$1"}}).ids() == "nested-argument");
}

TEST_CASE("parsing goes on after a mistake") {
  const Parsed parsed(
      "probe a { x = } probe kernel.function(1) {} function f( {} probe b { if (x) { y }\nglobal g");
  CHECK(parsed.ids() == "unexpected-token unexpected-token unexpected-token");
  CHECK(to_text(parsed.script) == "global g\nprobe kernel.function(1) {}\n");
  CHECK_THAT(parsed.messages(), ContainsSubstring("this '{' is still open"));
}

TEST_CASE("messages name the cause") {
  const Pair pairs[] = {
      {"probe a {\n f(1 2) }",
       "parse error: expected ',' or ')', but saw number '2'\n        at: test.stp:2:6\n"},
      {"porbe a {}", "did you mean 'probe'?"},
      {"probe a { @cuont(x) }", "did you mean '@count'"},
      {"probe a { f(\u201cx\u201d) }", "this is a curly quote"},
      {R"(%( kernel_v > "3" %? **ERROR** %))",
       R"(conditional chose that branch, as it is true: kernel_v is "6.1.10")"},
      {"@define m %( 1 + ; %) probe a { @m }", "in the expansion of '@m'"},
  };
  for (const auto& [text, message] : pairs) CHECK_THAT(Parsed(text).messages(), ContainsSubstring(message));
}

TEST_CASE("huge input is refused cleanly, and large input is not") {
  for (const char* opener : {"(", "{", "- ", "f(", "a = ", "a ? b : ", "if (a) ", "a[", "["}) {
    INFO(opener);
    CHECK(Parsed(in_probe(repeated(opener, 5000))).ids() == "too-deep");
  }
  CHECK(Parsed("probe " + repeated("{", 5000)).ids() == "too-deep");
  CHECK(Parsed(in_probe(repeated("a + ", 5000) + "a")).ids() == "too-long");
  CHECK(Parsed("probe " + repeated("{a,b,c,d,e,f,g,h,i,j,k}.", 9) + "c {}").ids() == "too-many-points");
  CHECK(Parsed(in_probe(repeated("(", 150) + "a" + repeated(")", 150))).ids().empty());
  CHECK(Parsed(in_probe(repeated("if (a) b else ", 900) + repeated("a + ", 2000) + "a")).ids().empty());
}

TEST_CASE("macro libraries") {
  const TemporaryFile good("%( guru_mode == 1 %? @define one %( 0 %) %: @define one %( 1 %) %)");
  const TemporaryFile bad("@define two %( 2 %) global x");
  const Environment environment{.macro_files = {std::vector<std::string>{good.path, bad.path}}};
  check_same(in_probe("@one"), in_probe("1"), environment);
  check_same(in_probe("@define one %( 5 %) @one"), in_probe("5"), environment);
  CHECK(Parsed(in_probe("@two"), environment).ids() == "not-a-macro");
}

TEST_CASE("the quick scan finds public names") {
  const TopLevelNames names = scan_top_level_names(R"(
    # function no1() {}
    /* global no2 */ %{ probe no3 = %}
    global a[10], b = "x,y" private global no4 private function no5() {}
    function f:long() { println("function no6 \" global no7"); return $x->function no8 }
    %( arch == "x" %? probe one.two("=").three = four += kernel.function("no9") {} %: function g() {} %)
    probe begin { x = 1 })");
  CHECK(names.globals == std::vector{"a"s, "b"s});
  CHECK(names.functions == std::vector{"f"s, "g"s});
  CHECK(names.aliases == std::vector{"one.two.three"s, "four"s});
}
