// process(...).function, .statement and .plt.
#include <fmt/core.h>

#include "compiler/probes/exits.hpp"
#include "compiler/probes/programs.hpp"
#include "platform/base/text.hpp"
#include "platform/system/processes.hpp"

namespace spile::probes {
namespace {

constexpr const char* would_corrupt = "{} can return twice, so a return probe would corrupt the program";

constexpr const char* would_kill =
    "the return of {} cannot be probed safely, since {}, and the kernel's return probe kills a program {}";

// A return that only the kernel's probe at `entry` can see.
std::vector<Exit> unsafe_exit(const UserFile& file, std::string_view name, debuginfo::Address entry,
                              const std::string& why, bool is_guru) {
  if (file.binary.is_go()) fail(fmt::format(would_kill, name, why, "that is written in Go"));
  if (!is_guru) fail(fmt::format(would_kill, name, why, "when an exception passes it; -g would allow it"));
  return {{entry, true}};
}

// Assembly code need keep neither the goroutine nor its arguments in registers.
bool is_compiled_go(const debuginfo::Function& function) {
  return !function.file.ends_with(".s") && !function.file.ends_with(".c") &&
         !function.symbol.ends_with(".abi0");
}

bool may_unwind(const UserFile& file) { return has_unwinder(file.binary) || has_unwinder(file.program); }

UserReturn& set_exits(const UserFile& file, debuginfo::Address entry, const std::vector<Exit>& exits,
                      bool unwinds, Match& match) {
  UserReturn& made = match.user_return.emplace();
  made.function = static_cast<std::int64_t>(entry);
  for (const Exit& exit : exits) {
    abi::UserCodeEvent& event =
        made.exits.emplace_back(file.event_at(exit.address, exit.replaces_return_address));
    event.before_return = !exit.replaces_return_address;
    event.tail_calls = exit.tail_calls;
    // Calls that an exception has left would pile up, and a 32-bit function may pop its arguments.
    made.nests |= exit.replaces_return_address && !unwinds;
    made.by_frame &= !exit.replaces_return_address || file.binary.is_64_bit();
  }
  made.nests |= !made.by_frame;
  match.never = exits.empty();
  // The kernel's return probe also fires in processes that only another tracer has chosen.
  if (std::ranges::any_of(exits, &Exit::replaces_return_address)) match.guard = file.guard_with_process();
  return made;
}

// What the sites of one request in one file have in common.
class FileSites {
 public:
  FileSites(const Request& request, UserFile file)
      : file_(std::move(file)),
        warnings_(&request.result.warnings),
        is_guru_(request.options.guru),
        unwinds_(request.has("return") && may_unwind(file_)),
        finder_(file_.binary, unwinds_) {}

  [[nodiscard]] abi::Event event_at(const CodePlace& place) const {
    // The kernel would take the top of the stack for a return address, and overwrite argc.
    if (place.on_return && place.function.name == "_start") fail("_start is not called, so it has no return");
    if (place.on_return && returns_twice(place.function.name))
      fail(fmt::format(would_corrupt, place.function.name));
    if (place.on_return) return abi::UserCodeEvent{.on_return = true};  // Its exits stand in for it.
    return file_.event_at(file_.probed_address(place.address), false);
  }

  void complete(const CodePlace& place, Match& match) {
    const debuginfo::Address probed = file_.probed_address(place.address);
    if (file_.binary.is_go() && file_.binary.is_64_bit() && contains(place.function.name, ".")) {
      // The tapset's int_arg() and its kin ask for these.
      match.strings[is_compiled_go(place.function) ? "$$__go_registers" : "$$__go_stack"] = "";
    }
    if (place.on_return) return add_exits(place, probed, match);
    if (probed == place.address) return;
    if (!file_.binary.is_go() && warnings_ != nullptr && warnings_->empty()) {
      warnings_->push_back(
          fmt::format("the probe in {} lies {} bytes on, past AVX instructions that uprobes do not support, "
                      "and sees any memory that they have written",
                      place.function.name, probed - place.address));
    }
    // The variables are where they were, but the program counter has moved on.
    debuginfo::Scope::Origin origin = match.scope->origin();
    origin.pc = probed;
    match.scope =
        std::make_shared<debuginfo::Scope>(origin, [scope = match.scope] { return scope->contents(); });
  }

  void end_request() { warnings_ = nullptr; }

 private:
  void add_exits(const CodePlace& place, debuginfo::Address probed, Match& match) {
    std::vector<Exit> exits;
    try {
      exits = finder_.exits_of(place.address);
    } catch (const Unresolved& unresolved) {
      exits = unsafe_exit(file_, place.function.name, place.address, unresolved.failure.message, is_guru_);
    }
    for (Exit& exit : exits) {
      if (exit.replaces_return_address && exit.address == place.address) exit.address = probed;
    }
    UserReturn& made = set_exits(file_, place.address, exits, unwinds_, match);
    made.by_goroutine = file_.binary.is_go() && file_.binary.is_64_bit() && is_compiled_go(place.function);
  }

