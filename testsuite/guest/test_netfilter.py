"""netfilter probes that only watch, on BPF."""

from harness import Test, guest

TALK = """bash -c '
    printf one >/dev/udp/127.0.0.2/7000; printf two >/dev/udp/::1/7000
    unshare -n bash -c "ip link set lo up; printf elsewhere >/dev/udp/127.0.0.1/7000"
    perl -MIO::Socket -e "
      \\$server = IO::Socket::INET->new(Listen => 1, ReuseAddr => 1, LocalAddr => q(127.0.0.3:7000));
      print {IO::Socket::INET->new(q(127.0.0.3:7000))} q(paged); \\$server->accept->getline"
    modprobe dummy; ip link add asker address 02:00:00:00:00:07 type dummy; ip link set asker arp on up
    ip address add 10.9.8.1/24 dev asker; printf x >/dev/udp/10.9.8.7/7001; ip link delete asker; rmmod dummy'"""


class Netfilter(Test):
    def test_packets_of_this_network_are_seen_in_the_order_of_priority(self):
        result = guest.stap("""
            probe netfilter.hook("NF_INET_LOCAL_OUT").pf("NFPROTO_IPV4").priority("1") {
              if ($skb->len == 31) printdln(" ", "later", $hooknum, $in, kernel_string($out->name))
            }
            probe netfilter.ip.local_out {
              if (dport != 7000 || protocol == ipproto_tcp && !psh) next
              printdln(" ", pf, protocol, daddr, outdev_name, substr(data_hex, 2 * length - 6, 6))
            }
            probe netfilter.ipv4.local_in {
              if (dport == 7000 && syn) printdln(" ", "syn", daddr, indev_name, tcphdr - iphdr, udphdr)
            }
            probe netfilter.arp.out {
              printdln(" ", ar_op, ar_sha, ar_sip, ar_tip, outdev_name, out_mac, outdev_mac_len, indev_mac_len)
            }
            """, "--bpf", command=TALK)
        self.assertEqual(result.stdout.splitlines(), [
            f"ipv4 17 127.0.0.2 lo {b'one'.hex()}", "later 3 0 lo",
            f"ipv6 17 0000:0000:0000:0000:0000:0000:0000:0001 lo {b'two'.hex()}",
            "syn 127.0.0.3 lo 20 0", f"ipv4 6 127.0.0.3 lo {b'ged'.hex()}",
            "1 02:00:00:00:00:07 10.9.8.1 10.9.8.7 asker 02:00:00:00:00:07 6 0"])
        self.assertEqual(guest.run("cat /sys/module/nf_tables/refcnt").stdout, "0\n", "a chain was left")
