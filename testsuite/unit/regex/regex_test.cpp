// Runs compiled patterns in staprun's interpreter.
#include "compiler/regex/regex.hpp"

#include <regex.h>

#include <random>

#include "runtime/host/interpreter/interpreter.hpp"
#include "testsuite/unit/catch.hpp"

using namespace spile;

namespace {

using Groups = std::vector<std::string>;  // empty when there is no match
using Span = std::pair<int, int>;

// A matcher must need nothing from outside.
struct Isolation final : host::Machine, host::RecordSink {
  host::Value ask_about_stacks(const ir::Instruction&, std::span<const host::Value>) override { return {}; }
  [[noreturn]] static void refuse() { throw std::logic_error("the matcher reached outside itself"); }
  std::int64_t context(ir::Context) override { refuse(); }
  std::string task_name() override { refuse(); }
  std::uint64_t relocate(const ir::Address&) override { refuse(); }
  bool read(ir::Space, std::uint64_t, std::span<std::byte>) override { refuse(); }
  std::optional<std::string> read_string(ir::Space, std::uint64_t, std::size_t) override { refuse(); }
  void print(ir::Stream, const ir::Format&, std::span<const host::Value>) override { refuse(); }
  void fault(std::uint32_t, ir::Fault, ir::PositionId, const std::string&) override { refuse(); }
};

class Matcher {
 public:
  Matcher(const std::string& pattern, bool with_groups) {
    ir::Program& program = bundle_.program;
    for (const auto type :
         {ir::Type::string, ir::Type::integer, ir::Type::string, ir::Type::string, ir::Type::integer}) {
      program.globals.push_back({.type = type});
    }
    ir::Tables tables(program);
    const auto groups =
        with_groups ? std::optional(regex::GroupGlobals{subject, count, bounds}) : std::nullopt;
    program.functions.push_back(regex::compile(pattern, tables, groups));

    ir::Builder code(tables, program.functions.emplace_back());
    const ir::Operand text = code.value(ir::Op::get, ir::Type::string, {}, input);
    code.effect(ir::Op::set, {code.value(ir::Op::call, ir::Type::integer, {text}, 0)}, result);
    code.leave();
    bundle_.handlers.push_back({.body = 1});
    globals_.emplace(program);
  }

  bool matches(const std::string& text) {
    Isolation isolation;
    globals_->scalar(input) = text;
    host::interpret(bundle_, {}, *globals_, isolation, isolation);
    return number(result) == 1;
  }

  std::vector<Span> spans(const std::string& text) {
    matches(text);
    std::vector<Span> all(number(count));
    for (std::size_t group = 0; group < all.size(); ++group)
      all[group] = {offset(2 * group), offset(2 * group + 1)};
    return all;
  }

  Groups groups(const std::string& text) {
    Groups all;
    for (const auto& [start, end] : spans(text)) all.push_back(string(subject).substr(start, end - start));
    return all;
  }

 private:
  static constexpr ir::GlobalId subject = 0, count = 1, bounds = 2, input = 3, result = 4;

  std::int64_t number(ir::GlobalId global) { return std::get<std::int64_t>(globals_->scalar(global)); }
  const std::string& string(ir::GlobalId global) { return std::get<std::string>(globals_->scalar(global)); }
  int offset(std::size_t tag) {
    const auto digit = [&](std::size_t at) { return static_cast<std::uint8_t>(string(bounds).at(at)) - 1; };
    return digit(2 * tag) * 255 + digit(2 * tag + 1);
  }

  abi::Bundle bundle_;
  std::optional<host::Globals> globals_;
};

std::vector<Span> glibc_spans(const std::string& pattern, const std::string& text) {
  regex_t compiled;
  REQUIRE(regcomp(&compiled, pattern.c_str(), REG_EXTENDED) == 0);
  std::vector<regmatch_t> found(compiled.re_nsub + 1);
  if (regexec(&compiled, text.c_str(), found.size(), found.data(), 0) != 0) found.clear();
  regfree(&compiled);
  std::vector<Span> spans(found.size());
  for (std::size_t i = 0; i < found.size(); ++i)
    spans[i] = {std::max(found[i].rm_so, 0), std::max(found[i].rm_eo, 0)};
  return spans;
}

// In a form, R stands for a pattern, and A for an atom with or without a repeat.
std::string generate(const std::vector<std::string_view>& forms, int depth, std::mt19937& random) {
  static const std::vector<std::string_view> atoms{"a",    "b",    "c",     ".",
                                                   "[ab]", "[^a]", "[b-c]", "[[:alpha:]]"};
  static const std::vector<std::string_view> repeats{"", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}"};
  std::string pattern;
  for (const char c : forms[random() % forms.size()]) {
    if (c == 'R' && depth > 0) {
      pattern +=
          generate({"RR", "RR", "(R|R)", "(R)", "(R)*", "(R)+", "(R)?", "(R){0,2}", "A"}, depth - 1, random);
    } else if (c == 'R' || c == 'A') {
      pattern += atoms[random() % atoms.size()];
      pattern += repeats[random() % repeats.size()];
    } else {
      pattern += c;
    }
  }
  return pattern;
}

std::string random_text(std::mt19937& random) {
  std::string text(random() % 9, ' ');
  for (char& c : text) c = "aabbc-"[random() % 6];
  return text;
}

}  // namespace

