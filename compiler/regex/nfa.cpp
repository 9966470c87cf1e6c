#include "compiler/regex/nfa.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>

#include "compiler/regex/regex.hpp"

namespace spile::regex {
namespace {

constexpr int max_nesting = 200;
constexpr std::size_t max_nodes = 20'000;
constexpr int unbounded = -1;

struct Term {
  enum class Kind : std::uint8_t { bytes, at_start, at_end, sequence, choice, group, repeat };
  Kind kind = Kind::sequence;
  std::vector<Term> parts;
  ByteSet bytes;
  std::uint32_t group = 0;
  int least = 0, most = 0;
};

struct NamedClass {
  std::string_view name;
  int (*contains)(int);
};
const NamedClass named_classes[] = {{"alnum", isalnum}, {"alpha", isalpha}, {"blank", isblank},
                                    {"cntrl", iscntrl}, {"digit", isdigit}, {"graph", isgraph},
                                    {"lower", islower}, {"print", isprint}, {"punct", ispunct},
                                    {"space", isspace}, {"upper", isupper}, {"xdigit", isxdigit}};

class PatternReader {
 public:
  explicit PatternReader(std::string_view pattern) : pattern_(pattern) {}

  Term read_group(int depth) {
    Term group{.kind = Term::Kind::group, .group = group_count_++};
    group.parts.push_back(read_choice(depth));
    return group;
  }

  [[nodiscard]] std::uint32_t group_count() const { return group_count_; }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw PatternError(fmt::format("{} (at position {})", problem, at_));
  }

  [[nodiscard]] std::string_view rest() const { return pattern_.substr(at_); }

  bool accept(std::string_view text) {
    const bool found = rest().starts_with(text);
    if (found) at_ += text.size();
    return found;
  }

  Term read_choice(int depth) {
    if (depth > max_nesting) fail("groups are nested too deeply");
    Term choice{.kind = Term::Kind::choice};
    do {
      Term& sequence = choice.parts.emplace_back();
      while (!rest().empty() && rest()[0] != '|' && (depth == 0 || rest()[0] != ')')) {
        sequence.parts.push_back(read_repeats(read_atom(depth), depth));
      }
    } while (accept("|"));
    return choice;
  }

  Term read_atom(int depth) {
    if (accept("^")) return {.kind = Term::Kind::at_start};
    if (accept("$")) return {.kind = Term::Kind::at_end};
    if (accept("(")) {
      Term inner = accept("?:") ? read_choice(depth + 1) : read_group(depth + 1);
      if (!accept(")")) fail("a '(' is not closed");
      return inner;
    }
    if (rest().find_first_of("*+?{") == 0) fail(fmt::format("'{}' has nothing to repeat", rest()[0]));
    Term term{.kind = Term::Kind::bytes};
    if (accept(".")) {
      term.bytes.set();
    } else if (accept("[")) {
      term.bytes = read_brackets();
    } else {
      term.bytes.set(read_byte());
    }
    term.bytes.reset(0);
    return term;
  }

  Term read_repeats(Term term, int depth) {
    for (;; ++depth) {
      Term repeat{.kind = Term::Kind::repeat, .most = unbounded};
      if (accept("+")) {
        repeat.least = 1;
      } else if (accept("?")) {
        repeat.most = 1;
      } else if (accept("{")) {
        read_counts(repeat);
      } else if (!accept("*")) {
        return term;
      }
      if (term.kind == Term::Kind::at_start || term.kind == Term::Kind::at_end)
        fail("an anchor cannot be repeated");
      if (depth > max_nesting) fail("repeats are nested too deeply");
      repeat.parts.push_back(std::move(term));
      term = std::move(repeat);
    }
  }

  void read_counts(Term& repeat) {
    repeat.least = repeat.most = read_count();
    if (accept(",")) repeat.most = rest().starts_with('}') ? unbounded : read_count();
    if (!accept("}")) fail("a '{' is not closed");
    if (repeat.most != unbounded && repeat.most < repeat.least)
      fail("the counts of a repeat are the wrong way round");
  }

  int read_count() {
    std::uint16_t count = 0;
    const auto [end, failure] = std::from_chars(rest().begin(), rest().end(), count);
    if (failure != std::errc{}) fail("a repeat needs a count from 0 to 65535");
    at_ = end - pattern_.begin();
    return count;
  }

