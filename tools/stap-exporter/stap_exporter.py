#!/usr/bin/python3
"""Serves the metrics of tracing scripts to Prometheus: /NAME is what NAME.stp's `prometheus` probes give."""

import argparse
import itertools
import os
import pwd
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Optional, Union
from urllib.parse import quote, unquote, urlsplit

PROGRAMS = Path(__file__).resolve().parent
SUFFIXES = (".stp", ".ko", ".spile")
METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PATIENCE_SECONDS = 9.0  # just within Prometheus's usual time-out, so that it shows the reason
STOP_SECONDS = 30.0
POLL_SECONDS = 0.05


class Unavailable(Exception):
    """Why a script's metrics cannot be had now."""


def log(message: str) -> None:
    print(f"stap-exporter: {message}", file=sys.stderr, flush=True)


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def read_settings(path: Path) -> dict[str, list[str]]:
    """The words of each NAME="WORDS" in a file that may be absent."""
    if not path.exists():
        return {}
    try:
        entries = shlex.split(path.read_text("utf-8-sig", "surrogateescape"), comments=True)
        settings = {name: shlex.split(words) for name, _, words in (each.partition("=") for each in entries)}
    except (OSError, ValueError) as error:
        raise Unavailable(f"cannot read {path.name}: {error}") from error
    for name in settings.keys() - {"OPTIONS", "ARGUMENTS"}:
        raise Unavailable(f'{path.name} takes OPTIONS="..." and ARGUMENTS="...", not {name!r}')
    return settings


class Script:
    """One script, which runs from its first request until it is stopped."""

    _serial_numbers = itertools.count()
    # The kernel ends a script with the thread that started it, so all are started by one that stays.
    _starter = ThreadPoolExecutor(1)

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path = path
        self._scratch = scratch
        self._lock = threading.Lock()
        self._process: Optional[subprocess.Popen[bytes]] = None
        self._run_name = ""
        self._last_request = time.monotonic()

    @property
    def starts_at_once(self) -> bool:
        return "autostart" in self.path.name

    def start(self) -> None:
        self._run_name = f"exporter_{os.getpid()}_{next(self._serial_numbers)}"
        command = ["setpriv", "--pdeathsig", "TERM", *self._command()]
        log(f"starting {self.path.name}")
        self._process = self._starter.submit(
            lambda: subprocess.Popen(
                command, cwd=self._scratch, stdin=subprocess.DEVNULL, start_new_session=True
            )
        ).result()

    def metrics(self) -> bytes:
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self._lock:
            self._last_request = time.monotonic()
            try:
                if self._process is None:
                    self.start()
                text = self._read(self._await_file(deadline), deadline)
            except OSError as error:
                raise Unavailable(f"cannot run {self.path.name}: {error.strerror}") from error
        if text and not text.endswith(b"\n"):
            raise Unavailable(f"the metrics of {self.path.name} end within a line; are they cut short?")
        # One byte that is not UTF-8, as in a process's name that the kernel cut, would void the whole scrape.
        # Each is spelled out, so that different names stay different. A label's backslash is written twice.
        return re.sub("[\udc80-\udcff]", lambda byte: f"\\\\x{ord(byte[0]) & 0xff:02x}",
                      text.decode(errors="surrogateescape")).encode()

    def stop(self, if_idle_for: float = 0) -> None:
        with self._lock:
            if self._process is None or time.monotonic() - self._last_request < if_idle_for:
                return
            process, self._process = self._process, None
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            self._bundle().unlink(missing_ok=True)
            log(f"stopped {self.path.name}")

    def _bundle(self) -> Path:
        return self._scratch / f"{self._run_name}.ko"

    def _command(self) -> list[str]:
        settings = read_settings(self.path.with_suffix(".conf"))
        options, arguments = settings.get("OPTIONS", []), settings.get("ARGUMENTS", [])
        if self.path.suffix == ".stp":
            return [str(PROGRAMS / "stap"), *options, "-m", self._run_name, "--", str(self.path), *arguments]
        return [str(PROGRAMS / "staprun"), *options, "--name", self._run_name, str(self.path), *arguments]

    def _give_up_if_due(self, deadline: float, complaint: str) -> None:
        assert self._process
        if (status := self._process.poll()) is not None:
            self._process = None
            self._bundle().unlink(missing_ok=True)
            raise Unavailable(f"{self.path.name} ended with status {status}; see the exporter's messages")
        if time.monotonic() > deadline:
            raise Unavailable(f"{self.path.name} {complaint}")

    def _await_file(self, deadline: float) -> Path:
        """A module's files are in /proc. Those of other scripts are FIFOs."""
        folders = Path("/proc/systemtap"), Path(f"/var/tmp/systemtap-{user_name()}")
        while True:
            self._give_up_if_due(deadline, "is still starting, or has no `prometheus` probe")
            for folder in folders:
                if (file := folder / self._run_name / "__prometheus").exists():
                    return file
            time.sleep(POLL_SECONDS)

    def _read(self, file: Path, deadline: float) -> bytes:
        with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as source:
            readable = select.poll()
            readable.register(source, select.POLLIN)
            parts: list[bytes] = []
            while True:
                part = source.read(1 << 16) if readable.poll(POLL_SECONDS * 1000) else None
                if part == b"":
                    return b"".join(parts)
                if part is None:
                    self._give_up_if_due(deadline, "has not answered in time")
                else:
                    parts.append(part)


