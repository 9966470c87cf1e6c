// kernel.syscall, on which the syscall.* aliases are built. A call has one site for 64-bit programs and one
// for 32-bit programs. All sites have the same variables, so that any number of them can share a handler.
#include "compiler/probes/system_calls.hpp"

#include <fmt/core.h>

#include <array>
#include <map>

namespace spile::probes {
namespace {

using debuginfo::Expression;
using debuginfo::Term;
using ir::Register;
using NumberTable = std::map<std::string_view, std::int32_t>;

// Calls that the build machine's headers may be too old to have. Both conventions number them alike.
NumberTable with_recent_calls(NumberTable table) {
  table.insert({{"cachestat", 451},
                {"fchmodat2", 452},
                {"map_shadow_stack", 453},
                {"futex_wake", 454},
                {"futex_wait", 455},
                {"futex_requeue", 456},
                {"statmount", 457},
                {"listmount", 458},
                {"lsm_get_self_attr", 459},
                {"lsm_set_self_attr", 460},
                {"lsm_list_modules", 461},
                {"mseal", 462}});
  return table;
}

const NumberTable& numbers(bool is_32_bit) {
  static const NumberTable native = with_recent_calls({
#include "system_calls_64.inc"
  });
  static const NumberTable compatible = with_recent_calls({
#include "system_calls_32.inc"
  });
  return is_32_bit ? compatible : native;
}

Expression is_32_bit() { return {{{Term::Kind::site_number, 0}}}; }

Expression argument(std::size_t index) {
  constexpr std::array native{Register::di,  Register::si, Register::dx,
                              Register::r10, Register::r8, Register::r9};
  constexpr std::array compatible{Register::bx, Register::cx, Register::dx,
                                  Register::si, Register::di, Register::bp};
  Expression choice = is_32_bit();
  for (const Expression& arm :
       {Expression::in_register(compatible[index]).apply(ir::Op::bit_and, Expression::constant(UINT32_MAX)),
        Expression::in_register(native[index])})
    choice.terms.insert(choice.terms.end(), arm.terms.begin(), arm.terms.end());
  choice.terms.push_back({Term::Kind::select});
  return choice;
}

debuginfo::ScopePtr make_scope(debuginfo::Binary& image, bool on_return) {
  const auto integer = [](std::string name, Expression value, bool is_parameter) {
    return debuginfo::Variable{std::move(name), &debuginfo::integer_type(),
                               debuginfo::Location::of_value(std::move(value)), is_parameter};
  };
  debuginfo::Scope::Contents contents;
  // The caller's registers are kept until it resumes, so the arguments are still there at the return.
  for (std::size_t i = 0; i < 6; ++i)
    contents.variables.push_back(integer(fmt::format("arg{}", i + 1), argument(i), true));
  contents.variables.push_back(integer("syscall", Expression::in_register(Register::orig_ax), false));
  contents.variables.push_back(integer("is_32_bit", is_32_bit(), false));
  if (on_return) contents.result = integer("return", Expression::in_register(Register::ax), false);
  return std::make_shared<debuginfo::Scope>(
      debuginfo::Scope::Origin{.binary = &image, .is_return = on_return}, std::move(contents));
}

class MatchMaker {
 public:
  explicit MatchMaker(const Request& request)
      : request_(request),
        on_return_(request.has("return")),
        entry_scope_(make_scope(request.catalog.kernel().image(), false)),
        scope_(on_return_ ? make_scope(request.catalog.kernel().image(), true) : entry_scope_) {}

  [[nodiscard]] Match make(const std::string& name, std::int32_t number, bool is_32_bit) const {
    Match entry;
    entry.site.event = abi::SystemCallEvent{name, number, is_32_bit};
    entry.site.point =
        to_string(name.empty() ? request_.point : with_argument(request_.point, "syscall", name));
    entry.site.function = name.empty() ? "" : "sys_" + name;
    entry.site.module = "kernel";
    entry.site.numbers = {is_32_bit ? 1 : 0};
    entry.scope = entry_scope_;
    if (!on_return_) return entry;

    Match match = entry;
    match.is_return = std::get<abi::SystemCallEvent>(match.site.event).on_return = true;
    match.scope = scope_;
    match.make_entry = [entry] { return entry; };
    return match;
  }

 private:
  const Request& request_;
  bool on_return_;
  debuginfo::ScopePtr entry_scope_, scope_;
};

void resolve_named(const Request& request) {
  const std::string& pattern = *request.text("syscall");
  const MatchMaker maker(request);
  const std::size_t before = request.result.matches.size();
  std::vector<std::string_view> known;
  for (const bool is_32_bit : {false, true}) {
    for (const auto& [name, number] : numbers(is_32_bit)) {
      if (!is_32_bit) known.push_back(name);
      if (matches(pattern, name))
        request.result.matches.push_back(maker.make(std::string(name), number, is_32_bit));
    }
  }
  if (request.result.matches.size() == before)
    fail(fmt::format("no system call \"{}\"", pattern), similar(pattern, known));
}

void resolve_any(const Request& request) {
  for (Match& match : match_any_system_call(request)) request.result.matches.push_back(std::move(match));
}

}  // namespace

std::vector<Match> match_any_system_call(const Request& request) {
  const MatchMaker maker(request);
  return {maker.make("", abi::SystemCallEvent::any, false), maker.make("", abi::SystemCallEvent::any, true)};
}

std::vector<Rule> system_call_rules() {
  return {
      {{"kernel.syscall(string){,.return,.return.maxactive(number)}"}, resolve_named},
      {{"kernel.syscall{,.return}"}, resolve_any},
  };
}

}  // namespace spile::probes
