#include "compiler/probes/code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <set>

#include "compiler/debuginfo/model/names.hpp"
#include "compiler/probes/code_pattern.hpp"
#include "compiler/probes/whereabouts.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

using debuginfo::Address;
using debuginfo::Binary;
using debuginfo::CodeLine;
using debuginfo::Function;

constexpr std::size_t many_functions = 32;

std::string describe(const Binary& binary) {
  if (binary.kind() == Binary::Kind::kernel) return "the kernel";
  return (binary.kind() == Binary::Kind::module ? "module " : "") + binary.name();
}

std::string located(std::string_view name, std::string_view file, int line) {
  return file.empty() ? std::string(name) : fmt::format("{}@{}:{}", name, file, line);
}

Match make_match(const CodeOwner& owner, const CodePlace& place, const Point& point) {
  Match match;
  match.site.event = owner.make_event(place);
  match.site.point = to_string(point);
  match.site.function = place.scoped_name.empty() ? place.function.name : place.scoped_name;
  match.site.module = owner.binary.name();
  match.is_return = place.on_return;
  if (place.on_return) {
    match.scope = owner.binary.scope_at_return(place.function);
  } else if (place.address == place.function.entry && !place.function.is_fragment && !place.view) {
    match.scope = owner.binary.scope_at_entry(place.function);
  } else {
    match.scope = owner.binary.scope_at(place.function, place.address, place.view);
  }
  if (owner.complete) owner.complete(place, match);
  return match;
}

std::optional<Match> make_entry(const CodeOwner& owner, CodePlace place, const Point& point,
                                const debuginfo::Scope& scope) {
  if (!place.on_return && !place.is_call()) {
    if (!scope.contents().function_entry) return std::nullopt;
    place.address = *scope.contents().function_entry;
    // Its handler reads plain registers, so it needs neither the real function's name nor its prototype.
    place.function = {.name = place.function.name, .entry = place.address, .is_clone = true};
  }
  place.on_return = false;
  try {
    return make_match(owner, place, point);
  } catch (const Unresolved&) {
    return std::nullopt;
  }
}

std::optional<Match> after_prologue(const CodeOwner& owner, CodePlace place, const Point& point) {
  const std::optional<Address> address = owner.binary.prologue_end(place.function);
  if (!address) return std::nullopt;
  place.address = *address;
  try {
    return make_match(owner, place, point);
  } catch (const Unresolved&) {
    return std::nullopt;
  }
}

// Looks for the sites of one request in one binary.
class Search {
 public:
  Search(const Request& request, const CodeOwner& owner)
      : request_(request), owner_(std::make_shared<CodeOwner>(owner)), binary_(owner.binary) {
    const auto kind = std::find_if(request.point.begin(), request.point.end(), [](const Component& part) {
      return part.name == "function" || part.name == "statement" || part.name == "inline";
    });
    point_ = owner.prefix;
    subject_ = point_.size();
    point_.insert(point_.end(), kind, request.point.end());
    if (const auto* text = std::get_if<std::string>(&kind->argument)) pattern_ = parse_code_pattern(*text);
  }

  void run() {
    const std::size_t before = request_.result.matches.size();
    if (const auto* address = std::get_if<std::int64_t>(&point_[subject_].argument)) {
      at_address(static_cast<Address>(*address));
    } else if (request_.has("label")) {
      at_labels();
    } else if (request_.has("callee") || request_.has("callees")) {
      at_callees();
    } else if (request_.has("statement") && !pattern_.lines.empty()) {
      at_lines();
    } else {
      at_functions();
    }
    if (refusal_ && request_.result.matches.size() == before) throw Unresolved{*refusal_};
    // Whoever pairs calls with returns must know that some returns will be missing.
    const bool matters = binary_.kind() == Binary::Kind::user && loses_returns_;
    if (refusal_)
      (matters ? request_.result.warnings : request_.result.notes)
          .push_back(
              fmt::format("{} sites were left out; the first because {}", refused_, refusal_->message));
  }

