"""If the view of `sievefs exec` ends before its command does, the view never appears empty."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import AS_GUEST, contents, get_status, has_ended, mounts_below, run, sh, wait_until, write

FILES = {"a": b"a", "d/b": b"b"}
BACKUP = Path("backup")

# Lists the view without pause from before it ends until 300 listings after, then runs rsync. It exits 0.
COMMAND = """
import os, subprocess, sys
view, backup = os.getcwd(), sys.argv[1]
if sys.argv[2] == "outside":
    os.chdir("/")
print(view, flush=True)
error_count, listings = 0, set()
while error_count < 300:
    try:
        listings.add(",".join(sorted(os.listdir(view))))
    except OSError:
        error_count += 1
    if "" in listings:
        break
rsync = subprocess.run(["rsync", "-r", "--delete", view + "/", backup], capture_output=True, cwd="/")
print("empty" if "" in listings else "never-empty", rsync.returncode != 0, flush=True)
"""

for_each_user = pytest.mark.parametrize("user", [(), AS_GUEST], ids=["root", "ordinary"])


@pytest.fixture(autouse=True)
def prepare_directories(monkeypatch):
    write(FILES)
    write(FILES, BACKUP)
    sh("mkdir -m 1777 temporary; chown -R 65534 backup")
    monkeypatch.setenv("TMPDIR", os.path.abspath("temporary"))


@contextmanager
def start_backup(user, working_directory, *options):
    """Yields the `exec` process, the view's path and the daemon's pid, then checks the backup."""
    command = ["/usr/bin/python3", "-c", COMMAND, BACKUP.absolute(), working_directory]
    with subprocess.Popen([*user, "sievefs", "exec", "src", *options, "--", *command], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        view = process.stdout.readline().strip()
        assert view, process.stderr.read()
        children = sh(f"cat /proc/{process.pid}/task/*/children").split()
        [daemon_pid] = [int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "sievefs\n"]
        yield process, view, daemon_pid
        result = process.stdout.readline()
        assert contents(BACKUP) == FILES
        assert result == "never-empty True\n"
        if process.wait(60) != -signal.SIGKILL:
            assert process.returncode == 1
            assert "the view ended before the command did" in process.stderr.read()
    wait_until(lambda: has_ended(daemon_pid))
    assert mounts_below(".") == [] and os.listdir("temporary") == []


@for_each_user
@pytest.mark.parametrize("signal_name, options", [
    ("SIGTERM", ()), ("SIGINT", ()), ("SIGKILL", ()), ("SIGKILL", ("-o", "auto_unmount")),
    ("SIGTERM", ("--immutable",)), ("SIGKILL", ("--immutable",)),
])
def test_signal_to_daemon_fails_command_and_exec(user, signal_name, options):
    with start_backup(user, "inside", *options) as (_, _, daemon_pid):
        os.kill(daemon_pid, signal.Signals[signal_name])


@for_each_user
@pytest.mark.parametrize("working_directory", ["inside", "outside"])
def test_unmount_fails_command_and_exec(user, working_directory):
    with start_backup(user, working_directory) as (_, view, _):
        subprocess.run([*user, "fusermount3", "-uz", view], check=True)


@for_each_user
def test_unmounted_view_fails_before_exec_and_daemon_can_react(user):
    with start_backup(user, "inside") as (process, view, _):
        process.send_signal(signal.SIGSTOP)
        try:
            subprocess.run([*user, "fusermount3", "-uz", view], check=True)
            listing = subprocess.run([*user, "ls", view], capture_output=True, check=False)
        finally:
            process.send_signal(signal.SIGCONT)
        assert listing.returncode != 0


@for_each_user
def test_sigkill_to_exec_fails_orphaned_command(user):
    with start_backup(user, "inside") as (process, _, _):
        process.kill()


def test_exec_keeps_exit_status_of_command_that_failed_after_unmount():
    result = run("exec", "src", "--", "sh", "-c", 'fusermount3 -uz "$PWD"; exit 23', status=23)
    assert "the view ended before the command did" in result.stderr


def test_view_of_exec_supports_status_and_allow_other():
    with subprocess.Popen(["sievefs", "exec", "src", "-o", "allow_other", "--", "sh", "-c", "pwd; cat"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        view = process.stdout.readline().strip()
        assert get_status(view)["files"] == len(FILES)
        assert subprocess.check_output([*AS_GUEST, "cat", f"{view}/a"]) == FILES["a"]
        assert sh(f"findmnt -no VFS-OPTIONS -t fuse.sievefs {view}").startswith("ro,nosuid,nodev")
    assert process.returncode == 0
