"""A slow or stuck part of the source holds up only those who ask for it."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import pytest
from harness import (VIEW, get_status, has_ended, in_background, mounts_below, run, run_with_timeout, sh,
                     wait_for_timestamp_granularity, wait_until, write)

CALLERS = 100
BACKING = Path("backing")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

# The kernel may send only one lookup at a time for a directory, so most callers have their own.
PLACES = [f"{min(i, 80)}/{i}" for i in range(CALLERS)]

# For each operation of the mirror that can stall, the program that then waits for it.
WAITS = {"stat": "stat", "open": "cat", "read": "cat"}
every_wait = pytest.mark.parametrize(
    "waits", [list(WAITS), *(pytest.param([wait], marks=pytest.mark.slow) for wait in WAITS)], ids="+".join)


def is_asleep_in(process, program):
    _, name, state = Path(f"/proc/{process.pid}/stat").read_text().split()[:3]
    return name == f"({program})" and state in "SD"


@contextmanager
def waiting(commands):
    """Callers that have got as far as they can."""
    # A shell that runs the tests in the background has them ignore SIGINT.
    with in_background([["env", "--default-signal=INT", *command] for command in commands], **QUIET) as callers:
        for _ in range(3):
            wait_until(lambda: all(caller.poll() is not None or is_asleep_in(caller, command[0])
                                   for caller, command in zip(callers, commands)))
            time.sleep(0.1)
        assert [caller.poll() for caller in callers] == [None] * len(callers)
        yield callers


def all_end(callers):
    wait_until(lambda: None not in [caller.poll() for caller in callers], 20)
    return {caller.returncode for caller in callers}


def the_rest_answers():
    assert run_with_timeout("ls view") == "fine\nstuck\n"
    assert run_with_timeout("cat view/fine/small; cmp view/fine/large src/fine/large") == "small"
    assert run_with_timeout("echo new > src/fine/new; ls view/fine; cat view/fine/new") == "large\nnew\nsmall\nnew\n"
    assert "files" in run_with_timeout("sievefs status view || [[ $? == 1 ]]")


@pytest.fixture
def disk(mirror):
    """A mirror at `src/stuck`, beside a healthy `src/fine`."""
    write({"fine/small": "small", "fine/large": os.urandom(3 << 20)})
    write({f"{place}.{wait}": 300_000 if i % 2 else 100 for i, place in enumerate(PLACES) for wait in ("open", "read")},
          BACKING)
    return mirror(at="src/stuck")


@contextmanager
def stuck_callers(disk, waits):
    if waits == ["read"]:
        # Files at rest are read through the kernel's cache, which has a queue of its own.
        wait_for_timestamp_granularity()
    for wait in waits:
        disk.stall(wait, f"*.{wait}")  # No name ending in .stat exists.
    commands = [[WAITS[wait], f"view/stuck/{place}.{wait}"] for place, wait in zip(PLACES, cycle(waits))]
    with waiting(commands) as callers:
        wait_until(lambda: disk.report().held > 0)
        yield callers


@every_wait
def test_the_rest_of_the_view_answers_while_callers_are_stuck(disk, mount, waits):
    mount()
    with stuck_callers(disk, waits) as callers:
        the_rest_answers()
        assert [caller.poll() for caller in callers] == [None] * CALLERS
        disk.heal()
        all_end(callers)
        assert all(caller.returncode == (1 if "stat" in caller.args else 0) for caller in callers)


@every_wait
def test_ctrl_c_frees_each_stuck_caller(disk, mount, waits):
    mount()
    with stuck_callers(disk, waits) as callers:
        for caller in callers:
            caller.send_signal(signal.SIGINT)
        assert all_end(callers) == {-signal.SIGINT}
        the_rest_answers()
        disk.heal()
        run_with_timeout("diff -r view/stuck backing")


@pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])
@pytest.mark.parametrize("root, file", [("src", "view/stuck/1/1.read"), ("src/stuck", "view/1/1.read"),
                                        ("merged", "view/1/1.read")], ids=["below", "root", "overlay"])
def test_ctrl_c_frees_a_direct_reader_of_a_large_file(disk, mount, mode, root, file):
    """With passthrough, the mirror would hold this reader every time, and others now and then."""
    if root == "merged":
        sh("mkdir up work merged; mount -t overlay -o lowerdir=src/stuck,upperdir=up,workdir=work none merged")
    mount(*mode, source=root)
    disk.stall("read", "*.read")
    with waiting([["dd", f"if={file}", "iflag=direct", "bs=64K"]]) as [caller]:
        wait_until(lambda: disk.report().held > 0)
        caller.send_signal(signal.SIGINT)
        try:
            assert all_end([caller]) == {-signal.SIGINT}
        finally:
            disk.heal()


@pytest.mark.parametrize("file", ["view/large", "view/.splits/lines/*", "view/.splits/tar/*"])
@pytest.mark.parametrize("is_at_rest", [True, False], ids=["at-rest", "fresh"])
def test_ctrl_c_frees_one_who_opens_a_file_that_another_is_stuck_in(mirror, mount, file, is_at_rest):
    write({"large": "line\n" * 1_000_000}, BACKING)
    disk = mirror("keep-pages")  # Otherwise the second open would wait in the source.
    if is_at_rest:
        wait_for_timestamp_granularity()
    mount()
    command = ["cat", sh(f"ls {file}").strip()]
    disk.stall("read", "*")
    with waiting([command]) as first, waiting([command]) as second:
        assert disk.report().held > 0
        for caller in first + second:
            caller.send_signal(signal.SIGINT)
        try:
            assert all_end(first + second) == {-signal.SIGINT}
        finally:
            disk.heal()


@pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])
def test_sigterm_unmounts_while_callers_are_stuck(disk, mount, mode):
    daemon = mount(*mode)
    with stuck_callers(disk, ["open", "read"] if mode else list(WAITS)) as callers:
        daemon.process.terminate()
        wait_until(lambda: str(daemon.at) not in mounts_below("."), 20)
        disk.heal()  # No process can end while the mirror holds a call of its.
        all_end(callers)


def test_a_paused_mount_below_the_source_holds_up_only_its_own_callers(disk, mount):
    mount("--rescan", "0.2s")
    disk.process.send_signal(signal.SIGSTOP)
    os.waitpid(disk.process.pid, os.WUNTRACED)
    try:
        with waiting([["stat", "view/stuck/absent"]]) as [caller]:
            time.sleep(0.5)  # By now a rescan is stuck too.
            the_rest_answers()
            caller.send_signal(signal.SIGINT)
            assert all_end([caller]) == {-signal.SIGINT}
    finally:
        disk.process.send_signal(signal.SIGCONT)
    run_with_timeout("sievefs sync view; diff -r view/stuck backing")


@pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])
def test_after_kill_9_amid_slow_reads_readers_fail_and_the_same_command_mounts(mirror, mode):
    write({f"{i}/{j:03}": 60_000 for i in range(4) for j in range(300)}, BACKING)
    write({"changing": 60_000}, BACKING)
    disk = mirror("slow-reads")
    disk.count("read", "*")
    loops = [f"while cat view/{i}/*; do :; done; exit 7" for i in range(4)]
    if not mode:
        loops += ["while echo more >> src/changing && cat view/changing; do :; done; exit 7"] * 2
    run_with_timeout(f"sievefs src view {' '.join(mode)}")
    for attempt in range(8):
        pid = get_status()["pid"]
        before = disk.report().calls
        with in_background([["sh", "-c", loop] for loop in loops], **QUIET) as readers:
            wait_until(lambda: disk.report().calls > before + 20 + attempt * 3)
            os.kill(pid, signal.SIGKILL)
            assert all_end(readers) == {7}
        run_with_timeout(f"sievefs src view {' '.join(mode)}")
        wait_until(lambda: has_ended(pid))
        assert (VIEW / "0/000").read_bytes() == bytes(60_000)
    run("sync", "view")
    sh("umount view")
