"""Readers that race a writer who changes a file in place. tests/support/race.cpp does the racing.

SIEVEFS_RACE_READS sets the number of reads, over all cases together.
"""

import json
import mmap
import os
import resource
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (SRC, VIEW, contents, repeating, run, sh, support_program, wait_for_timestamp_granularity,
                     wait_until, write)

CHANGES = ["append", "rewrite", "overwrite"]
SIZES = {"small": 9000, "large": 600_000}
RACES = [(change, size, 4) for change in CHANGES for size in SIZES.values()] + \
    [(change, 3_000_000, 2) for change in CHANGES]  # Those who stream get leases.
READS = int(os.environ.get("SIEVEFS_RACE_READS", 135_000))


@pytest.mark.parametrize("change, size, readers", RACES)
def test_nobody_reads_a_byte_that_the_file_never_held(mount, change, size, readers):
    mount()
    reads = -(-READS // len(RACES))
    printed = subprocess.check_output([support_program("race"), SRC, VIEW, change, *map(str, (size, readers, reads))])
    counts = json.loads(printed)
    print(counts)
    assert counts["wrong"] == 0
    # A read that repeated truncations cut short twice over can only fail: see docs/internals.md.
    refused = [counts["failed"].pop(f"{call} ESTALE", 0) for call in ("read", "sendfile") if change == "rewrite"]
    assert counts["failed"] == {} and sum(refused) <= 2 + reads // 10_000
    assert counts["reads"] >= reads and counts["exact_passes"] > 0


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("writer_stays", [False, True], ids=["closed", "still-open"])
def test_a_file_just_written_can_be_mapped_shared(mount, size, writer_stays):
    mount()
    for _ in range(20):
        text = os.urandom(SIZES[size])
        with open(SRC / "file", "wb") as writer:
            writer.write(text)
            writer.flush() if writer_stays else writer.close()
            with (open(VIEW / "file", "rb") as file,
                  mmap.mmap(file.fileno(), 0, flags=mmap.MAP_SHARED, prot=mmap.PROT_READ) as mapped):
                assert mapped[:] == text


def test_a_second_store_to_a_mapped_page_shows_at_the_next_open(mount):
    write({"file": b"a" * 10})
    mount()
    with open(SRC / "file", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0:1] = b"b"
        assert (VIEW / "file").read_bytes()[:1] == b"b"
        wait_for_timestamp_granularity()
        assert (VIEW / "file").read_bytes()[:1] == b"b"
        mapped[0:1] = b"c"  # The page is dirty already, so not even a timestamp moves.
        assert (VIEW / "file").read_bytes()[:1] == b"c"
        mapped[0:1] = b"d"
    assert (VIEW / "file").read_bytes()[:1] == b"d"


def test_stores_through_a_mapping_from_before_the_mount_show_with_no_sync(mount):
    write({"file": b"a"})
    with open(SRC / "file", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:] = b"b"
        wait_for_timestamp_granularity()
        mount()
        assert (VIEW / "file").read_bytes() == b"b"
        mapped[:] = b"c"
        wait_until(lambda: (VIEW / "file").read_bytes() == b"c")  # The daemon finds it as it starts.
        for byte in b"defg":
            mapped[0] = byte
            assert (VIEW / "file").read_bytes()[0] == byte


@pytest.mark.parametrize("is_anonymous", [False, True], ids=["beside-a-follower", "from-another-namespace"])
def test_a_reader_reaches_the_end_of_a_file_that_keeps_growing(mount, is_anonymous):
    write({"log": "start"})
    # LeakSanitizer finds threads through /proc, which here is another namespace's, and would take all
    # that they hold for leaks.
    apart = ("env", "ASAN_OPTIONS=detect_leaks=0", "unshare", "--pid", "--fork", "--kill-child")
    daemon = mount(prefix=apart if is_anonymous else ())
    pause = "__import__('time').sleep"
    follow = f"log = globals().get('log') or open('view/log', 'rb', 0); log.read(1 << 20); {pause}(0.015)"
    with (repeating(f"open('src/log', 'a').write('x' * 100); {pause}(0.001)"),
          repeating(follow, 0 if is_anonymous else 1)):
        wait_until(lambda: os.path.getsize(SRC / "log") > 10_000)
        sh("for i in {1..20}; do timeout 20 cat view/log > /dev/null; done")
    sh("umount view")
    daemon.process.wait(60)


def test_one_who_streams_a_growing_file_seldom_waits_and_reaches_its_end(mount):
    write({"log": b"x" * (32 << 20)})
    mount()
    with repeating("open('src/log', 'a').write('x' * 100); __import__('time').sleep(0.001)"):
        wait_until(lambda: os.path.getsize(SRC / "log") > 32 << 20)
        with open(VIEW / "log", "rb", buffering=0) as log:
            waits = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
            reads = 16_000
            assert all(log.read(1024) == b"x" * 1024 for _ in range(reads))
            assert resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - waits < reads / 2
            size = os.path.getsize(SRC / "log")
            assert len((VIEW / "log").read_bytes()) >= size
            wait_until(lambda: log.seek(0, os.SEEK_END) >= size)


def test_those_who_keep_a_file_follow_a_rewrite_unasked(mount):
    write({"a": b"a" * 10_000, "b": b"b" * 10_000})
    wait_for_timestamp_granularity()
    mount()
    with (open(VIEW / "a", "rb") as a, open(VIEW / "b", "rb", buffering=0) as b,
          mmap.mmap(a.fileno(), 0, prot=mmap.PROT_READ) as mapped):
        assert mapped[:1] + b.read(1) == b"ab"
        with open(SRC / "a", "r+b") as file:
            file.write(b"c")
        os.truncate(SRC / "b", 10)
        wait_until(lambda: mapped[:1] == b"c" and b.seek(0, os.SEEK_END) == 10)
        run("sync", "view")


def test_hundreds_of_threads_open_a_file_that_just_changed(mount):
    write({"file": "old"})
    mount()
    together = threading.Barrier(256)

    def read(_):
        together.wait(60)
        try:
            return (VIEW / "file").read_text()
        except OSError as error:
            return error.strerror

    with ThreadPoolExecutor(256) as pool:
        for version in range(5):
            write({"file": f"version {version}"})
            assert Counter(pool.map(read, range(256))) == {f"version {version}": 256}


def test_lsattr_treats_a_file_that_just_changed_like_one_at_rest(mount):
    write({"a": "0"})
    wait_for_timestamp_granularity()
    mount()
    look = "lsattr view/a || true"
    at_rest = sh(look)
    assert "Stale" not in at_rest
    assert sh(f"echo 1 > src/a; {look}") == at_rest
    assert sh(f"cat view/a > /dev/null; echo 22 > src/a; {look}") == at_rest


def test_an_overlay_copies_up_a_file_that_just_changed(mount):
    mount()
    sh("""echo 1 > src/a; mkdir up work merged
          mount -t overlay -o lowerdir=view,upperdir=up,workdir=work none merged""")
    assert sh("echo 2 >> merged/a; cat merged/a; umount merged") == "1\n2\n"


def test_a_file_replaced_by_a_directory_can_be_entered_at_once(mount):
    mount()
    assert sh("""for i in {1..100}; do
                   echo file > src/$i; cat view/$i > /dev/null
                   rm src/$i; mkdir src/$i; echo inside > src/$i/y; cat view/$i/y
                 done""") == "inside\n" * 100
    for i in range(300):
        write({f"x{i}": "file", f"../ready{i}/y": "inside"})
        assert (VIEW / f"x{i}").read_text() == "file"
        os.remove(SRC / f"x{i}")
        os.rename(f"ready{i}", SRC / f"x{i}")
        assert (VIEW / f"x{i}/y").read_text() == "inside"


def test_a_file_at_rest_replaced_by_a_directory_fails_loudly_until_the_kernel_is_told(mount):
    """The kernel answers from its cache without asking, so here the daemon can only be quick."""
    write({str(i): "file" for i in range(100)})
    wait_for_timestamp_granularity()
    mount()
    assert len(contents()) == 100

    def has_entered(name):
        try:
            assert (VIEW / name / "y").read_text() == "inside"
        except NotADirectoryError:
            return False
        return True

    for name in os.listdir(SRC):
        os.remove(SRC / name)
        write({f"{name}/y": "inside"})
        wait_until(lambda: has_entered(name))
