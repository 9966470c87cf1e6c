// process.begin, .end, .thread.* and .syscall: kernel events that a guard narrows to the chosen processes.
#include <filesystem>

#include "compiler/probes/kernel_code.hpp"
#include "compiler/probes/programs.hpp"
#include "compiler/probes/sysroot.hpp"
#include "compiler/probes/system_calls.hpp"
#include "platform/base/text.hpp"
#include "platform/system/processes.hpp"

namespace spile::probes {
namespace {

constexpr const char* interrupted_check = "__in_process_that_staprun_interrupted";

// These probes compare paths and read no file, so a program that is installed later is matched then.
std::vector<std::string> program_paths(const Request& request) {
  const std::string* name = request.text("process");
  if (!name) return {""};
  const std::string here = request.options.sysroot + *name;
  if (!name->starts_with('/') || has_wildcard(*name) || std::filesystem::exists(here))
    return find_programs(request);
  request.result.notes.push_back(*name + " does not exist yet");
  return {std::filesystem::weakly_canonical(here)};
}

// `check` takes a process id and a program's path; 0 and "" stand for any.
void add_guarded(const Request& request, const std::vector<Match>& events, const std::string& check) {
  for (const std::string& path : program_paths(request)) {
    for (Match match : events) {
      match.site.point =
          to_string(path.empty() ? request.point : with_argument(request.point, "process", path));
      match.site.function.clear();
      // The site is in the kernel, but the tapset's register() is to give the program's registers.
      if (!request.has("syscall")) match.strings["$$__task_registers"] = "";
      const abi::ProcessChoice choice{request.number_or("process", 0), on_target(request.options, path)};
      if (check == interrupted_check) std::get<abi::KernelCodeEvent>(match.site.event).interrupted = {choice};
      match.guard = Guard{check, {choice.pid, path_for_owner(choice.path)}};
      request.result.matches.push_back(std::move(match));
    }
  }
}

std::vector<Match> entry_of(const Request& request, const std::string& function) {
  std::vector<Match> found = match_symbols(request, request.catalog.kernel().image(), function, false);
  if (found.empty()) fail("this kernel has no function " + function + ", which such probes rely on");
  return found;
}

const char* thread_check(const Request& request) {
  return request.has("thread") ? "__in_probed_other_thread" : "__in_probed_main_thread";
}

void resolve_begin(const Request& request) {
  // The first thing that a new task runs, so that the handler sees it and not its parent.
  add_guarded(request, entry_of(request, "schedule_tail"), thread_check(request));
  if (request.has("thread")) return;
  Match exec;
  exec.site.event = abi::TracepointEvent{"kernel", "sched_process_exec"};
  add_guarded(request, {exec}, "__in_probed_process");
  add_guarded(request, entry_of(request, "get_signal"), interrupted_check);
}

void resolve_end(const Request& request) {
  // At sched_process_exit the task has already let go of its memory, and with that of its program.
  add_guarded(request, entry_of(request, "do_exit"), thread_check(request));
  if (!request.has("thread") && request.text("process"))
    add_guarded(request, entry_of(request, "begin_new_exec"), "__in_probed_process");
}

void resolve_system_call(const Request& request) {
  add_guarded(request, match_any_system_call(request), "__in_probed_process");
}

}  // namespace

std::vector<Rule> task_rules() {
  return {
      {{"process{,(string),(number)}{,.thread}.begin"}, resolve_begin},
      {{"process{,(string),(number)}{,.thread}.end"}, resolve_end},
      {{"process{,(string),(number)}.syscall{,.return}"}, resolve_system_call},
  };
}

}  // namespace spile::probes
