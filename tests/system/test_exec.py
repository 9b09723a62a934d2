"""`sievefs exec`."""

import fcntl
import os
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from harness import AS_GUEST, mounts_below, run, run_expecting_error, sh, wait_until, write


@pytest.fixture(autouse=True)
def leaves_nothing(monkeypatch):
    write({"a.log": "text\n", "b.tmp": 1})
    sh("mkdir -m 1777 temporary")
    monkeypatch.setenv("TMPDIR", os.path.abspath("temporary"))
    yield
    assert mounts_below(".") == [] and os.listdir("temporary") == []


@pytest.mark.parametrize("user", [(), AS_GUEST])
def test_the_command_runs_inside_the_view(user):
    done = run("exec", "src", "--glob", "*.log", "--", "sh", "-c", "ls; cat - .splits/lines/*", prefix=user,
               input=b"typed\n")
    assert (done.stdout, done.stderr) == (b"a.log\ntyped\ntext\n", "")


@pytest.mark.parametrize("user", [(), AS_GUEST])
@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -USR2 $$"], -signal.SIGUSR2), (["./no-such-program"], 127),
    (["./a.log"], 126), (["sh", "-c", "sleep 3 >&- 2>&- &"], 0),
])
def test_it_ends_as_the_command_did(user, command, status):
    run("exec", "src", "--", *command, status=status, prefix=user)


@pytest.mark.parametrize("words, status, cause", [
    ("nowhere", 2, "cannot open source"), ("src --glob *.c", 1, "the view is empty"),
    ("src --config none.toml", 2, "none.toml"), ("view", 1, "the view is empty"),
])
def test_the_command_does_not_run_without_a_view_that_holds_something(words, status, cause):
    os.mkdir("view/empty")
    assert cause in run("exec", *words.split(), "--", "touch", os.path.abspath("ran"), status=status).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize("words", ["src ls", "src --", "-- src", "src"])
def test_the_command_follows_two_dashes(words):
    assert "'--' and the command" in run_expecting_error("exec", *words.split())


def start(command, **options):
    running = subprocess.Popen(["sievefs", "exec", "src", "--", "bash", "-c", command], stdout=subprocess.PIPE,
                               **options)
    assert running.stdout.readline() == b"ready\n"
    return running


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_is_passed_on(number):
    with start("echo ready; exec sleep 100", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as running:
        running.send_signal(number)
    assert running.returncode == -number


def test_after_ctrl_c_the_command_still_has_its_view():
    ours, terminal = os.openpty()

    def take_terminal():
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start("trap 'cat a.log; exit 3' INT; echo ready; while :; do sleep 0.05; done", stdin=terminal,
               preexec_fn=take_terminal) as running:
        os.write(ours, b"\x03")
        assert running.stdout.read() == b"text\n"
    assert running.returncode == 3
    os.close(ours)
    os.close(terminal)


def test_even_kill_9_leaves_no_mount():
    with start("echo ready; read", stdin=subprocess.PIPE) as running:
        running.kill()
        wait_until(lambda: mounts_below(".") == [] and os.listdir("temporary") == [])