  // Called only when nothing was found anywhere, since it is slow.
  [[noreturn]] void explain_absence() {
    if (!pattern_.file.empty() && binary_.source_files(pattern_.file).empty()) {
      fail(fmt::format("no source file \"{}\" in {}", pattern_.file, describe(binary_)),
           similar(pattern_.file, binary_.source_files("*")));
    }
    const std::vector<Function> named = binary_.functions({pattern_.function, pattern_.file});
    if (named.empty()) {
      if (const std::string place = whereabouts(request_, binary_, pattern_.function); !place.empty())
        fail(
            fmt::format("no match for function \"{}\" in {}{}", pattern_.function, describe(binary_), place));
      fail(fmt::format(
               "no match for function \"{}\" in {}{}", pattern_.function, describe(binary_),
               binary_.has_dwarf() ? "" : "; if it is inlined or static, " + binary_.missing_dwarf_advice()),
           similar(pattern_.function, binary_.function_names()));
    }
    if (request_.has("statement")) explain_missing_line();
    const auto is_inlined = [](const Function& function) { return function.is_inlined; };
    if (!request_.has("inline") && std::all_of(named.begin(), named.end(), is_inlined) &&
        (request_.has("return") || request_.has("call")))
      fail(fmt::format("\"{}\" is always inlined, so it has no call or return to probe", pattern_.function));
    fail(fmt::format("no match for {} in {}", to_string({point_.begin() + subject_, point_.end()}),
                     describe(binary_)));
  }

 private:
  void require_dwarf(std::string_view what) {
    if (binary_.has_dwarf()) return;
    fail(fmt::format("{} in {} need debug information; {}", what, describe(binary_),
                     binary_.missing_dwarf_advice()));
  }

  void refuse(Failure why) {
    ++refused_;
    if (!refusal_) refusal_ = std::move(why);
  }

  Match* add(const CodePlace& place, const Point& point) {
    try {
      Match match = make_match(*owner_, place, point);
      if (!match.guard) match.guard = owner_->guard;
      match.make_entry = [owner = owner_, place, point, scope = match.scope] {
        return make_entry(*owner, place, point, *scope);
      };
      return &request_.result.matches.emplace_back(std::move(match));
    } catch (const Unresolved& unresolved) {
      loses_returns_ |= place.on_return && place.function.name != "_start";
      refuse(unresolved.failure);
      return nullptr;
    }
  }

  // With as many of its scopes as the pattern has.
  std::string name_of(const Function& function) {
    const bool has_scopes = pattern_.function.find("::") != std::string::npos;
    const auto scoped = has_scopes
                            ? debuginfo::match_scopes(pattern_.function, binary_.qualified_name(function))
                            : std::nullopt;
    return scoped.value_or(std::string(function.name));
  }

  std::string definition_of(const Function& function) {
    return located(name_of(function), function.file, function.line);
  }

  [[nodiscard]] Point naming(std::string subject) const {
    Point point = point_;
    point[subject_].argument = std::move(subject);
    return point;
  }

  std::vector<Function> find_functions() {
    if (!pattern_.file.empty()) require_dwarf("source files");
    if (pattern_.relative) fail("a line relative to a function's start needs .statement");
    const int line = pattern_.single_line();
    const bool only_calls = !request_.has("callee") &&
                            (request_.has("call") || request_.has("return") || request_.has("exported"));
    std::vector<Function> found = binary_.functions({pattern_.function, pattern_.file, line, only_calls});
    if (line != 0 || pattern_.lines.empty() || pattern_.selects(INT_MAX)) return found;

    std::set<Address> spanning;
    for (const CodeLine& statement : binary_.statements({pattern_.function, pattern_.file}))
      if (pattern_.selects(statement.line) && pattern_.selects_file(statement.file))
        spanning.insert(statement.function.entry);
    std::erase_if(found, [&](const Function& function) {
      return !spanning.contains(function.entry) && !pattern_.selects(function.line);
    });
    return found;
  }

  bool is_exported(const Function& function) {
    if (function.is_inlined) return false;
    if (binary_.kind() == Binary::Kind::user) return function.is_external;
    return request_.catalog.kernel().is_exported(function.name);
  }

  bool passes_filters(const Function& function) {
    if (request_.has("inline")) return function.is_inlined;
    if (request_.has("exported")) return is_exported(function);
    return !function.is_inlined || !(request_.has("call") || request_.has("return"));
  }

  void refuse_indirect(const Function& function) {
    std::vector<std::string> variants;
    if (!has_wildcard(pattern_.function))
      for (const Function& variant : binary_.functions({fmt::format("__{}_*", function.name)}))
        if (!variant.is_inlined && !variant.is_indirect) variants.emplace_back(variant.name);
    refuse({fmt::format("\"{0}\" is an indirect function: its code only chooses an implementation, once. "
                        "Probe the implementations, or .plt(\"{0}\") in the program that calls it",
                        function.name),
            std::move(variants)});
  }

