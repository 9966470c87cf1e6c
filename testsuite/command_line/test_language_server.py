#!/usr/bin/python3 -B
"""stap --language-server, asked directly and through Neovim. In a text, `^` marks the cursor."""

import subprocess
import unittest
from pathlib import Path

from language_client import URI, Client
from stap_test import BUILD, ROOT, STAP, StapTest, release

READ = 'probe kernel.function("vfs_read") '


class Server(Client, StapTest):
    def setUp(self):
        super().setUp()
        self.server = self.enterContext(subprocess.Popen(
            [STAP, "--language-server", "-r", release()], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            env=self.environment, cwd=self.folder))
        self.assertTrue(self.ask("initialize", {})["result"]["capabilities"]["hoverProvider"])

    def test_a_mistake_is_found_at_its_place_in_utf_16_and_nothing_runs(self):
        [finding] = self.findings('probe begin {\r\n  system("touch ran \U0001F600"); printn(1) }')
        self.assertEqual(finding["range"], {"start": {"line": 1, "character": 26}, "end": {"line": 1, "character": 32}})
        self.assertRegex(finding["message"], "(?s)unresolved function 'printn'.*did you mean")
        self.assertEqual(self.findings('probe begin { system("touch ran"); println(@1); exit() }'), [])
        self.assertFalse((self.folder / "ran").exists())

    def test_completion(self):
        for text, wanted, unwanted in [
            ("probe ker^", "kernel", "timer"),
            ("probe begin, kernel.tr^", "trace", "function"),
            ("probe syscall.open^", "openat", "read"),
            ("probe syscall.openat.^", "return", "openat"),
            ("probe mine = begin {}\nprobe mi^", "mine", "begin"),
            ('probe process("/bin/ls").ma^', "mark", "function"),
            ('probe kernel.function("vfs_re^', "vfs_read", "vfs_write"),
            ('probe kernel.trace("sched_sw^")', "sched_switch", "sched_waking"),
            (READ + "{ println($^", "$count", "execname"),
            (READ + "{ x = $file->f_path->^ }", "dentry", "f_pos"),
            ('function f(t) { return @cast(t, "task_struct")->pi^ }', "pid", "comm"),
            ("probe syscall.openat { println(file^) }", "filename", "execname"),
            ("probe begin { exe^ }", "execname", "pid"),
            ("global counts probe begin { cost = 1; co^ }", "counts", "pid"),
            ("probe end { print(@hi^", "@hist_log", "@count"),
        ]:
            labels = [item["label"] for item in self.at_cursor("completion", text)["items"]]
            self.assertEqual((wanted in labels, unwanted in labels), (True, False), (text, labels))

    def test_hover(self):
        for text, wanted in [
            ("probe begin { println(cgroup_p^ath()) }", "(?s)cgroup_path:string.*path of the current task's cgroup"),
            ("# Doubles it.\nfunction twice(n) { return 2 * n }\nprobe begin { tw^ice(1) }", "(?s)twice.n.*Doubles it"),
            (READ + "{ println($fi^le) }", r"\$file:struct file\*"),
            ("probe vfs.re^ad { }", "probe vfs.read"),
        ]:
            self.assertRegex(self.at_cursor("hover", text)["contents"]["value"], wanted)

    def test_definitions_are_in_the_script_or_the_tapset(self):
        own = self.at_cursor("definition", "\nglobal a, total\nprobe begin { to^tal++ }")
        self.assertEqual((own["uri"], own["range"]["start"]), (URI, {"line": 1, "character": 10}))
        found = self.at_cursor("definition", "probe begin { println(exec^name()) }")
        lines = Path(found["uri"].removeprefix("file://")).read_text().splitlines()
        self.assertRegex(lines[found["range"]["start"]["line"]], "^function execname")

    def test_bad_requests_get_errors_and_it_goes_on(self):
        self.send(b"{not json")
        self.assertEqual(self.receive()["error"]["code"], -32700)
        self.assertEqual(self.ask("textDocument/hover", {})["error"]["code"], -32602)
        self.assertEqual(self.ask("no/such", {})["error"]["code"], -32601)
        self.assertIsNone(self.ask("shutdown", None)["result"])
        self.send({"method": "exit"})
        self.assertEqual(self.server.wait(), 0)


class Neovim(StapTest):
    def test_the_shipped_files_bring_colours_diagnostics_and_completions(self):
        self.write("script.stp", "probe begin { println(execnam()) }\n")
        self.write("ask.lua", """
            vim.wait(120000, function() return #vim.diagnostic.get(0) > 0 end)
            vim.api.nvim_win_set_cursor(0, {1, 29})
            local place = vim.lsp.util.make_position_params()
            local answers = vim.lsp.buf_request_sync(0, "textDocument/completion", place, 120000)
            io.write(vim.fn.synIDattr(vim.fn.synID(1, 1, 1), "name"), " ", answers[1].result.items[1].label, " ")
            io.write(vim.diagnostic.get(0)[1].message)""")
        result = self.stap("--headless", "--cmd", f"set runtimepath^={ROOT}/packaging/editors/vim", "script.stp",
                           "+luafile ask.lua", "+qall!", program="nvim", PATH=f"{BUILD}/bin:/usr/bin:/bin")
        self.assertRegex(result.stdout, "^systemtapDeclaration execname unresolved function 'execnam'", result.stderr)


if __name__ == "__main__":
    unittest.main()