  UserFile file_;
  std::vector<std::string>* warnings_;  // null once the request is over
  bool is_guru_, unwinds_;
  ExitFinder finder_;
};

void resolve_source_level(const Request& request) {
  std::vector<CodeOwner> owners;
  std::vector<std::shared_ptr<FileSites>> all;  // Matches keep them, to make their entries later.
  for (const UserFile& file : find_user_files(request)) {
    const auto sites = all.emplace_back(std::make_shared<FileSites>(request, file));
    owners.push_back({file.binary, file.prefix, std::bind_front(&FileSites::event_at, sites), file.guard,
                      std::bind_front(&FileSites::complete, sites)});
  }
  resolve_code(request, owners);
  for (const auto& sites : all) sites->end_request();
}

void resolve_absolute(const Request& request) {
  if (!request.options.guru) fail("absolute addresses need guru mode (-g)");
  const std::int64_t pid = *request.number("process");
  const auto address = static_cast<unsigned long>(*request.number("statement"));
  for (const MappedFile& mapped : mapped_files(pid)) {
    if (address < mapped.start || address >= mapped.end) continue;
    const abi::UserCodeEvent event{mapped.path,           "", address - mapped.start + mapped.offset, 0,
                                   request.has("return"), pid};
    request.add(event).site.module = mapped.path;
    return;
  }
  fail(fmt::format("process {} has no file mapped at {:#x}", pid, address));
}

Match match_plt_entry(const UserFile& file, const debuginfo::PltEntry& entry, bool on_return) {
  Point point = file.prefix;
  point.push_back({"plt", std::string(entry.name)});
  debuginfo::Scope::Origin origin{.binary = &file.binary, .space = ir::Space::user, .is_return = on_return};
  debuginfo::Scope::Contents contents{.advice = "a PLT entry has no variables; use int_arg() and its kin"};
  if (on_return) {
    point.push_back({"return"});
    contents.result = {
        "return", &debuginfo::integer_type(),
        debuginfo::ValuePlace::of_value(debuginfo::Formula::in_register(ir::Register::result))};
  } else {
    origin.pc = entry.address;
  }
  Match match;
  match.site = {.event = file.event_at(entry.address, on_return),
                .point = to_string(point),
                .function = std::string(entry.name),
                .module = file.binary.name()};
  match.scope = std::make_shared<debuginfo::Scope>(origin, std::move(contents));
  match.strings["$$name"] = entry.name;
  match.is_return = on_return;
  return match;
}

void resolve_plt(const Request& request) {
  const std::string* given = request.text("plt");
  const std::string pattern = given ? *given : "*";
  const std::size_t before = request.result.matches.size();
  std::vector<std::string_view> known;
  for (const UserFile& file : find_user_files(request)) {
    const bool unwinds = request.has("return") && may_unwind(file);
    for (const debuginfo::PltEntry& entry : file.binary.plt_entries()) {
      known.push_back(entry.name);
      if (!matches(pattern, entry.name)) continue;
      Match match = match_plt_entry(file, entry, request.has("return"));
      try {
        if (match.is_return && returns_twice(entry.name)) fail(fmt::format(would_corrupt, entry.name));
        if (unwinds && !cannot_throw(entry.name))
          unsafe_exit(file, entry.name, entry.address, "it is in another file", request.options.guru);
      } catch (const Unresolved& unresolved) {
        if (entry.name == pattern) throw;
        if (unwinds && request.result.warnings.empty())
          request.result.warnings.push_back("some sites were left out; the first because " +
                                            unresolved.failure.message);
        continue;
      }
      if (match.is_return) set_exits(file, entry.address, {{entry.address, true}}, unwinds, match);
      if (!match.guard) match.guard = file.guard;
      match.make_entry = [file, entry] { return match_plt_entry(file, entry, false); };
      request.result.matches.push_back(std::move(match));
    }
  }
  if (request.result.matches.size() == before)
    fail(fmt::format("no PLT entry \"{}\"", pattern), similar(pattern, known));
}

}  // namespace

std::vector<Rule> user_code_rules() {
  const std::string owner = process_patterns;
  return {
      {{owner + code_patterns, owner + ".function{(string),(number)}.return"}, resolve_source_level},
      {{"process(number).statement(number).absolute{,.return}"}, resolve_absolute},
      {{owner + ".plt{,(string)}{,.return}"}, resolve_plt},
  };
}

}  // namespace spile::probes