  // As in SystemTap, and unlike POSIX, a backslash escapes inside brackets too.
  std::uint8_t read_byte() {
    if (accept("\\") && rest().empty()) fail("the pattern ends in a backslash");
    return pattern_[at_++];
  }

  ByteSet read_brackets() {
    const bool negated = accept("^");
    ByteSet bytes;
    do {
      if (rest().empty()) fail("a '[' is not closed");
      if (rest().starts_with("[:") && rest().find(":]", 2) != std::string_view::npos) {
        bytes |= read_named_class();
        continue;
      }
      const int low = read_byte();
      const int high = rest().size() > 1 && rest()[1] != ']' && accept("-") ? read_byte() : low;
      if (high < low) fail("a range of characters is the wrong way round");
      for (int byte = low; byte <= high; ++byte) bytes.set(byte);
    } while (!accept("]"));
    return negated ? ~bytes : bytes;
  }

  ByteSet read_named_class() {
    const std::string_view name = rest().substr(2, rest().find(":]", 2) - 2);
    for (const NamedClass& named : named_classes) {
      if (named.name != name) continue;
      at_ += name.size() + 4;
      ByteSet bytes;
      for (int byte = 0; byte < 128; ++byte) bytes[byte] = named.contains(byte) != 0;
      return bytes;
    }
    fail(fmt::format("unknown character class '{}'", name));
  }

  std::string_view pattern_;
  std::size_t at_ = 0;
  std::uint32_t group_count_ = 0;
};

// Thompson's construction, from the end backwards, so that each piece knows what follows it.
class GraphBuilder {
 public:
  std::vector<Node> nodes{Node{}};
  static constexpr NodeId accept = 0;

  NodeId build(const Term& term, NodeId next) {
    if (++steps_ > 10 * max_nodes || nodes.size() > max_nodes) {
      throw PatternError("the pattern is too large once its repeats are written out");
    }
    switch (term.kind) {
      case Term::Kind::bytes: return add({.kind = Node::Kind::bytes, .next = next, .bytes = term.bytes});
      case Term::Kind::at_start: return add({Node::Kind::at_start, next});
      case Term::Kind::at_end: return add({Node::Kind::at_end, next});
      case Term::Kind::choice: return build_choice(term, next);
      case Term::Kind::repeat: return build_repeat(term, next);
      case Term::Kind::group:
        return add_tag(2 * term.group, build(term.parts[0], add_tag(2 * term.group + 1, next)));
      case Term::Kind::sequence: break;
    }
    for (auto part = term.parts.rbegin(); part != term.parts.rend(); ++part) next = build(*part, next);
    return next;
  }

 private:
  NodeId add(const Node& node) {
    nodes.push_back(node);
    return nodes.size() - 1;
  }
  NodeId add_tag(std::uint32_t tag, NodeId next) {
    return add({.kind = Node::Kind::tag, .next = next, .tag = tag});
  }
  NodeId add_fork(NodeId preferred, NodeId other) { return add({Node::Kind::fork, preferred, other}); }

  NodeId build_choice(const Term& choice, NodeId next) {
    NodeId entry = build(choice.parts.back(), next);
    for (auto part = choice.parts.rbegin() + 1; part != choice.parts.rend(); ++part) {
      entry = add_fork(build(*part, next), entry);
    }
    return entry;
  }

  NodeId build_repeat(const Term& repeat, NodeId next) {
    const Term& body = repeat.parts[0];
    NodeId entry = next;
    int required = repeat.least;
    if (repeat.most == unbounded) {
      const NodeId again = add_fork(next, next);
      const NodeId once = build(body, again);
      nodes[again].next = once;
      entry = required-- > 0 ? once : add_fork(once, next);
    }
    for (int extra = repeat.least; extra < repeat.most; ++extra) entry = add_fork(build(body, entry), next);
    for (; required > 0; --required) entry = build(body, entry);
    return entry;
  }

  std::size_t steps_ = 0;
};

}  // namespace

Nfa parse_pattern(std::string_view pattern) {
  PatternReader reader(pattern.substr(0, pattern.find('\0')));
  const Term whole = reader.read_group(0);
  GraphBuilder builder;
  const NodeId start = builder.build(whole, GraphBuilder::accept);
  return {std::move(builder.nodes), start, reader.group_count()};
}

}  // namespace spile::regex
