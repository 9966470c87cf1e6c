#include "compiler/probes/exits.hpp"

#include <algorithm>

#include "compiler/probes/family.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

using debuginfo::Address;
using Flow = MachineInstruction::Flow;

// Each exit is a breakpoint, which also stops the other callers of its function.
constexpr std::size_t most_exits = 64, most_tail_calls = 8;

bool starts_instruction(const std::vector<MachineInstruction>& code, Address address) {
  return std::ranges::binary_search(code, address, {}, &MachineInstruction::address);
}

}  // namespace

bool has_unwinder(debuginfo::Binary& binary) {
  const std::string_view imports = binary.section(".dynstr").value_or(debuginfo::Section{}).bytes;
  for (const char* name :
       {"__gxx_personality_v0", "__cxa_throw", "_Unwind_RaiseException", "libstdc++.so", "libc++.so"}) {
    if (contains(imports, name)) return true;
  }
  return binary.is_go() || !binary.find_symbols("__gxx_personality_v0").empty() ||
         !binary.find_symbols("rust_eh_personality").empty();
}

bool cannot_throw(std::string_view function) {
  constexpr std::array patterns{
      "_Zd[la]Pv*",  "free",    "[cm]alloc", "realloc", "memchr",          "memcmp",
      "memcpy",      "memmove", "memset",    "bcmp",    "strlen",          "strcmp",
      "strncmp",     "strcpy",  "strchr",    "strdup",  "pthread_mutex_*", "pthread_rwlock_*",
      "__cxa_atexit"};
  return std::ranges::any_of(patterns, [&](const char* pattern) { return matches(pattern, function); });
}

bool returns_twice(std::string_view function) {
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return function == "setjmp" || function == "sigsetjmp" || function == "getcontext" ||
         function == "swapcontext";
}

void ExitFinder::add_jump(const MachineInstruction& jump, const std::vector<MachineInstruction>& code,
                          Survey& found) {
  const bool is_direct = jump.flow == Flow::jumps || jump.flow == Flow::may_jump;
  if (jump.flow == Flow::jumps_within || (is_direct && starts_instruction(code, jump.target))) return;
  const std::optional<bool> has_no_frame = binary_.has_no_frame_at(jump.address);

  if (jump.flow == Flow::jumps_by_table || jump.flow == Flow::jumps_anywhere) {
    Address first_case = 0;
    if (jump.flow == Flow::jumps_by_table)
      binary_.bytes_at(jump.target).copy(reinterpret_cast<char*>(&first_case), binary_.is_64_bit() ? 8 : 4);
    // A tail call needs the frame to be gone, and Go's compiler makes none through a pointer.
    const bool stays = has_no_frame == false || binary_.is_go() ||
                       (first_case != code[0].address && starts_instruction(code, first_case));
    if (!stays) found.doubt = "it may end with a jump through a pointer";
    return;
  }

  Survey::TailCall call{jump.address, jump.flow == Flow::may_jump, is_direct ? jump.target : 0};
  if (!plt_) plt_ = binary_.plt_entries();
  if (const std::optional<Symbol> value = is_direct ? std::nullopt : binary_.slot_value(jump.target)) {
    call.imported = value->name;
    if (value->name.empty()) call.callee = value->address;
  } else if (const auto entry = std::ranges::find(*plt_, call.callee, &debuginfo::PltEntry::address);
             entry != plt_->end()) {
    call.imported = entry->name;
    call.callee = 0;
  }
  if (call.callee != 0) {
    const std::optional<Symbol> callee = binary_.symbol_at(call.callee);
    if (!callee || callee->address != call.callee || callee->kind != Symbol::Kind::function ||
        contains(callee->name, ".cold"))
      found.doubt = "it jumps to code that is no function's start";
  }
  if (has_no_frame == false) found.doubt = "it jumps away while it has a frame";
  found.tail_calls.push_back(call);
}

const ExitFinder::Survey& ExitFinder::survey(Address entry) {
  const auto [slot, is_new] = surveys_.try_emplace(entry);
  Survey& found = slot->second;
  if (!is_new) return found;
  const std::vector<MachineInstruction> code = binary_.instructions_of(entry);
  if (code.empty()) found.doubt = "its extent is unknown, or it holds bytes that are no instructions";
  for (const MachineInstruction& each : code) {
    const bool is_last = !starts_instruction(code, each.address + each.size);
    if (is_last && each.may_go_on() && each.flow != Flow::calls) found.doubt = "it runs on past its end";
    if (each.flow == Flow::returns) {
      found.returns.push_back(each.address);
      if (binary_.has_no_frame_at(each.address) == false)
        found.doubt = "it uses a return instruction as a jump";
    } else if (each.flow != Flow::goes_on && each.flow != Flow::calls && each.flow != Flow::stops) {
      add_jump(each, code, found);
    }
  }
  return found;
}

// Adds the exits of a function and of those that it ends by calling. Gives the reason if it cannot.
const char* ExitFinder::follow(Address entry, std::vector<Address>& path, std::map<Address, Exit>& exits) {
  const Survey& found = survey(entry);
  const auto depth = static_cast<unsigned>(path.size());
  if (found.doubt != nullptr)
    return depth == 0 ? found.doubt : "it ends by calling a function whose exits are unknown";
  if (std::ranges::count(path, entry) != 0) return "its tail calls form a loop";
  if (depth > most_tail_calls || (depth > 0 && exits.size() > most_exits))
    return "it has too many tail calls";
  for (const Address address : found.returns) exits[address] = {address, false, depth};
  path.push_back(entry);
  for (const Survey::TailCall& call : found.tail_calls) {
    if (call.callee != 0) {
      if (const char* why = follow(call.callee, path, exits)) return why;
    } else if (has_unwinder_ && binary_.is_64_bit() && !call.is_conditional && cannot_throw(call.imported)) {
      exits[call.address] = {call.address, true, depth};
    } else {
      return "it ends by calling a function of another file, or through a pointer";
    }
  }
  path.pop_back();
  return nullptr;
}

std::vector<Exit> ExitFinder::exits_of(Address entry) {
  std::vector<Address> path;
  std::map<Address, Exit> followed;
  std::vector<Exit> exits;
  const char* why = follow(entry, path, followed);
  if (why == nullptr) {
    for (const auto& [address, exit] : followed) exits.push_back(exit);
    return exits;
  }
  if (has_unwinder_) fail(why);

  // Where nothing walks the stack the kernel's probe is safe, but each pending one counts towards its limit.
  const Survey& own = survey(entry);
  const auto is_awkward = [](const Survey::TailCall& call) { return call.is_conditional; };
  if (own.doubt != nullptr || std::ranges::any_of(own.tail_calls, is_awkward)) return {{entry, true}};
  for (const Address address : own.returns) exits.push_back({address});
  for (const Survey::TailCall& call : own.tail_calls) exits.push_back({call.address, true});
  return exits;
}

}  // namespace spile::probes
