#include "compiler/source/other_tracers.hpp"

#include <fmt/args.h>
#include <fmt/core.h>

#include <algorithm>

#include "platform/base/text.hpp"

namespace spile::source {
namespace {

struct Counterpart {
  std::string_view theirs;  // any of these words
  std::string_view ours;
};

constexpr Counterpart words[] = {
    {"str copyinstr", "user_string(ADDRESS), or kernel_string(ADDRESS)"},
    {"nsecs timestamp walltimestamp elapsed", "gettimeofday_ns()"},
    {"comm", "execname()"},
    {"curtask curthread", "task_current()"},
    {"kstack", "sprint_backtrace()"},
    {"ustack", "sprint_ubacktrace()"},
    {"ksym", "symname(ADDRESS)"},
    {"usym", "usymname(ADDRESS)"},
    {"func probefunc", "ppfunc()"},
    {"retval", "$return"},
    {"arg0 arg1 arg2 arg3 arg4 arg5", "$NAME, as stap -L lists it, or long_arg(N), which counts from 1"},
    {"args", "$NAME, as stap -L lists it"},
    {"cgroup", "cgroup_id()"},
    {"rand", "randint(LIMIT)"},
    {"count", "COUNTS[KEY]++"},
    {"sum avg stats", "AGGREGATE <<< VALUE, and later @sum(AGGREGATE) or @avg(AGGREGATE)"},
    {"hist quantize @hist @quantize", "AGGREGATE <<< VALUE, and later print(@hist_log(AGGREGATE))"},
    {"lhist lquantize @lhist",
     "AGGREGATE <<< VALUE, and later print(@hist_linear(AGGREGATE, LOW, HIGH, STEP))"},
    {"clear zero trunc", "delete ARRAY"},
    {"printa", "a foreach loop over the array"},
    {"ntop", "format_ipaddr(ADDRESS, FAMILY)"},
    {"strftime time", "tz_ctime(gettimeofday_s())"},
    {"strcontains", "isinstr(TEXT, PART)"},
};

// Each is tried in turn. A * in theirs stands for one field, which is {N} in ours.
constexpr Counterpart probes[] = {
    {"BEGIN", "begin"},
    {"END", "end"},
    {"tracepoint:syscalls:sys_enter_* t:syscalls:sys_enter_* syscall:*:entry", "syscall.{0}"},
    {"tracepoint:syscalls:sys_exit_* t:syscalls:sys_exit_* syscall:*:return", "syscall.{0}.return"},
    {"tracepoint:*:* t:*:*", R"(kernel.trace("{0}:{1}"))"},
    {"rawtracepoint:* rt:*", R"(kernel.trace("{0}"))"},
    {"kprobe:* k:* fentry:* kfunc:* f:* fbt:*:entry", R"(kernel.function("{0}"))"},
    {"kretprobe:* kr:* fexit:* kretfunc:* fr:* fbt:*:return", R"(kernel.function("{0}").return)"},
    {"uprobe:*:* u:*:*", R"(process("{0}").function("{1}"))"},
    {"uretprobe:*:* ur:*:*", R"(process("{0}").function("{1}").return)"},
    {"usdt:*:*", R"(process("{0}").mark("{1}"))"},
    {"usdt:*:*:*", R"(process("{0}").provider("{1}").mark("{2}"))"},
    {"interval:*:* i:*:*", "timer.{0}({1})"},
    {"profile:hz:* p:hz:*", "timer.profile.freq.hz({0})"},
};

bool fits(std::string_view pattern, const std::vector<std::string_view>& fields,
          fmt::dynamic_format_arg_store<fmt::format_context>& wild) {
  return std::ranges::equal(split(pattern, ":"), fields,
                            [&](std::string_view wanted, std::string_view field) {
                              if (!wanted.ends_with('*')) return wanted == field;
                              wanted.remove_suffix(1);
                              if (field.starts_with(wanted))
                                wild.push_back(std::string(field.substr(wanted.size())));
                              return field.starts_with(wanted);
                            });
}

}  // namespace

std::vector<Note> advice_for_word(std::string_view word) {
  for (const auto& [theirs, ours] : words) {
    if (std::ranges::count(split(theirs), word) != 0)
      return {{{}, fmt::format("in this language, write {}", ours)}};
  }
  return {};
}

std::vector<Note> advice_for_probe(std::string_view text) {
  const std::vector<std::string_view> fields = split(text.substr(0, text.find_first_of(" \t\n{,")), ":");
  for (const auto& [theirs, ours] : probes) {
    for (const std::string_view pattern : split(theirs)) {
      fmt::dynamic_format_arg_store<fmt::format_context> wild;
      if (fits(pattern, fields, wild))
        return {{{}, "in this language, write: probe " + fmt::vformat(ours, wild)}};
    }
  }
  return {};
}

}  // namespace spile::source
