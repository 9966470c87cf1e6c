#include "runtime/host/bpf/firewall_chains.hpp"

#include <arpa/inet.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <string_view>

namespace spile::host {
namespace {

template <typename Plain>
std::string bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(std::uint16_t type, std::string_view value) {
  std::string bytes = bytes_of(nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()), type});
  bytes += value;
  bytes.resize(NLA_ALIGN(bytes.size()));
  return bytes;
}

std::string text(std::uint16_t type, const std::string& value) { return attribute(type, value + '\0'); }
std::string number(std::uint16_t type, std::uint32_t value) {
  return attribute(type, bytes_of(htonl(value)));
}

std::string message(int type, int flags, std::uint8_t family, const std::string& attributes) {
  const std::string body = bytes_of(nfgenmsg{family, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)}) + attributes;
  return bytes_of(nlmsghdr{.nlmsg_len = static_cast<std::uint32_t>(sizeof(nlmsghdr) + body.size()),
                           .nlmsg_type = static_cast<std::uint16_t>(type),
                           .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)}) +
         body;
}

std::string creation(nf_tables_msg_types what, std::uint8_t family, const std::string& attributes) {
  return message(NFNL_SUBSYS_NFTABLES << 8 | what, NLM_F_CREATE | NLM_F_EXCL, family, attributes);
}

}  // namespace

Descriptor add_empty_chain(const std::string& name, const abi::PacketEvent& hook) {
  const char* action = "cannot add an nftables chain, which --runtime=kernel does without";
  const std::string place = number(NFTA_HOOK_HOOKNUM, hook.hook) + number(NFTA_HOOK_PRIORITY, hook.priority);
  const std::string batch =
      message(NFNL_MSG_BATCH_BEGIN, 0, AF_UNSPEC, "") +
      creation(NFT_MSG_NEWTABLE, hook.family,
               text(NFTA_TABLE_NAME, name) + number(NFTA_TABLE_FLAGS, NFT_TABLE_F_OWNER)) +
      creation(NFT_MSG_NEWCHAIN, hook.family,
               text(NFTA_CHAIN_TABLE, name) + text(NFTA_CHAIN_NAME, name) + text(NFTA_CHAIN_TYPE, "filter") +
                   attribute(NLA_F_NESTED | NFTA_CHAIN_HOOK, place)) +
      message(NFNL_MSG_BATCH_END, 0, AF_UNSPEC, "");

  Descriptor owner(check(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER), action));
  check(send(owner.get(), batch.data(), batch.size(), 0), action);
  // The kernel has run the batch by now, and answers only what failed.
  struct {
    nlmsghdr header;
    nlmsgerr failure;
  } answer{};
  if (recv(owner.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0) throw_errno(action, -answer.failure.error);
  return owner;
}

}  // namespace spile::host
