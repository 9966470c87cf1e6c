"""Reads the scripts in testsuite/scripts, and checks a run against what SystemTap did."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

from harness import ROOT, RUNTIME_OPTIONS, STAP, STAPRUN, Result, Test, Word, new_folder, on_host
from processors import PROCESSOR

Launcher = Callable[[Sequence[Word]], Result]

_DIRECTIVE = re.compile(r"^# (options|arguments|command|status|stderr|needs): (.*)$", re.MULTILINE)
_HANDLER_REPORT = re.compile(r"^staprun: probe .*: (interpreted|BPF|module), (.*)$", re.MULTILINE)


@dataclass
class Script:
    path: Path

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}_{self.path.stem}".replace("-", "_")

    @property
    def needs_kernel(self) -> bool:
        return "kernel" in self._values("needs")

    def check(self, test: Test, options: Sequence[Word], launch: Launcher) -> set[str]:
        """Compiles with `options` and runs through `launch`. Returns where the handlers ran."""
        built = self._compile(options)
        ran = launch(self._staprun_command(self._bundle(built))) if built.status == 0 else built
        stderr = built.stderr + ran.stderr

        # Latin-1 keeps every byte, and lets a failure show the lines that differ.
        own = self.path.with_suffix(f".{PROCESSOR.name}.out")
        expected = (own if own.exists() else self.path.with_suffix(".out")).read_bytes()
        test.assertEqual(expected.decode("latin-1"), ran.stdout_bytes.decode("latin-1"), stderr)
        test.assertEqual(int(*self._values("status") or ["0"]), ran.status, stderr)
        for text in self._values("stderr"):
            test.assertIn(text, stderr)

        places = {place for place, runs in _HANDLER_REPORT.findall(stderr) if not runs.endswith("runs: 0")}
        test.assertEqual(built.status == 0, bool(places), "staprun must report a handler that ran")
        return places

    def build(self, options: Sequence[Word]) -> Path:
        return self._bundle(self._compile(options).expect(0, str(self.path)))

    def _bundle(self, built: Result) -> Path:
        return self._folder / built.stdout.splitlines()[-1]

    def _values(self, directive: str) -> list[str]:
        return [value for name, value in _DIRECTIVE.findall(self.path.read_text()) if name == directive]

    def _words(self, directive: str) -> list[str]:
        return shlex.split(" ".join(self._values(directive)))

    def _compile(self, options: Sequence[Word]) -> Result:
        own = self._words("options")
        resolved: list[Word] = [self.path.parent / word if last == "-I" else word
                                for last, word in zip(["", *own], own)]
        self._folder = new_folder()
        options = [*RUNTIME_OPTIONS, *options]
        command: list[Word] = [STAP, "-p4", "-m", "test", *options, *resolved, self.path, *self._words("arguments")]
        return on_host(command, status=None, cwd=self._folder)

    def _staprun_command(self, bundle: Path) -> list[Word]:
        target = [word for command in self._values("command") for word in ("-c", command)]
        settings = [word[2:] for word in self._words("options") if word.startswith("-G")]
        return [STAPRUN, "-v", *target, bundle, *settings]


def scripts() -> list[Script]:
    found = [Script(path) for path in sorted(ROOT.glob("testsuite/scripts/*/*.stp"))]
    assert found, "no scripts were found"
    return found


def add_tests(case: type[Test], chosen: list[Script], run: Callable[[Test, Script], None]) -> None:
    """Gives `case` one test for each script."""
    for script in chosen:
        setattr(case, f"test_{script.name}", lambda test, script=script: run(test, script))
