"""Locks taken through a live view hold on the source."""

import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest
from harness import SRC, VIEW, in_background, sh, wait_for_timestamp_granularity, wait_until, write

both_kinds = pytest.mark.parametrize("kind", ["flock", "lockf"])


def locker(kind, path, how, *span):
    """A command that takes a lock, says so, and keeps it until its input ends."""
    return [sys.executable, "-c", f"""
import fcntl, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
file = open("{path}", "{'r+' if path.parts[0] == SRC.name else 'r'}")
print("asking", flush=True)
try:
    fcntl.{kind}(file, {how}, *{span})
except BlockingIOError:
    sys.exit(3)
print("locked", file.read(), flush=True)
sys.stdin.read()
"""]


def can_lock(kind, path, how, *span):
    """Another process asks, because a process never conflicts with its own POSIX locks."""
    done = subprocess.run(locker(kind, path, how | fcntl.LOCK_NB, *span), input=b"", stdout=subprocess.DEVNULL,
                          timeout=60, check=False)
    assert done.returncode in (0, 3)
    return done.returncode == 0


@contextmanager
def waiting_for_lock(kind):
    with in_background([locker(kind, VIEW / "file", fcntl.LOCK_SH)], stdin=subprocess.DEVNULL,
                       stdout=subprocess.PIPE, text=True) as [waiter], waiter.stdout:
        assert waiter.stdout.readline() == "asking\n"
        time.sleep(0.3)
        assert waiter.poll() is None, "it did not wait"
        yield waiter


@both_kinds
def test_a_lock_on_the_source_holds_in_the_view(mount, kind):
    write({"file": "text"})
    mount()
    with open(SRC / "file", "r+") as file:
        getattr(fcntl, kind)(file, fcntl.LOCK_EX)
        assert not can_lock(kind, VIEW / "file", fcntl.LOCK_SH)
        getattr(fcntl, kind)(file, fcntl.LOCK_SH)
        assert can_lock(kind, VIEW / "file", fcntl.LOCK_SH)


@both_kinds
def test_a_lock_in_the_view_holds_on_the_source_until_it_is_given_up(mount, kind):
    write({"file": "text"})
    mount()
    with open(VIEW / "file") as file:
        getattr(fcntl, kind)(file, fcntl.LOCK_SH)
        assert not can_lock(kind, SRC / "file", fcntl.LOCK_EX)
        assert can_lock(kind, SRC / "file", fcntl.LOCK_SH)
        # Someone else's lock comes and goes, and this one stays.
        assert can_lock(kind, VIEW / "file", fcntl.LOCK_SH)
        assert not can_lock(kind, SRC / "file", fcntl.LOCK_EX)
        getattr(fcntl, kind)(file, fcntl.LOCK_UN)
        wait_until(lambda: can_lock(kind, SRC / "file", fcntl.LOCK_EX))
        getattr(fcntl, kind)(file, fcntl.LOCK_SH)
        assert not can_lock(kind, SRC / "file", fcntl.LOCK_EX)
    wait_until(lambda: can_lock(kind, SRC / "file", fcntl.LOCK_EX))


def test_two_readers_of_the_view_exclude_each_other_with_flock(mount):
    write({"file": "text"})
    mount()
    with open(VIEW / "file") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert not can_lock("flock", VIEW / "file", fcntl.LOCK_SH)
        assert not can_lock("flock", SRC / "file", fcntl.LOCK_SH)


def test_a_lock_on_a_range_covers_only_that_range(mount):
    write({"file": "x" * 100})
    mount()
    with open(VIEW / "file") as file:
        fcntl.lockf(file, fcntl.LOCK_SH, 10, 20)
        free = [can_lock("lockf", SRC / "file", fcntl.LOCK_EX, 1, start) for start in (19, 20, 29, 30)]
    assert free == [True, False, False, True]


@both_kinds
def test_a_wait_for_a_lock_ends_when_the_writer_is_done(mount, kind):
    write({"file": "old", "other": "other"})
    mount()
    with open(SRC / "file", "r+") as file:
        getattr(fcntl, kind)(file, fcntl.LOCK_EX)
        with waiting_for_lock(kind) as waiter:
            assert (VIEW / "other").read_text() == "other"
            file.write("newer")
            file.close()
            assert waiter.wait(20) == 0 and waiter.stdout.read() == "locked newer\n"


@both_kinds
def test_ctrl_c_ends_a_wait_for_a_lock_and_leaves_none_behind(mount, kind):
    write({"file": "text"})
    mount()
    with open(SRC / "file", "r+") as file:
        getattr(fcntl, kind)(file, fcntl.LOCK_EX)
        with waiting_for_lock(kind) as waiter:
            waiter.send_signal(signal.SIGINT)
            assert waiter.wait(20) == -signal.SIGINT
    time.sleep(0.2)
    wait_until(lambda: can_lock(kind, SRC / "file", fcntl.LOCK_EX))


@both_kinds
def test_reads_after_taking_a_lock_are_exact(mount, kind):
    sizes = {"small": 9000, "large": 600_000}
    write({name: b"\xff" * size for name, size in sizes.items()})
    wait_for_timestamp_granularity()
    mount()
    for name, size in sizes.items():
        with open(VIEW / name, "rb") as reader, open(SRC / name, "r+b") as writer:
            assert reader.read() == b"\xff" * size
            for version in range(1, 200):
                text = bytes([version]) * (size + version // 2 * 50)
                os.pwrite(writer.fileno(), text, 0)
                getattr(fcntl, kind)(reader, fcntl.LOCK_SH)
                exact = os.pread(reader.fileno(), 2 * size + 20_000, 0) == text
                assert exact, (name, version)
                getattr(fcntl, kind)(reader, fcntl.LOCK_UN)


def test_sqlite_never_shows_half_a_transaction(mount):
    query = "sqlite3 -readonly view/a.db 'select sum(n), count(*) from t'"
    with closing(sqlite3.connect(SRC / "a.db", isolation_level=None)) as writer:
        writer.executescript("""create table t(n, padding);
                                with recursive c(i) as (select 1 union all select i + 1 from c where i < 2000)
                                insert into t select 1, zeroblob(500) from c;""")
        mount()
        assert sh(query) == "2000|2000\n"
        # With so small a cache, the change spills into the file before it is committed.
        writer.executescript("pragma journal_mode = memory; pragma cache_size = 10; begin; update t set n = 2")
        assert "database is locked" in sh(f"! {query}")
        writer.execute("commit")
        assert sh(query) == "4000|2000\n"


def test_an_sqlite_reader_in_the_view_holds_off_a_writer_and_then_sees_its_work(mount):
    sh("sqlite3 src/a.db 'create table t(n); insert into t values (0)'")
    mount()
    with closing(sqlite3.connect("file:view/a.db?mode=ro", uri=True, isolation_level=None)) as reader:
        for n in range(20):
            reader.execute("begin")
            assert reader.execute("select n from t").fetchall() == [(n,)]
            assert "database is locked" in sh("! sqlite3 src/a.db 'update t set n = -1'")
            reader.execute("commit")
            sh("sqlite3 src/a.db 'pragma synchronous = off; update t set n = n + 1'")


@both_kinds
def test_locks_stay_within_an_immutable_view(mount, kind):
    write({"file": "text"})
    mount("--immutable")
    with open(VIEW / "file") as file:
        getattr(fcntl, kind)(file, fcntl.LOCK_SH)
        assert can_lock(kind, SRC / "file", fcntl.LOCK_EX)
