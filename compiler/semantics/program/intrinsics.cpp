#include "compiler/semantics/program/intrinsics.hpp"

#include <fmt/core.h>

#include "platform/arch/arch.hpp"
#include "platform/bundle/stack_query.hpp"

namespace spile::semantics {
namespace {

using ir::Op;
using Form = Intrinsic::Form;
constexpr ir::Type nothing = ir::Type::nothing;
constexpr ir::Type integer = ir::Type::integer;
constexpr ir::Type string = ir::Type::string;

// Adds one intrinsic for each of these values of the operation's detail.
template <typename Detail>
void add_family(std::vector<Intrinsic>& table, Op op, ir::Type result,
                std::initializer_list<std::pair<const char*, Detail>> members) {
  for (const auto& [name, detail] : members)
    table.push_back({name, op, result, {}, static_cast<std::int64_t>(detail)});
}

// By role for the tapset at large, and by each processor's own names for its folder there.
void add_registers(std::vector<Intrinsic>& table) {
  const auto add = [&](const char* name, ir::Register which) {
    // Processors that share a name for a register give it the same role.
    if (std::ranges::count(table, std::string("__register_") + name, &Intrinsic::name) != 0) return;
    table.push_back({std::string("__register_") + name,
                     Op::read_register,
                     ir::Type::integer,
                     {},
                     static_cast<std::int64_t>(which)});
  };
  add("pc", ir::Register::pc);
  add("result", ir::Register::result);
  add("system_call_number", ir::Register::system_call_number);
  for (const Arch* arch : Arch::all()) {
    for (std::size_t number = 0; number < arch->registers.size(); ++number)
      add(arch->registers[number].name, static_cast<ir::Register>(number));
  }
}

void add_loads(std::vector<Intrinsic>& table, const char* name, ir::Space space) {
  const auto subject = static_cast<std::uint32_t>(space);
  for (const int size : {1, 2, 4, 8}) {
    table.push_back({fmt::format("__{}_load{}", name, size), Op::load, integer, {integer}, size, subject});
  }
  table.push_back(
      {fmt::format("__{}_string", name), Op::load_string, string, {integer, integer}, 0, subject});
}

void add_stack_query(std::vector<Intrinsic>& table, std::string name, ir::StackQuery query,
                     std::int64_t detail) {
  const auto [parameters, result] = ir::signature_of(query);
  table.push_back(
      {std::move(name), Op::stack, result, parameters, detail, static_cast<std::uint32_t>(query)});
}

void add_stacks(std::vector<Intrinsic>& table, const std::string& prefix, std::int64_t space) {
  using ir::StackQuery;
  add_stack_query(table, prefix + "unwind", StackQuery::unwind, space);
  add_stack_query(table, prefix + "frame", StackQuery::frame, space);
  constexpr std::pair<const char*, spile_stack_style> styles[] = {{"addresses", SPILE_STYLE_ADDRESSES},
                                                                  {"callers", SPILE_STYLE_CALLERS},
                                                                  {"simple", SPILE_STYLE_SIMPLE},
                                                                  {"listed", SPILE_STYLE_LISTED},
                                                                  {"folded", SPILE_STYLE_FOLDED},
                                                                  {"full", SPILE_STYLE_FULL},
                                                                  {"full_lines", SPILE_STYLE_FULL_LINES},
                                                                  {"brief", SPILE_STYLE_BRIEF},
                                                                  {"entry", SPILE_STYLE_ENTRY},
                                                                  {"name", SPILE_STYLE_NAME},
                                                                  {"data", SPILE_STYLE_DATA},
                                                                  {"module", SPILE_STYLE_MODULE},
                                                                  {"file_line", SPILE_STYLE_FILE_LINE},
                                                                  {"file", SPILE_STYLE_FILE},
                                                                  {"line", SPILE_STYLE_LINE}};
  for (const auto& [name, style] : styles) {
    if (spile_style_is_of_one_address(style)) {
      add_stack_query(table, prefix + name, StackQuery::name, space | style);
    } else {
      add_stack_query(table, prefix + "frames_" + name, StackQuery::frames, space | style);
      add_stack_query(table, prefix + "names_" + name, StackQuery::names, space | style);
    }
  }
}

void add_languages(std::vector<Intrinsic>& table) {
  using ir::StackQuery;
  const auto add = [&](const char* name, StackQuery query) {
    add_stack_query(table, name, query, SPILE_STACK_USER | SPILE_STACK_MIXED);
  };
  add("__find_runtime", StackQuery::find_runtime);
  add("__python_frame", StackQuery::python_frame);
  add("__unwind_python", StackQuery::unwind_python);
  add("__unwind_java", StackQuery::unwind_java);
  add("__goroutine", StackQuery::goroutine);
  add("__mixed_frames", StackQuery::frames);
}

void add_site_tests(std::vector<Intrinsic>& table) {
  const auto add = [&](const char* name, int kinds) {
    add_stack_query(table, name, ir::StackQuery::site_is, kinds);
  };
  constexpr int user_return = ir::uretprobe_site | ir::return_instruction_site;
  constexpr int user_code = ir::uprobe_site | user_return;
  constexpr int system_call = ir::system_call_site | ir::system_call_return_site;
  constexpr int sample = ir::profile_site | ir::counter_site | ir::watch_site;
  constexpr int with_address =
      ir::kprobe_site | ir::kernel_entry_site | ir::kretprobe_site | user_code | sample;
  add("__at_begin_or_end", ir::lifecycle_site);
  add("__at_timer", ir::timer_site);
  add("__at_file", ir::file_site);
  add("__at_kprobe", ir::kprobe_site | ir::kernel_entry_site);
  add("__at_kernel_entry", ir::kernel_entry_site);
  add("__at_kretprobe", ir::kretprobe_site);
  add("__at_user_probe", user_code);
  add("__at_tracepoint", ir::tracepoint_site | system_call);
  add("__at_system_call", system_call);
  add("__at_sample", sample);
  add("__at_profile_timer", ir::profile_site);
  add("__at_data_breakpoint", ir::watch_site);
  add("__at_packet", ir::packet_site);
  add("__at_return", ir::kretprobe_site | user_return | ir::system_call_return_site);
  add("__at_return_instruction", ir::return_instruction_site);
  add("__has_address", with_address);
  add("__site_has_registers", ir::sites_with_registers);
}

std::vector<Intrinsic> make_table() {
  std::vector<Intrinsic> table = {
      {"__length", Op::length, integer, {string}},
      {"__byte_at", Op::byte_at, integer, {string, integer}},
      {"__substring", Op::substring, string, {string, integer, integer}},
      {"__raise", Op::raise, nothing, {string}},
      {"__exit", Op::exit, nothing},
      {"__abort", Op::exit, nothing, {}, 0, 0, Form::abort},
      {"__warn", Op::print, nothing, {string}, std::int64_t(ir::Stream::warning), 0, Form::message},
      {"__shell", Op::print, nothing, {string}, std::int64_t(ir::Stream::shell_command), 0, Form::message},
      {"__print_to_file", Op::print, nothing, {string}, std::int64_t(ir::Stream::file), 0, Form::message},
      {"__next_output",
       Op::print,
       nothing,
       {string},
       std::int64_t(ir::Stream::next_output),
       0,
       Form::message},
      {"__signal", Op::signal, integer, {integer}},
      {"__task_name", Op::task_name, string},
      {"__argument", Op::argument, integer, {integer}, 0, 0, Form::literal_detail},
      {"__site_number", Op::site_number, integer, {integer}, 0, 0, Form::literal_detail},
      {"__divide_unsigned", Op::divide_unsigned, integer, {integer, integer}},
      {"__remainder_unsigned", Op::remainder_unsigned, integer, {integer, integer}},
      {"__less_unsigned", Op::less_unsigned, integer, {integer, integer}},
      {"__bucket", Op::bucket, integer, {integer, integer}},
      {"__max_string_length", Op::copy, integer, {}, 0, 0, Form::string_limit},
      {"__kernel_symbol", Op::address, integer, {string}, 0, 0, Form::kernel_symbol},
      {"__script_name", Op::copy, string, {}, 0, 0, Form::script_name},
  };
  using ir::Context, ir::SiteString;
  add_family<Context>(table, Op::context, integer,
                      {{"__pid_tgid", Context::pid_tgid},
                       {"__uid_gid", Context::uid_gid},
                       {"__cpu", Context::cpu},
                       {"__task", Context::task},
                       {"__monotonic_ns", Context::monotonic_ns},
                       {"__wall_clock_ns", Context::wall_clock_ns},
                       {"__random", Context::random},
                       {"__target_pid", Context::target_pid},
                       {"__staprun_pid", Context::staprun_pid},
                       {"__online_cpus", Context::online_cpus},
                       {"__timezone_offset", Context::timezone_offset},
                       {"__page_size", Context::page_size},
                       {"__any_task", Context::any_task}});
  add_registers(table);
  add_family<SiteString>(table, Op::site_string, string,
                         {{"__site_point", SiteString::point},
                          {"__site_name", SiteString::name},
                          {"__site_function", SiteString::function},
                          {"__site_module", SiteString::module}});
  add_loads(table, "kernel", ir::Space::kernel);
  add_loads(table, "user", ir::Space::user);
  add_stacks(table, "__kernel_", 0);
  add_stacks(table, "__user_", SPILE_STACK_USER);
  add_stack_query(table, "__user_address", ir::StackQuery::user_address, SPILE_STACK_USER);
  add_stack_query(table, "__user_locate", ir::StackQuery::locate, SPILE_STACK_USER);
  add_languages(table);
  add_site_tests(table);
  return table;
}

}  // namespace

const std::vector<Intrinsic>& intrinsics() {
  static const std::vector<Intrinsic> table = make_table();
  return table;
}

const Intrinsic* find_intrinsic(std::string_view name) {
  if (!name.starts_with("__")) return nullptr;
  for (const Intrinsic& intrinsic : intrinsics()) {
    if (intrinsic.name == name) return &intrinsic;
  }
  return nullptr;
}

}  // namespace spile::semantics
