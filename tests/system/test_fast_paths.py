"""--immutable, prefetch and passthrough: who does the reading, not how long it takes."""

import os
import time

import pytest
from harness import (SRC, VIEW, contents, export, fails_with, get_status, run, sh, wait_for_timestamp_granularity,
                     wait_until, write)

FILE_SIZE = 20_000


@pytest.fixture
def many():
    write({f"d/{i:04}": bytes([i % 256]) * FILE_SIZE for i in range(2000)})
    wait_for_timestamp_granularity()


def test_an_immutable_view_reads_cached_files_without_the_daemon(mount):
    write({"d/a": "text"})
    daemon = mount("--immutable")
    look = "timeout -s KILL 20 sh -c 'cat view/d/*'"
    assert sh(look) == sh(look) == "text"
    with daemon.frozen():
        assert sh(look) == "text"


def test_a_file_changed_under_an_immutable_view_is_stale_until_sync(mount):
    write({"a": "old", "b": "old"})
    mount("--immutable")
    assert (VIEW / "b").read_text() == "old" and len(os.listdir(VIEW / ".splits/lines")) == 1
    write({"a": "newer", "b": "newer", "c": "c"})
    with fails_with("ESTALE"):
        (VIEW / "a").read_text()
    run("sync", "view")
    assert contents() == {"a": b"newer", "b": b"newer", "c": b"c"}
    assert sh("cat view/.splits/lines/*") == "newer\nnewer\nc\n"


def test_an_image_is_immutable_unless_something_else_is_mounted_in_it(mount):
    write({"../seed/d/a": "a"})
    sh("mksquashfs seed image -quiet -no-progress; mount -o loop image src")
    daemon = mount()
    assert contents() == {"d/a": b"a"} and get_status()["immutable"]
    daemon.stop()
    sh("mount -t tmpfs none src/d")
    mount()
    assert not get_status()["immutable"]


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
def test_stray_reads_pull_in_nothing_more(many, mount, mode):
    daemon = mount(*mode)
    os.listdir(VIEW / "d")
    before = daemon.bytes_read_once_idle()
    for i in (0, 700, 300, 1900, 1200):
        assert len((VIEW / f"d/{i:04}").read_bytes()) == FILE_SIZE
    time.sleep(0.3)
    assert daemon.bytes_read() - before < 6 * FILE_SIZE


@pytest.mark.parametrize("order", [range(100), range(1999, 1899, -1)], ids=["forward", "backward"])
def test_a_walk_is_read_ahead_but_not_far(many, mount, order):
    daemon = mount("--immutable")
    os.listdir(VIEW / "d")
    before = daemon.bytes_read_once_idle()
    for i in order:
        assert (VIEW / f"d/{i:04}").read_bytes() == bytes([i % 256]) * FILE_SIZE
        time.sleep(0.002)
    wait_until(lambda: daemon.bytes_read() - before > 110 * FILE_SIZE)
    time.sleep(0.3)
    assert daemon.bytes_read() - before < 100 * FILE_SIZE + (5 << 20)


def test_a_live_walk_is_one_file_ahead_and_never_shows_it_stale(many, mount):
    daemon = mount()
    os.listdir(VIEW / "d")
    before = daemon.bytes_read_once_idle()
    for i in range(4):
        assert (VIEW / f"d/{i:04}").read_bytes() == bytes([i]) * FILE_SIZE
        time.sleep(0.5)
    assert (daemon.bytes_read() - before) // FILE_SIZE == 5
    write({"d/0004": b"x" * FILE_SIZE})
    assert (VIEW / "d/0004").read_bytes() == b"x" * FILE_SIZE


@pytest.fixture
def cold_disk():
    """2,000 small files, none of them in memory."""
    sh("truncate -s 128M image; mkfs.ext4 -q -b 4096 image; mount -o loop image src")
    write({f"{i:04}": f"{i:04}\n" * (FILE_SIZE // 5) for i in range(2000)})
    sh("umount src; mount -o loop image src")
    wait_for_timestamp_granularity()


@pytest.mark.parametrize("form, to_text", [("", "cat"), ("--tar", "tar xOf -")], ids=["lines", "tar"])
def test_the_members_of_a_split_are_prefetched_only_from_a_cold_disk(cold_disk, form, to_text):
    def count_prefetches(source):
        # LeakSanitizer cannot work under strace.
        sh(f"""ASAN_OPTIONS=detect_leaks=0 strace -f -o trace --seccomp-bpf -e fadvise64 \
                 sievefs cat {form} --source {source} plan plan/*.tsv | {to_text} > text
               cat src/[0-9]* | cmp - text""")
        return sh("cat trace").count("WILLNEED")

    export("--glob", "[0-9]*")
    assert count_prefetches("src") > 1000
    sh("mkdir memory; mount -t ramfs none memory; cp -a src/. memory")  # A machine may evict a disk's pages.
    assert count_prefetches("memory") < 200


def test_a_glance_at_a_cold_shard_pulls_in_little_and_meets_no_fault_of_a_later_member(cold_disk, mount):
    mount("--immutable", "--glob", "[0-9]*")
    [shard] = (VIEW / ".splits/tar").iterdir()
    sh("rm src/0040 src/0041; mkfifo src/0041")
    assert sh(f"head -c 200K {shard} | grep -ac '^000[0-8]$'") == f"{9 * (FILE_SIZE // 5 - 1)}\n"
    assert 1 << 20 < sum(map(int, sh("fincore -nb -o RES $(find src -type f)").split())) < 10 << 20
    with fails_with("ESTALE"):
        shard.read_bytes()


def test_the_first_bytes_of_large_files_pull_in_little(mount):
    write({str(i): 50 << 20 for i in range(20)})
    wait_for_timestamp_granularity()
    mount()
    sh("head -c 1 view/*")
    assert sum(map(int, sh("fincore -nb -o RES src/*").split())) < 20 << 20


def test_polling_stops_when_requests_do(many, mount):
    daemon = mount()
    assert len(contents()) == 2000
    time.sleep(0.3)
    before = daemon.counter("syscr")
    time.sleep(0.5)
    assert daemon.counter("syscr") - before < 500  # Polling would make a hundred thousand.


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
@pytest.mark.parametrize("stacked", [False, True], ids=["plain", "overlay"])
def test_large_files_pass_through_where_they_can(mount, program, mode, stacked):
    if stacked:
        sh("mkdir low up work; mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none src")
    big = os.urandom(3 << 20)
    write({"big": big})
    wait_for_timestamp_granularity()
    daemon = mount(*mode)
    assert get_status()["passthrough"] == ("libfuse3.so.4" in sh(f"ldd {program}"))
    with open(VIEW / "big", "rb") as first, open(VIEW / "big", "rb") as second:
        assert second.read() == big
        if get_status()["passthrough"]:
            with daemon.frozen():
                assert os.pread(first.fileno(), len(big), 0) == big


def test_a_file_that_grows_past_the_passthrough_size_while_open(mount):
    write({"log": "start"})
    mount()
    with open(VIEW / "log", "rb") as early:
        sh("head -c 1M /dev/urandom >> src/log")
        assert (VIEW / "log").read_bytes() == early.read() == (SRC / "log").read_bytes()
    with open(VIEW / "log", "rb"):
        write({"log": "small"})
        assert (VIEW / "log").read_text() == "small"
