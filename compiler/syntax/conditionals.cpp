#include "compiler/syntax/conditionals.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "compiler/source/spelling.hpp"
#include "compiler/syntax/printer.hpp"

namespace spile::syntax {
namespace {

struct Malformed {
  source::Diagnostic diagnostic;
};

[[noreturn]] void fail(const char* id, const Token& at, std::string message,
                       std::vector<source::Note> notes = {}) {
  throw Malformed{{source::Severity::parse_error, id, at.location, std::move(message), std::move(notes)}};
}

[[noreturn]] void fail_expecting(std::string_view wanted, const Token& found,
                                 std::vector<source::Note> notes = {}) {
  if (found.kind == Token::Kind::invalid) fail(found.mistake, found, found.text);
  fail("bad-condition", found,
       fmt::format("expected {} in this condition, but saw {}", wanted, describe(found)), std::move(notes));
}

bool is_equality(const Token& relation) { return relation.is("==") || relation.is("!="); }

bool is_relation(const Token& token) {
  return is_equality(token) || token.is("<") || token.is("<=") || token.is(">") || token.is(">=");
}

bool is_kernel_option(const Token& token) {
  return token.kind == Token::Kind::name && token.text.starts_with("CONFIG_");
}

// `order` is negative, zero or positive, as from strcmp.
bool satisfies(const Token& relation, int order) {
  if (relation.is("!=")) return order != 0;
  if (order == 0) return relation.text.ends_with('=');
  return relation.text.starts_with(order < 0 ? '<' : '>');
}

int order_numbers(const std::string& left, const std::string& right) {
  const auto value = [](const std::string& text) {
    return static_cast<std::int64_t>(std::strtoull(text.c_str(), nullptr, 0));
  };
  return (value(left) > value(right)) - (value(left) < value(right));
}

bool matches(const Token& relation, const std::string& value, const std::string& pattern) {
  if (!is_equality(relation)) fail_expecting("'==' or '!='", relation);
  return (fnmatch(pattern.c_str(), value.c_str(), FNM_NOESCAPE) == 0) == relation.is("==");
}

template <typename Query>
auto ask(const Query& query, const Token& asker) {
  try {
    if (!query) throw std::runtime_error("no kernel was chosen");
    return query();
  } catch (const std::runtime_error& error) {
    fail("unknown-kernel", asker, fmt::format("cannot tell the value of {}: {}", asker.text, error.what()));
  }
}

}  // namespace

// The left side of a comparison. Its type says how it compares.
struct Conditionals::Fact {
  enum class Kind : std::uint8_t { version, word, flag, option, string, number };
  Kind type;
  std::string value;
};

bool older_than(const Environment& environment, const char* version) {
  return strverscmp(environment.compatible.c_str(), version) < 0;
}

Conditionals::Conditionals(const Environment& environment, source::Diagnostics& diagnostics)
    : environment_(environment), diagnostics_(diagnostics) {}

const std::string& Conditionals::kernel_release(const Token& asker) {
  if (!kernel_release_) kernel_release_ = ask(environment_.kernel_release, asker);
  return *kernel_release_;
}

std::string Conditionals::kernel_option(const Token& asker) {
  if (!kernel_config_) kernel_config_ = ask(environment_.kernel_config, asker);
  const auto found = kernel_config_->find(asker.text);
  return found == kernel_config_->end() ? "" : found->second;
}

// The kernel is not consulted for a comparison whose result is not `needed`.
Conditionals::Fact Conditionals::look_up(const Token& token, bool needed) {
  using Kind = Fact::Kind;
  if (token.kind == Token::Kind::string) return {Kind::string, token.text};
  if (token.kind == Token::Kind::number) return {Kind::number, token.text};
  if (is_kernel_option(token)) return {Kind::option, needed ? kernel_option(token) : ""};
  const std::string name = token.kind == Token::Kind::name ? token.text : "";
  if (name == "kernel_vr" || name == "kernel_v") {
    const std::string release = needed ? kernel_release(token) : "";
    return {Kind::version, name == "kernel_v" ? release.substr(0, release.find('-')) : release};
  }
  if (name == "systemtap_v") return {Kind::version, environment_.compatible};
  if (name == "arch") return {Kind::word, environment_.architecture};
  if (name == "runtime") return {Kind::word, environment_.runtime};
  if (name == "systemtap_privilege") return {Kind::word, environment_.privilege};
  if (name == "guru_mode") return {Kind::flag, environment_.guru ? "1" : "0"};

  const std::vector<std::string> names{"kernel_v", "kernel_vr", "systemtap_v",        "arch",
                                       "runtime",  "guru_mode", "systemtap_privilege"};
  std::string wanted;
  for (const std::string& known : names) wanted += known + ", ";
  fail_expecting(wanted + "CONFIG_..., a string or a number", token, source::did_you_mean(name, names));
}

bool Conditionals::compare(const Token* comparison, bool needed, std::string& facts) {
  using Kind = Fact::Kind;
  const Fact left = look_up(comparison[0], needed);
  const Token& relation = comparison[1];
  if (!is_relation(relation)) fail_expecting("a comparison operator", relation);
  const Token& right = comparison[2];
  if (needed && comparison[0].kind == Token::Kind::name) {
    facts += fmt::format("{}{} is {}", facts.empty() ? "" : ", ", comparison[0].text, quote(left.value));
  }

  if (left.type == Kind::option && is_kernel_option(right)) {
    return satisfies(relation, left.value.compare(look_up(right, needed).value));
  }
  if (left.type == Kind::flag) {
    if (!is_equality(relation)) fail_expecting("'==' or '!='", relation);
    if (right.kind != Token::Kind::number || (right.text != "0" && right.text != "1"))
      fail_expecting("0 or 1", right);
    return satisfies(relation, left.value.compare(right.text));
  }
  if (left.type == Kind::number || (left.type == Kind::option && right.kind == Token::Kind::number)) {
    if (right.kind != Token::Kind::number) fail_expecting("a number", right);
    return satisfies(relation, order_numbers(left.value, right.text));
  }
  if (right.kind != Token::Kind::string) fail_expecting("a string", right);
  if (left.type == Kind::string) return satisfies(relation, left.value.compare(right.text));
  const bool has_wildcard = right.text.find_first_of("*?[") != std::string::npos;
  if (left.type == Kind::version && !(has_wildcard && is_equality(relation))) {
    return satisfies(relation, strverscmp(left.value.c_str(), right.text.c_str()));
  }
  return matches(relation, left.value, right.text);
}

// Reads up to and including the `%?`.
Conditionals::Condition Conditionals::read_condition(const Token*& next) {
  Condition condition;
  bool conjunction = true;
  for (;;) {
    const bool needed = conjunction && !condition.holds;
    conjunction = compare(next, needed, condition.facts) && conjunction;
    const Token& joiner = next[3];
    if (!joiner.is("&&") && !joiner.is("||") && !joiner.is("%?"))
      fail_expecting("'%?', '&&' or '||'", joiner);
    next += 4;
    if (joiner.is("&&")) continue;
    condition.holds = condition.holds || conjunction;
    if (joiner.is("%?")) return condition;
    conjunction = true;
  }
}

std::optional<Tokens> Conditionals::select(Tokens tokens) {
  struct Open {
    const Token* opener;
    bool reached;  // every conditional around it chose it
    bool chosen;   // its current branch is the one to keep
    bool in_else = false;
    std::uint32_t branch = 0;
  };
  std::vector<Open> open;
  const auto keeping = [&] { return open.empty() || (open.back().reached && open.back().chosen); };

  Tokens kept;
  kept.reserve(tokens.size());
  try {
    for (const Token* next = tokens.data(); next->kind != Token::Kind::end;) {
      Token& token = tokens[next++ - tokens.data()];
      if (token.is("%(") && !keeping()) {
        open.push_back({&token, false, false});
      } else if (token.is("%(")) {
        const Condition condition = read_condition(next);
        branches_.push_back(
            {token.location,
             fmt::format("this conditional chose that branch, as it is {}{}{}", condition.holds,
                         condition.facts.empty() ? "" : ": ", condition.facts)});
        open.push_back({&token, true, condition.holds, false, static_cast<std::uint32_t>(branches_.size())});
      } else if (token.is("%?") || token.is("%:") || token.is("%)")) {
        const bool in_place = !open.empty() && (token.is("%)") || !open.back().reached ||
                                                (token.is("%:") && !open.back().in_else));
        if (!in_place) fail("stray-conditional", token, fmt::format("'{}' belongs to no '%('", token.text));
        open.back().chosen = !open.back().chosen;
        open.back().in_else = true;
        if (token.is("%)")) open.pop_back();
      } else if (keeping()) {
        token.branch = open.empty() ? 0 : open.back().branch;
        kept.push_back(std::move(token));
      }
    }
    if (!open.empty())
      fail("unclosed-conditional", *open.back().opener, "this conditional has no closing '%)'");
  } catch (Malformed& malformed) {
    diagnostics_.report(std::move(malformed.diagnostic));
    return std::nullopt;
  }
  kept.push_back(tokens.back());
  return kept;
}

}  // namespace spile::syntax
