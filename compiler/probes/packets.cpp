// netfilter.hook(...).pf(...): packets as they pass one of the firewall's hooks.
#include <fmt/core.h>
#include <linux/netfilter.h>

#include <algorithm>
#include <charconv>

#include "compiler/probes/family.hpp"

namespace spile::probes {
namespace {

using debuginfo::Formula;
using debuginfo::ValuePlace;
using debuginfo::Variable;
using ir::Register;

constexpr std::int64_t arp_forward = 2;

struct Named {
  std::string name;
  std::int64_t number;
};

std::vector<Named> families() {
  return {{"NFPROTO_INET", NFPROTO_INET},
          {"NFPROTO_IPV4", NFPROTO_IPV4},
          {"NFPROTO_IPV6", NFPROTO_IPV6},
          {"NFPROTO_ARP", NFPROTO_ARP},
          {"NFPROTO_BRIDGE", NFPROTO_BRIDGE}};
}

std::vector<Named> hooks_of(std::int64_t family) {
  if (family == NFPROTO_ARP) return {{"NF_ARP_IN", 0}, {"NF_ARP_OUT", 1}, {"NF_ARP_FORWARD", arp_forward}};
  std::vector<Named> hooks;
  for (const char* name : {"PRE_ROUTING", "LOCAL_IN", "FORWARD", "LOCAL_OUT", "POST_ROUTING"})
    hooks.push_back(
        {(family == NFPROTO_BRIDGE ? "NF_BR_" : "NF_INET_") + std::string(name), std::ssize(hooks)});
  return hooks;
}

std::optional<std::int64_t> as_number(const std::string& text) {
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && *end == '\0' ? std::optional<std::int64_t>(number) : std::nullopt;
}

std::int64_t choose(const std::string& text, const std::vector<Named>& known, const char* what) {
  std::vector<std::string> names;
  for (const Named& each : known) {
    if (each.name == text || each.number == as_number(text)) return each.number;
    names.push_back(each.name);
  }
  fail(fmt::format("unsupported netfilter {} \"{}\"", what, text), names);
}

std::int32_t priority_of(const Request& request) {
  const std::string* text = request.text("priority");
  if (text == nullptr) return 0;
  std::optional<std::int64_t> number = as_number(*text);
  if (!number) number = request.catalog.kernel().image().find_enumerator(*text);
  if (!number)
    fail(fmt::format("the priority \"{}\" is neither a number nor a name such as NF_IP_PRI_FIRST", *text));
  return static_cast<std::int32_t>(*number);
}

const debuginfo::Member& member_of(debuginfo::Binary& kernel, const char* structure, std::string_view name) {
  if (const debuginfo::CType* type = kernel.find_type(structure)) {
    for (const debuginfo::Member& member : type->stripped().body().members) {
      if (member.name == name) return member;
    }
  }
  fail(fmt::format("the kernel has no netfilter: its types lack {}", structure));
}

debuginfo::ScopePtr packet_scope(debuginfo::Binary& kernel, std::int64_t hook) {
  const Formula arguments = Formula::in_register(Register::argument_0);
  const auto device = [&](const char* name) {
    const debuginfo::Member& member = member_of(kernel, "struct nf_hook_state", name);
    return Variable{name, member.type,
                    ValuePlace::of_value(arguments.plus(8).load().plus(member.bit_offset / 8).load())};
  };
  const debuginfo::CType* number = &debuginfo::integer_type(4, false);
  debuginfo::Scope::Contents contents{
      {Variable{"hooknum", number, ValuePlace::of_value(Formula::constant(hook))},
       Variable{"skb", member_of(kernel, "struct nf_queue_entry", "skb").type,
                ValuePlace::of_value(arguments.load())},
       device("in"), device("out"),
       Variable{"verdict", number, ValuePlace::of_value(Formula::in_register(Register::argument_2))}}};
  return std::make_shared<debuginfo::Scope>(debuginfo::Scope::Origin{.binary = &kernel},
                                            [contents] { return contents; });
}

bool takes_chain(debuginfo::Kernel& kernel, std::int64_t family, std::int64_t hook) {
  if (family == NFPROTO_ARP && hook == arp_forward) return false;
  // Nearly every kernel has nftables, and staprun says so if this one does not.
  if (kernel.config().empty()) return true;
  const std::vector<Named> known = families();
  const std::string& name = std::ranges::find(known, family, &Named::number)->name;
  return kernel.config().contains("CONFIG_NF_TABLES_" + name.substr(name.find('_') + 1));
}

void resolve_hook(const Request& request) {
  const std::int64_t family = choose(*request.text("pf"), families(), "protocol family");
  const std::int64_t hook = choose(*request.text("hook"), hooks_of(family), "hook");
  debuginfo::Kernel& kernel = request.catalog.kernel();
  debuginfo::ScopePtr scope = packet_scope(kernel.image(), hook);
  request
      .add(abi::PacketEvent{static_cast<std::uint8_t>(family), static_cast<std::uint32_t>(hook),
                            priority_of(request), takes_chain(kernel, family, hook)})
      .scope = std::move(scope);
}

}  // namespace

std::vector<Rule> packet_rules() {
  return {
      {{"netfilter.{hook(string).pf(string),pf(string).hook(string)}{,.priority(string)}"}, resolve_hook}};
}

}  // namespace spile::probes