class Library:
    """The scripts in a folder, which may come and go."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder = folder
        self._scratch = scratch
        self._scripts: dict[Path, Script] = {}

    def files(self) -> list[Path]:
        paths = sorted(self._folder.glob("[!.]*"))
        return [path for path in paths if path.suffix in SUFFIXES and path.is_file()]

    def find(self, name: str) -> Optional[Script]:
        for path in self.files():
            if name in (path.name, path.stem):
                return self._scripts.setdefault(path, Script(path, self._scratch))
        return None

    def start_automatic(self) -> None:
        for path in self.files():
            if (script := self.find(path.name)) and script.starts_at_once:
                script.start()

    def stop_idle(self, seconds: float) -> None:
        for script in list(self._scripts.values()):
            if not script.starts_at_once:
                script.stop(if_idle_for=seconds)

    def stop_all(self) -> None:
        for script in list(self._scripts.values()):
            script.stop()


class Handler(BaseHTTPRequestHandler):
    server: "Server"
    timeout = 30  # for a client that stalls

    def do_GET(self) -> None:
        library = self.server.library
        name = unquote(urlsplit(self.path).path, errors="surrogateescape").removeprefix("/")
        if not name:
            index = "".join(f"/{quote(os.fsencode(path.name))}\n" for path in library.files())
            return self._answer(HTTPStatus.OK, index.encode())
        if not (script := library.find(name)):
            return self._answer(HTTPStatus.NOT_FOUND, b"There is no such script; / lists them.\n")
        try:
            self._answer(HTTPStatus.OK, script.metrics(), METRICS_TYPE)
        except Unavailable as reason:
            log(str(reason))
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, f"{reason}\n".encode(errors="replace"))

    def log_request(self, code: Union[int, str] = "-", size: Union[int, str] = "-") -> None:
        """A line for every scrape would bury the scripts' messages."""

    def _answer(self, status: HTTPStatus, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
        try:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            log("a client left before its answer")


class Server(ThreadingHTTPServer):
    def __init__(self, address: str, port: int, library: Library) -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.library = library
        super().__init__((address, port), Handler)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="stap-exporter", description=__doc__)
    add = parser.add_argument
    add("-s", "--scripts", type=Path, default="/etc/stap-exporter", metavar="DIR", help="(%(default)s)")
    add("-a", "--address", default="127.0.0.1", help="where to listen (%(default)s)")
    add("-p", "--port", type=int, default=9900, help="(%(default)s; 0 for any that is free)")
    add("-k", "--keepalive", type=float, metavar="SECONDS", help="stop a script left unread for this long")
    arguments = parser.parse_args()
    if not arguments.scripts.is_dir():
        parser.error(f"there is no folder {arguments.scripts}; name the scripts' folder with -s")
    if arguments.keepalive is not None and not arguments.keepalive > 0:
        parser.error("-k takes a positive number of seconds")
    return arguments


def serve(arguments: argparse.Namespace, library: Library) -> None:
    ending = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: ending.set())
    try:
        server = Server(arguments.address, arguments.port, library)
    except (OSError, OverflowError) as error:
        raise Unavailable(f"cannot listen on {arguments.address} port {arguments.port}: {error}") from error
    with server:
        library.start_automatic()
        address, port = server.socket.getsockname()[:2]
        log(f"listening on {address} port {port}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        while not ending.wait(0.5):
            if arguments.keepalive:
                library.stop_idle(arguments.keepalive)
        server.shutdown()


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="stap-exporter.") as scratch:
        library = Library(arguments.scripts.resolve(), Path(scratch))
        try:
            serve(arguments, library)
        except Unavailable as reason:
            print(f"ERROR: {reason}", file=sys.stderr)
            return 1
        finally:
            library.stop_all()
    return 0


if __name__ == "__main__":
    sys.exit(main())
