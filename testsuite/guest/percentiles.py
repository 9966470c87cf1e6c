"""A script that prints percentiles of seeded samples, and the judge of its output, which sorts the same samples."""

import random
import unittest

SHARES = [0, 1, 25, 50, 90, 99, 100]


def samples_by_key(seed: int) -> dict[str, list[int]]:
    chance = random.Random(seed)
    return {
        "small": [chance.randrange(-100, 100) for _ in range(40)],
        "spread": [chance.choice([-1, 1, 1]) * chance.getrandbits(chance.randrange(64)) for _ in range(60)],
        "extreme": [-2**63, -2**63, 2**63 - 1, 2**63 - 1, 0],
        "single": [chance.getrandbits(40)],
    }


def script(seed: int, adding: str = "begin", ending: str = "exit()") -> str:
    """Samples that are deleted, in each of the four ways, must leave no trace."""
    additions = "\n".join(f'add("{key}", {n % 2**64})' for key, each in samples_by_key(seed).items() for n in each)
    return f"""
        global by_key, all
        function add(key, sample) {{ by_key[key, 1] <<< sample; all <<< sample }}
        probe begin(-1) {{
          add("small", 3); add("small", 3); delete by_key
          for (n = 0; n < 50; n++) {{ add("small", 5); add("spread", 1000 + n) }}
          delete by_key["small", 1]; delete by_key["spread", *]; delete all
        }}
        probe {adding} {{ {additions}; {ending} }}
        probe end {{
          foreach ([key, one] in by_key) {{
            {"; ".join(f'printdln(" ", key, {share}, @percentile(by_key[key, one], {share}))' for share in SHARES)}
          }}
          printdln(" ", "all", 50, @percentile(all, 500, 1000))
        }}"""


def judge(test: unittest.TestCase, seed: int, output: str) -> None:
    samples = samples_by_key(seed)
    samples["all"] = sum(samples.values(), [])
    lines = output.splitlines()
    test.assertEqual(len(lines), 4 * len(SHARES) + 1, output)
    for key, share, value in map(str.split, lines):
        ordered = sorted(samples[key])
        true = ordered[max(-(-len(ordered) * int(share) // 100), 1) - 1]
        test.assertLessEqual(abs(int(value) - true) * 100, abs(true) * (share not in ("0", "100")), (key, share, true))
