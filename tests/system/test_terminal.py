"""What reaches a terminal, a pipe or a full disk."""

import os
import re
import subprocess

import pytest
from harness import export, run, sh, write


def on_terminal(command):
    return sh(f'TERM=xterm script -qec "{command}" /dev/null')


def test_colour_and_bars_are_for_terminals(monkeypatch):
    write({"a": 100})
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[36m█" in on_terminal("sievefs plan src")
    plain = on_terminal("NO_COLOR=1 sievefs plan src")
    assert "█" in plain and "\x1b" not in plain
    assert re.fullmatch(rb"SPLIT +FILES +SIZE\npart-00000-\w{12} +1 +100 B\n", run("plan", "src").stdout)


def test_names_cannot_drive_a_terminal():
    write({"a\x1b]0;title\x07\u009b2J\u202e": 1})
    for command in ("ls src", "ls src --min-size 5", "explain src src/* || true", "ls src/* || true"):
        shown = on_terminal(f"NO_COLOR=1 sievefs {command}")
        assert r"a\033]0;title\007" in shown and shown.isascii() and "\x1b" not in shown


@pytest.mark.slow
def test_a_long_scan_shows_progress_on_a_terminal_only():
    write({f"{i}/a": 1 for i in range(8)})
    slowed = "strace -f -o /dev/null -e inject=getdents64:delay_enter=150ms sievefs ls src"
    assert re.search(r"\rscanning: \d+ entries.*\r\x1b\[K\./0/a", on_terminal(slowed), re.S)
    assert "scanning" not in sh(slowed) + on_terminal("sievefs ls src")


@pytest.mark.parametrize("command", ["ls src", "plan src --split-files 1", "cat plan 0"])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(command):
    write({f"{i:0100}": "line\n" * 20 for i in range(3000)})
    export()
    assert sh(f"trap '' PIPE; sievefs {command} | head -c 1 >/dev/null || true") == ""
    with open("/dev/full", "wb") as full:
        done = subprocess.run(["sievefs", *command.split()], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1 and b"No space left on device" in done.stderr


def test_log_levels(mount):
    write({"a": 1})
    assert run("plan", "src", "--log-level", "warn").stderr == ""
    daemon = mount("--log-level", "debug")
    assert not os.path.exists("view/" + "x" * 300)
    assert "exceeds NAME_MAX" in daemon.log()
