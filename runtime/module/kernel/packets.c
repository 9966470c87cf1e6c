// Probes on netfilter's hooks, in staprun's network namespace.
#include <linux/netfilter.h>
#include <linux/nsproxy.h>
#include <net/net_namespace.h>

#include "runtime/module/kernel/parts.h"

#ifdef CONFIG_NETFILTER

struct packet_probe {
  struct spile_probe probe;
  struct nf_hook_ops hook;
  struct net* network;
};

// abi::PacketEvent says where the handler finds its $variables.
static unsigned on_packet(void* probe, struct sk_buff* packet, const struct nf_hook_state* state) {
  const void* arguments[] = {packet, state};
  struct pt_regs variables = {.SPILE_FIRST_ARGUMENT = (long)arguments, .SPILE_THIRD_ARGUMENT = NF_ACCEPT};
  spile_fire(probe, &variables, NULL);
  return variables.SPILE_THIRD_ARGUMENT;
}

static void leave_hook(struct spile_probe* probe) {
  struct packet_probe* packet = container_of(probe, struct packet_probe, probe);
  nf_unregister_net_hook(packet->network, &packet->hook);
  put_net(packet->network);
}

int spile_attach_packet(const struct spile_attachment* request) {
  struct packet_probe* packet = spile_new_probe(sizeof *packet, request);
  if (!packet) return -ENOMEM;
  packet->hook = (struct nf_hook_ops){.hook = on_packet,
                                      .priv = packet,
                                      .pf = request->packet.family,
                                      .hooknum = request->packet.hook,
                                      .priority = request->packet.priority};
  const int result = nf_register_net_hook(current->nsproxy->net_ns, &packet->hook);
  if (result != 0) return result;
  packet->network = get_net(current->nsproxy->net_ns);
  packet->probe.detach = leave_hook;
  return 0;
}

#else

int spile_attach_packet(const struct spile_attachment* request) { return -EOPNOTSUPP; }

#endif
