"""Asks a language server what an editor would. In a text, `^` marks the cursor."""

import json
import subprocess
from typing import Any, Union

URI = "file:///script.stp"


class Client:
    server: "subprocess.Popen[bytes]"

    def send(self, message: Union[bytes, dict[str, Any]]) -> None:
        assert self.server.stdin
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> Any:
        assert self.server.stdout
        length = int(self.server.stdout.readline().split()[1])
        return json.loads(self.server.stdout.read(length + 2))

    def ask(self, method: str, parameters: dict[str, Any]) -> Any:
        self.send({"id": 1, "method": method, "params": parameters})
        return self.receive()

    def findings(self, text: str) -> Any:
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": {"uri": URI, "text": text}}})
        return self.receive()["params"]["diagnostics"]

    def at_cursor(self, question: str, text: str) -> Any:
        lines = text.partition("^")[0].split("\n")
        self.findings(text.replace("^", ""))
        position = {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}
        return self.ask("textDocument/" + question, {"textDocument": {"uri": URI}, "position": position})["result"]