TEST_CASE("the whole match is the one that glibc finds") {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const std::string pattern = generate({"R", "R", "^R", "R$", "^R$", "R|R", "^R|R$"}, 2, random);
    Matcher plain(pattern, false), tagged(pattern, true);
    for (int i = 0; i < 20; ++i) {
      const std::string text = random_text(random);
      INFO(text << " =~ " << pattern);
      const auto expected = glibc_spans(pattern, text);
      const auto found = tagged.spans(text);
      REQUIRE(plain.matches(text) == !expected.empty());
      REQUIRE(found.size() == expected.size());
      if (!found.empty()) REQUIRE(found[0] == expected[0]);
    }
  }
}

// Implementations differ on groups that are repeated or hold ambiguous alternatives, so these have neither.
TEST_CASE("groups are those that glibc finds") {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    const std::string pattern =
        generate({"(A)(A)", "A(AA)A", "(A(A))(A)$", "^(A)A(A)", "(A)-(A)"}, 0, random);
    Matcher matcher(pattern, true);
    for (int i = 0; i < 20; ++i) {
      const std::string text = random_text(random);
      INFO(text << " =~ " << pattern);
      REQUIRE(matcher.spans(text) == glibc_spans(pattern, text));
    }
  }
}

// Where POSIX leaves room, the expected groups are those of SystemTap 4.8.
TEST_CASE("particular patterns") {
  const struct {
    std::string text, pattern;
    Groups groups;
  } cases[] = {
      {"an example string", "str(ing)", {"string", "ing"}},
      {"abcd", "a|ab|abc", {"abc"}},
      {"abcd", "(a|ab)(c|bcd)", {"abcd", "a", "bcd"}},
      {"a b c", "(.*) (.*)", {"a b c", "a b", "c"}},
      {"abcd", "(a|ab)(bc|c)?(d*)", {"abcd", "a", "bc", "d"}},
      {"ab", "((a)|b)+", {"ab", "b", "a"}},
      {"b", "(a*)*", {"", ""}},
      {"ab", "(a){0}b", {"b", ""}},
      {"abab", "(a|b)*", {"abab", "b"}},
      {"b", "(a)?(b)", {"b", "", "b"}},
      {"a", "", {""}},
      {"", "$^", {""}},
      {"a\nb", "a.b", {"a\nb"}},
      {"a\nb", "^b", {}},
      {"a]-", R"([a\]]+[]-])", {"a]-"}},
      {"1.d", R"(\.\d)", {".d"}},
      {"\xc3\xa9", "^..$", {"\xc3\xa9"}},
      {std::string(300, 'a') + "bc", "(b)c", {"bc", "b"}},
  };
  for (const auto& [text, pattern, groups] : cases) {
    INFO(text << " =~ " << pattern);
    CHECK(Matcher(pattern, true).groups(text) == groups);
  }
}

TEST_CASE("a bad pattern is refused with its cause") {
  const std::pair<std::string, const char*> cases[] = {
      {"*a", "nothing to repeat"},
      {"(a", "'(' is not closed"},
      {"[a", "'[' is not closed"},
      {"a{1", "'{' is not closed"},
      {"a{,2}", "needs a count"},
      {"a{2,1}", "wrong way round"},
      {"[b-a]", "wrong way round"},
      {"[[:word:]]", "unknown character class 'word'"},
      {"a\\", "backslash"},
      {"^*", "anchor"},
      {std::string(9000, '('), "nested too deeply"},
      {"a" + std::string(9000, '*'), "nested too deeply"},
      {"(a{999}){999}", "too large"},
      {"((){999}){999}", "too large"},
      {"a.{20}b", "too complex"},
  };
  for (const auto& [pattern, cause] : cases)
    CHECK_THROWS_WITH(Matcher(pattern, false), Catch::Matchers::ContainsSubstring(cause));
}