  void at_functions() {
    if (request_.has("inline")) require_dwarf("inlined functions");
    const std::vector<Function> functions = find_functions();
    const bool on_return = request_.has("return");
    const std::size_t inlined = std::count_if(functions.begin(), functions.end(),
                                              [](const Function& function) { return function.is_inlined; });
    for (const Function& function : functions) {
      if (!passes_filters(function)) continue;
      if (function.is_indirect) {
        refuse_indirect(function);
        continue;
      }
      const CodePlace place{function,  function.entry,
                            on_return, functions.size() - inlined > many_functions,
                            {},        name_of(function)};
      const Point point = naming(definition_of(function));
      Match* match = add(place, point);
      if (match && !on_return && binary_.kind() == Binary::Kind::user)
        match->after_prologue = [owner = owner_, place, point] {
          return after_prologue(*owner, place, point);
        };
    }
    if (on_return && inlined > 0 && inlined < functions.size() && !has_wildcard(pattern_.function)) {
      request_.result.warnings.push_back(
          fmt::format("cannot probe .return of {} inlined copies of {}", inlined, pattern_.function));
    }
    if (!functions.empty() && !binary_.has_dwarf() && !on_return && !request_.has("call")) {
      request_.result.notes.push_back(
          fmt::format("without debug information for {}, inlined calls of \"{}\" go unseen",
                      describe(binary_), pattern_.function));
    }
  }

  void at_address(Address address) {
    const std::optional<Function> function = binary_.function_at(address);
    if (!function && binary_.kind() == Binary::Kind::user) return at_unnamed_address(address);
    if (!function) fail(fmt::format("no function of {} holds the address {:#x}", describe(binary_), address));
    if (request_.has("function")) {
      if (passes_filters(*function)) add({*function, function->entry, request_.has("return")}, point_);
      return;
    }
    // Only a known boundary is safe: a breakpoint inside an instruction would corrupt it.
    const std::optional<CodeLine> statement = binary_.statement_at(address);
    const Address boundary = statement ? statement->address : function->entry;
    const bool is_checked =
        !statement && binary_.kind() == Binary::Kind::user && binary_.starts_instruction(address);
    if (boundary != address && !is_checked && !request_.options.guru) {
      fail(fmt::format("address {:#x} does not match the beginning of a statement; -g would allow it",
                       address),
           {fmt::format("{:#x}", boundary)});
    }
    add({*function, address}, point_);
  }

  // In a stripped program, only the tables for unwinding tell where it is safe to put a breakpoint.
  void at_unnamed_address(Address address) {
    if (!binary_.starts_instruction(address) && !request_.options.guru) {
      fail(
          fmt::format("no function of {} holds the address {:#x}, and no instruction is known to start "
                      "there; -g would allow it",
                      describe(binary_), address));
    }
    if (request_.has("function") && binary_.has_no_frame_at(address) == false)
      fail(fmt::format("{:#x} is not the start of a function of {}; .statement can probe it", address,
                       describe(binary_)));
    add({.function = {.entry = address},
         .address = address,
         .on_return = request_.has("return"),
         .scoped_name = fmt::format("{:#x}", address)},
        point_);
  }

  [[nodiscard]] int line_of(const CodeLine& statement) const {
    return statement.line - (pattern_.relative ? statement.function.line : 0);
  }

  std::vector<CodeLine> find_statements(int line) {
    std::vector<CodeLine> found = binary_.statements({pattern_.function, pattern_.file, line});
    std::erase_if(found, [&](const CodeLine& statement) {
      // A relative line counts from the named function, not from one that is inlined into it.
      return !pattern_.selects_file(statement.file) ||
             (pattern_.relative && !has_wildcard(pattern_.function) &&
              !pattern_.function.ends_with(statement.function.name));
    });
    return found;
  }

  // For each wanted line, the closest that has code; the later one wins a tie.
  [[nodiscard]] std::set<int> nearest_lines(const std::vector<CodeLine>& statements) const {
    std::set<int> with_code, nearest;
    for (const CodeLine& statement : statements) with_code.insert(line_of(statement));
    if (with_code.empty()) return nearest;
    for (const LineRange& range : pattern_.lines) {
      for (const int wanted : {range.first, range.last}) {
        auto after = with_code.lower_bound(wanted);
        if (after == with_code.end() ||
            (after != with_code.begin() && wanted - *std::prev(after) < *after - wanted))
          --after;
        nearest.insert(*after);
      }
    }
    return nearest;
  }

  void at_lines() {
    require_dwarf("statements");
    const std::vector<CodeLine> statements = find_statements(pattern_.single_line());
    const std::set<int> nearest = request_.has("nearest") ? nearest_lines(statements) : std::set<int>();
    for (const CodeLine& statement : statements) {
      if (!pattern_.selects(line_of(statement)) && !nearest.contains(line_of(statement))) continue;
      const std::string name = name_of(statement.function);
      add({.function = statement.function,
           .address = statement.address,
           .view = statement.view,
           .scoped_name = name},
          naming(located(name, statement.file, statement.line)));
    }
  }

