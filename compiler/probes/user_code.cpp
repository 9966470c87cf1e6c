// process(...).function, .statement and .plt.
#include <fmt/core.h>

#include "compiler/probes/programs.hpp"
#include "platform/base/text.hpp"
#include "platform/system/processes.hpp"

namespace spile::probes {
namespace {

// These save their return address, which a return probe replaces with one that is good only once.
bool returns_twice(std::string_view function) {
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return function == "setjmp" || function == "sigsetjmp" || function == "getcontext" ||
         function == "swapcontext";
}
constexpr const char* would_corrupt = "{} can return twice, so a return probe would corrupt the program";

void resolve_source_level(const Request& request) {
  std::vector<CodeOwner> owners;
  for (const UserFile& file : find_user_files(request)) {
    const auto make_event = [file](const CodePlace& place) {
      // The kernel would take the top of the stack for a return address, and overwrite argc.
      if (place.on_return && place.function.name == "_start")
        fail("_start is not called, so it has no return");
      if (place.on_return && returns_twice(place.function.name))
        fail(fmt::format(would_corrupt, place.function.name));
      return file.event_at(place.address, place.on_return);
    };
    owners.push_back({file.binary, file.prefix, make_event, file.guard});
  }
  resolve_code(request, owners);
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
    for (const debuginfo::PltEntry& entry : file.binary.plt_entries()) {
      known.push_back(entry.name);
      if (!matches(pattern, entry.name)) continue;
      if (request.has("return") && returns_twice(entry.name)) {
        if (entry.name == pattern) fail(fmt::format(would_corrupt, entry.name));
        continue;
      }
      Match match = match_plt_entry(file, entry, request.has("return"));
      match.guard = file.guard;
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
