"""Signals to stalled callers, pipes, FUSE mount options, and kernel versions."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (AS_GUEST, SRC, VIEW, contents, has_ended, in_background, mounts_below, run, run_expecting_error,
                     sh, support_program, wait_for_timestamp_granularity, wait_until, write)

BACKING = Path("backing")
for_each_mode = pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])


def disable_core_dumps():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.mark.parametrize("operation", ["open", "read"])
def test_fatal_signal_frees_stalled_caller(mirror, mount, operation):
    signals = [signal.SIGABRT, signal.SIGXCPU, signal.SIGXFSZ, signal.SIGSEGV, signal.SIGQUIT, signal.SIGUSR1]
    write({f"{index}/file": 300_000 for index in range(len(signals))}, BACKING)
    source = mirror()
    mount()
    source.stall(operation, "*/file")
    commands = [["env", "--default-signal", "cat", f"view/{index}/file"] for index in range(len(signals))]
    with in_background(commands, stdout=subprocess.DEVNULL, preexec_fn=disable_core_dumps) as callers:
        wait_until(lambda: source.report().held >= len(callers))
        for caller, number in zip(callers, signals):
            caller.send_signal(number)
        try:
            wait_until(lambda: None not in [caller.poll() for caller in callers], 15)
        finally:
            source.heal()
        assert [caller.returncode for caller in callers] == [-number for number in signals]


def count_pipes(pid):
    targets = sh(f"find /proc/{pid}/fd -mindepth 1 ! -name '[012]' -printf '%l\\n' 2> /dev/null || true").split()
    return len({target for target in targets if target.startswith("pipe:")})


def test_parallel_readers_leave_few_pipes(mirror, mount):
    reader_count = 40
    write({str(index): os.urandom(600_000) for index in range(reader_count)}, BACKING)
    source = mirror("rich-lists")  # With this quirk, the mirror accepts more than 12 concurrent reads.
    daemon = mount()
    source.stall("read", "*")
    commands = [["sh", "-c", f"dd if=view/{index} iflag=direct bs=256K status=none | cmp - backing/{index}"]
                for index in range(reader_count)]
    with in_background(commands) as readers:
        wait_until(lambda: source.report().held >= reader_count)
        pipe_count_while_stalled = count_pipes(daemon.process.pid)
        source.heal()
        assert [reader.wait(60) for reader in readers] == [0] * reader_count
    assert 0 < pipe_count_while_stalled <= 16
    daemon.wait_until_idle()
    assert count_pipes(daemon.process.pid) <= 4


@for_each_mode
@pytest.mark.parametrize("user", [(), AS_GUEST], ids=["root", "ordinary"])
def test_auto_unmount_removes_view_after_sigkill(mode, user):
    write({"a": "a"})
    os.chown(VIEW, 65534, 65534)
    for _ in range(3):
        run("src", "view", "-o", "auto_unmount", *mode, prefix=user)
        assert subprocess.check_output([*user, "ls", "view"]) == b"a\n"
        pid = json.loads(run("status", "--json", "view", prefix=user).stdout)["pid"]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: has_ended(pid) and mounts_below(".") == [], 10)


@for_each_mode
@pytest.mark.parametrize("max_read", [4096, 131072])
def test_max_read_is_applied(mount, mode, max_read):
    files = {"large": os.urandom(1_000_001), "small": b"a"}
    write(files)
    mount("-o", f"max_read={max_read}", *mode)
    assert f"max_read={max_read}" in sh("findmnt -no OPTIONS view")
    assert contents() == files


@pytest.mark.parametrize("options, is_noatime", [("atime", False), ("noatime,atime", False), ("atime,noatime", True)])
def test_last_atime_option_applies(mount, options, is_noatime):
    mount("-o", options)
    assert ("noatime" in sh("findmnt -no OPTIONS view")) == is_noatime


@pytest.fixture
def fake_kernel():
    """Sets the kernel version that /proc reports. The bind mounts exist only in the tests' mount namespace."""
    paths = {name: Path("/proc/sys/kernel") / name for name in ("osrelease", "version")}
    for name, path in paths.items():
        Path(name).write_text(path.read_text())
        sh(f"mount --bind {name} {path}")

    def set_version(release, build="#1 SMP Mon Jul 10 16:07:21 UTC 2023"):
        write({"osrelease": release + "\n", "version": build + "\n"}, Path("."))

    yield set_version
    sh(f"umount {paths['osrelease']} {paths['version']}")


@pytest.mark.parametrize("release", ["5.6.19", "5.10.178", "5.13.0-52-generic", "5.15.108", "5.15.0-60-generic"])
def test_live_view_is_refused_on_kernel_without_short_read_fix(fake_kernel, mount, release):
    write({"a": "a"})
    fake_kernel(release)
    assert f"Linux {release} can return NUL bytes" in run_expecting_error("src", "view", status=1)
    assert mounts_below(".") == []
    mount("--immutable")
    assert contents() == {"a": b"a"}


@pytest.mark.parametrize("version", [
    ("5.10.179",), ("5.15.109",), ("5.16.0",), ("5.10.0-28-amd64", "#1 SMP Debian 5.10.209-2 (2024-01-31)"),
    ("5.15.0-119-generic", "#129-Ubuntu SMP Fri Aug 2 19:25:20 UTC 2024"),
    ("5.14.0-427.13.1.el9_4.x86_64", "#1 SMP PREEMPT_DYNAMIC Wed Apr 10 10:29:16 EDT 2024"),
], ids=lambda version: version[0])
def test_live_view_mounts_on_kernel_with_short_read_fix(fake_kernel, mount, version):
    write({"a": "a"})
    fake_kernel(*version)
    mount()
    assert contents() == {"a": b"a"}


def test_partial_page_is_stored_only_if_kernel_zero_fills_it(fake_kernel, mount):
    page_size = resource.getpagesize()
    files = {str(tail_size): os.urandom(page_size + tail_size) for tail_size in (1, 100)}
    write(files)
    wait_for_timestamp_granularity()
    for release, expected_page_count in (("6.1.106", 1), ("6.1.107", 2), ("6.9.12", 1), ("6.11.0", 2)):
        fake_kernel(release)
        daemon = mount()
        for name, content in files.items():
            with open(VIEW / name, "rb") as file:
                assert int(sh(f"fincore -no PAGES view/{name}")) == expected_page_count, (release, name)
                assert file.read() == content
        daemon.stop()


@pytest.mark.parametrize("release, change", [("6.1.106", "append"), ("6.1.106", "rewrite"), ("7.4.0", "rewrite")])
def test_racing_readers_get_no_wrong_bytes_with_kernel_workarounds(fake_kernel, mount, release, change):
    fake_kernel(release)
    mount()
    counts = json.loads(subprocess.check_output([support_program("race"), SRC, VIEW, change, "9000", "4", "3000"]))
    assert counts["wrong"] == 0 and counts["exact_passes"] > 0
    assert set(counts["failed"]) <= ({"read ESTALE", "sendfile ESTALE"} if change == "rewrite" else set())