  [[noreturn]] void explain_missing_line() {
    const int wanted = pattern_.lines.empty() ? 0 : pattern_.lines.front().first;
    std::vector<CodeLine> statements = find_statements(pattern_.single_line());
    if (statements.empty()) statements = find_statements(0);
    std::set<int> with_code;
    for (const CodeLine& statement : statements) with_code.insert(line_of(statement));
    const char mark = pattern_.relative ? '+' : ':';
    std::vector<std::string> candidates;
    const auto after = with_code.lower_bound(wanted);
    if (after != with_code.begin()) candidates.push_back(fmt::format("{}{}", mark, *std::prev(after)));
    if (after != with_code.end()) candidates.push_back(fmt::format("{}{}", mark, *after));
    fail(fmt::format("no line records for {}{}{} in \"{}\"", pattern_.file, mark, wanted, pattern_.function),
         candidates);
  }

  void at_labels() {
    require_dwarf("labels");
    const debuginfo::FunctionQuery query{pattern_.function, pattern_.file, pattern_.single_line()};
    for (const CodeLine& label : binary_.labels(query, *request_.text("label"))) {
      const Point point = naming(located(label.function.name, label.file, label.line));
      add({.function = label.function, .address = label.address, .view = label.view},
          with_argument(point, "label", std::string(label.label)));
    }
  }

  void at_callees() {
    require_dwarf("callees");
    const std::int64_t depth = request_.number_or("callees", 1);
    if (depth < 1) fail("the depth of .callees must be at least 1");
    std::vector<Function> callers = find_functions();
    std::set<std::pair<Address, std::uint64_t>> seen;
    for (const Function& caller : callers) seen.emplace(caller.entry, caller.die);
    for (std::int64_t level = 0; level < depth && !callers.empty(); ++level) {
      std::vector<Function> next;
      for (const Function& caller : callers) {
        for (const debuginfo::Callee& callee : binary_.callees(caller)) {
          add_callee(caller, callee);
          if (seen.emplace(callee.function.entry, callee.function.die).second)
            next.push_back(callee.function);
        }
      }
      callers = std::move(next);
    }
  }

  void add_callee(const Function& caller, const debuginfo::Callee& callee) {
    const Function& function = callee.function;
    const std::string* wanted = request_.text("callee");
    if (wanted && !matches(parse_code_pattern(*wanted).function, function.name)) return;
    if (!passes_filters(function)) return;
    Point point = naming(definition_of(caller));
    point[subject_ + 1] = {"callee", located(function.name, function.file, function.line)};
    const bool on_return = request_.has("return");
    Match* match = add({function, function.entry, on_return}, point);
    if (!match || function.is_inlined || request_.options.callees_match_all) return;
    // A direct call ends with the distance to its callee, which tells it from every other call of that one.
    const auto distance = static_cast<std::int64_t>(function.entry - callee.return_address);
    const char* check =
        binary_.space() == ir::Space::user ? "__called_in_user_from" : "__called_in_kernel_from";
    match->guard = Guard{check, {distance}, on_return};
  }

  const Request& request_;
  std::shared_ptr<const CodeOwner> owner_;
  Binary& binary_;
  Point point_;              // pp() of a site, before its names are filled in
  std::size_t subject_ = 0;  // the index in `point_` of `function` or `statement`
  CodePattern pattern_;
  std::optional<Failure> refusal_;
  std::size_t refused_ = 0;
  bool loses_returns_ = false;
};

}  // namespace

void resolve_code(const Request& request, const std::vector<CodeOwner>& owners) {
  const std::size_t before = request.result.matches.size();
  std::optional<Failure> first_failure;
  for (const CodeOwner& owner : owners) {
    try {
      Search(request, owner).run();
    } catch (const Unresolved& unresolved) {
      if (!first_failure) first_failure = unresolved.failure;
    }
  }
  if (request.result.matches.size() > before) return;
  if (first_failure) throw Unresolved{*first_failure};
  if (owners.size() != 1) fail(fmt::format("no match in any of {} files", owners.size()));
  const auto explain = [point = request.point, &catalog = request.catalog, &options = request.options,
                        owner = owners.front()] {
    Resolution unused;
    const Request again{point, catalog, options, unused};
    try {
      Search(again, owner).explain_absence();
    } catch (const Unresolved& unresolved) {
      return unresolved.failure;
    }
  };
  throw Unresolved{{.message = fmt::format("no match for {}", to_string(request.point)), .explain = explain}};
}

}  // namespace spile::probes
