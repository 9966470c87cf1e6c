"""How long an editor waits for the language server."""

import statistics
import subprocess
import time

from harness import ROOT, STAP, release
from language_client import Client
from measures import Figures
from tracers import Tracer

READ = 'probe kernel.function("vfs_read") '
COMPLETIONS = {
    "a function": "probe begin { exe^ }",
    "a kernel function": 'probe kernel.function("vfs_re^',
    "a system call": "probe syscall.open^",
    "a member": READ + "{ x = $file->f_path->^ }",
}


def answers(tracer: Tracer) -> Figures:
    """Each figure is the median of five answers, and includes judging the text that has just changed."""
    if tracer.name != "spile":
        return {}
    client, figures = Client(), {}
    example = (ROOT / "examples/network/acceptdelay.stp").read_text()
    questions = {f"complete {what}": ("completion", text) for what, text in COMPLETIONS.items()}
    questions["hover in acceptdelay.stp"] = "hover", example + "probe begin { println(exec^name()) }"
    command = [str(STAP), "--language-server", "-r", release()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client.server:
        client.ask("initialize", {})
        for name, (question, text) in questions.items():
            times = []
            for edit in range(5):
                began = time.monotonic()
                answer = client.at_cursor(question, f"# Edit {edit}\n{text}")
                times.append(time.monotonic() - began)
                assert answer.get("items") or answer.get("contents"), f"no answer to {name}"
            figures[f"{name}, ms"] = statistics.median(times) * 1000
    return figures
