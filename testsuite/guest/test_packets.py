"""examples/network/napi_poll_rx.stp and skb_owners.stp."""

import math
import re
import shlex

from harness import Test, workload
from library import trace


class ReceiveLatency(Test):
    def test_rounds_and_polls_are_counted_and_timed(self):
        report, result = trace(
            "napi_poll_rx",
            [workload("late_polls.c"), "near", "far"],
            before="""modprobe veth
                ip link add near type veth peer name far
                for end in near far; do
                  echo 1 >/proc/sys/net/ipv6/conf/$end/disable_ipv6
                  ip link set $end up
                done""",
            after="ip link delete near",
        )
        tables = {}
        for table in report.strip().split("\n\n"):
            title, _, *rows = table.splitlines()
            tables[title] = {(row[0], int(row[1])): list(map(int, row[2:])) for row in map(str.split, rows)}
        far = {title: rows["far", 0] for title, rows in tables.items()}
        # A poll takes 64 frames at most, so 200 need four.
        self.assertEqual(far["napi_per_rx"], [5, 4, 4, 4], report)
        self.assertEqual([far[title][0] for title in tables], [5, 15, 4, 5], report)
        _, least, mean, most = far["rx_to_napi"]
        self.assertTrue(20_000 <= least <= mean <= most <= int(result.stdout), report)
        self.assertGreaterEqual(far["last_napi_to_rx"][1], 1, report)
        # Sockets of earlier tests may still be closing over loopback.
        rounds, fewest_polls, _, _ = tables["napi_per_rx"]["backlog", 0]
        self.assertEqual((rounds, fewest_polls), (20, 1), report)


def trace_owners(datagrams, writes, device="lo", delay="30ms"):
    """In a network of its own, whose loopback device has that name and delays each packet."""
    setup = f"""modprobe sch_netem
        ip netns add owners
        ip -n owners link set lo name {shlex.quote(device)} up
        tc -n owners qdisc add dev {shlex.quote(device)} root netem delay {delay}"""
    # On one CPU, as the kernel puts off freeing a buffer that another one allocated.
    command = ["taskset", "1", "nsenter", "--net=/run/netns/owners", workload("held_packets.c"), datagrams, writes]
    return trace("skb_owners", command, before=setup, after="ip netns delete owners", variables={"graph": 1})


def owner_tables(report):
    owners = {
        name: (int(now), int(peak), float(mean))
        for name, now, peak, mean in re.findall(r"^// +(\S.*?) +(\d+) +(\d+) +(\d+\.\d\d)$", report, re.M)
    }
    handovers = {
        (old, new): [int(figure.replace(",", "")) for figure in figures]
        for *figures, old, new in re.findall(r"^// +([\d,]+) +([\d,]+) +([\d,]+) +(.*) -> (.*)$", report, re.M)
    }
    return owners, handovers


class BufferOwners(Test):
    def test_datagrams_are_followed_from_birth_to_death(self):
        report, result = trace_owners(50, 0, device="slow")
        owners, handovers = owner_tables(report)
        route = ["new", "slow tx queue", "slow driver", "backlog", "slow rx", "udp socket", "free"]
        for step in zip(route, route[1:]):
            self.assertEqual(handovers[step][2], 50, report)
        self.assertEqual(owners["udp socket"][:2], (0, 50), report)
        self.assertEqual([owners[name][0] for name in route[:-1]], [0] * 6, report)
        queued, unread = handovers["slow tx queue", "slow driver"][0], handovers["udp socket", "free"][0]
        self.assertTrue(queued >= 30_000 and unread >= 100_000 and queued + unread <= int(result.stdout), report)

        vertices = re.findall(r'^  (\d+) \[width=([\d.]+) label="([^"\\]*)', report, re.M)
        width = {name: float(inches) for _, inches, name in vertices}
        self.assertAlmostEqual(
            width["slow tx queue"] / width["udp socket"], math.sqrt(queued / unread), delta=0.05, msg=report
        )
        name_of = {number: name for number, _, name in vertices}
        most = max(count for _, _, count in handovers.values())
        edges = re.findall(r"^  (\d+) -> (\d+) \[penwidth=([\d.]+)", report, re.M)
        self.assertEqual(len(edges), len(handovers))
        for old, new, points in edges:
            share = handovers[name_of[old], name_of[new]][2] / most
            self.assertAlmostEqual(float(points), max(10 * share, 0.2), delta=0.011)
