"""Sources and mountpoints that do not behave as a plain folder on ext4 does."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import (SRC, VIEW, contents, fails_with, get_status, mounts_below, run, run_with_timeout, sh,
                     wait_for_timestamp_granularity, wait_until, walk, write)
from sources import evict

BACKING = Path("backing")
both_modes = pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])


@both_modes
def test_another_letter_case_is_no_way_round_the_filter(mirror, mount, mode):
    write({"a.txt": "a", "private/k": "key", "d/b.key": "key", "d/c": "c"}, BACKING)
    mirror("ignore-case")
    assert (SRC / "PRIVATE/k").read_text() == "key"
    mount("--exclude", "private", "--exclude", "*.key", *mode)
    for name in ("PRIVATE/k", "Private", "d/b.KEY", "D/B.KEY", "A.TXT"):
        with fails_with("ENOENT"):
            os.close(os.open(VIEW / name, os.O_RDONLY))
    assert walk() == ["a.txt", "d/c"]


def test_a_write_under_another_letter_case_lists_the_file_once(mirror, mount):
    write({"a.txt": "a", "b.key": "key"}, BACKING)
    mirror("ignore-case")
    mount("--exclude", "*.key")
    write({"A.TXT": "newer", "B.KEY": "secret"})
    assert contents() == {"a.txt": b"newer"}


@pytest.mark.parametrize("size", [3, 3 << 20])
def test_a_rewrite_behind_a_source_that_caches_attributes_is_seen(mirror, mount, size):
    write({"file": b"a" * size}, BACKING)
    mirror("cache")
    wait_for_timestamp_granularity()
    mount()
    assert contents() == contents() == {"file": b"a" * size}
    write({"file": b"b" * size}, BACKING)
    assert set((VIEW / "file").read_bytes()) == set(b"b")
    write({"file": b"c" * (size + 1)}, BACKING)
    assert (VIEW / "file").read_bytes().count(b"c") == size + 1


@pytest.mark.parametrize("then", ["true", "sievefs sync view"])
def test_a_file_replaced_behind_a_source_without_inode_numbers_is_new_to_new_opens(mirror, mount, then):
    size = 3 << 20
    write({"file": b"a" * size, "../draft": b"b" * size}, BACKING)
    mirror("renumber")
    mount()
    with open(VIEW / "file", "rb") as held:
        assert held.read(10) == b"a" * 10
        sh(f"mv draft backing/file; {then}")
        assert (VIEW / "file").read_bytes().count(b"b") == size


@both_modes
def test_unchanged_files_are_read_after_the_source_has_renumbered_them(mirror, mount, mode):
    files = {f"d{i % 3}/{i}": b"%d\n" % i for i in range(30)}
    write(files, BACKING)
    mirror("renumber")
    mount(*mode)
    [lines] = (VIEW / ".splits/lines").iterdir()
    before = os.stat(SRC / "d0/0").st_ino
    wait_until(lambda: evict(SRC) or os.stat(SRC / "d0/0").st_ino != before)
    assert contents() == files
    assert sorted(lines.read_bytes().splitlines(keepends=True)) == sorted(files.values())


def test_a_shell_in_a_directory_survives_its_copy_up(mount):
    write({"d/old": "old"}, Path("low"))
    sh("mkdir up work; mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none src")
    mount()
    assert sh("top=$PWD; cd view/d; ls; touch $top/src/d/new; ls; cat old") == "old\nnew\nold\nold"


@both_modes
def test_a_source_that_reports_no_links_is_not_taken_for_deleted(mirror, mount, mode):
    write({"a": "a", "d/b": "b"}, BACKING)
    mirror("no-links")
    mount(*mode)
    assert contents() == {"a": b"a", "d/b": b"b"}
    write({"d/c": "c"}, BACKING)
    run("sync", "view")
    assert contents() == {"a": b"a", "d/b": b"b", "d/c": b"c"} and get_status()["problems"] == []


@pytest.mark.parametrize("volume", ["mount --bind volume view", "mount -t tmpfs none view"])
def test_the_mountpoint_may_be_a_volume(mount, volume):
    write({"a": "a"})
    sh(f"mkdir volume; {volume}")
    daemon = mount()
    assert contents() == {"a": b"a"} and get_status()["files"] == 1
    daemon.stop()
    assert mounts_below(".") == [str(daemon.at)] and walk() == []


@pytest.mark.parametrize("name", ["a#b", "a b#\\c"])
def test_an_inner_view_is_left_out_whatever_the_sources_path_holds(mount, name):
    write({"a": "a"}, Path(name))
    os.mkdir(f"{name}/view")
    mount(source=name, at=f"{name}/view")
    run("sync", f"{name}/view")
    assert walk(f"{name}/view") == ["a"]
    assert run("ls", name).stdout == b"./a\n"


@both_modes
@pytest.mark.parametrize("unmount", ["fusermount3 -u view", "umount view"])
def test_the_sources_disk_unmounts_right_after_the_view_however_late_the_daemon_ends(mount, mode, unmount):
    sh("mount -t tmpfs none src; mkdir src/d; echo text > src/d/a")
    daemon = mount(*mode)
    assert contents() == {"d/a": b"text\n"}
    daemon.wait_until_idle()  # The kernel reports a close without waiting for the daemon.
    with daemon.frozen():
        run_with_timeout(f"{unmount}; umount src")
    assert mounts_below(".") == []


@pytest.mark.slow  # LeakSanitizer does not work under strace.
def test_a_new_view_opens_nothing_in_the_source_that_could_keep_its_disk_busy(mount):
    write({"d/a": "text"})
    daemon = mount(prefix=["strace", "-Dfo", "calls", "-e", "trace=mount,openat2"])
    time.sleep(0.5)
    daemon.stop()
    scanning, serving = Path("calls").read_text().split("fuse.sievefs")
    assert "openat2" in scanning and "openat2" not in serving


def test_a_disk_that_is_mounted_during_the_first_scan_shows(mount, mirror):
    sh("mkdir src/disk src/slow")
    slow = mirror(at="src/slow")
    slow.stall("list", "/")
    with ThreadPoolExecutor() as pool:
        mounted = pool.submit(mount, "--scan-threads", 2)
        wait_until(lambda: slow.report().held == 1)
        time.sleep(0.2)  # For the other thread to scan the bare mountpoint.
        sh("mount -t tmpfs none src/disk; touch src/disk/late")
        slow.heal()
        mounted.result()
    wait_until(lambda: walk() == ["disk/late"], 5)


@both_modes
def test_a_view_with_no_open_file_does_not_keep_the_sources_disk_busy(mount, mode):
    sh("mount -t tmpfs none src; mkdir src/d; echo text > src/d/a")
    mount(*mode)
    assert contents() == {"d/a": b"text\n"}
    wait_until(lambda: sh("umount src || true") == "", 10)
