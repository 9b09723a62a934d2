"""The view follows its source, with no pause and no sync unless a test says so."""

import mmap
import os
import subprocess
import time

import pytest
from harness import (SRC, VIEW, contents, fails_with, get_status, run, sh, wait_for_timestamp_granularity, wait_until,
                     walk, write)
from sources import on_every_writable_filesystem


@pytest.fixture
def cached(source, mount):
    """Mounts, and has the kernel cache all that it can."""
    def start(files, *options):
        write(files)
        source.wait_for_timestamp_granularity()
        daemon = mount(*options)
        assert contents() == contents()
        return daemon
    return start


@on_every_writable_filesystem
def test_a_listing_never_misses_a_new_file(cached):
    cached({"first": 1})
    for i in range(300):
        (SRC / str(i)).touch()
        assert len(os.listdir(VIEW)) == i + 2


@on_every_writable_filesystem
def test_directories_come_and_go_with_their_last_accepted_file(cached):
    cached({"a/b/only.log": "12345", "a/b/other": 1}, "--glob", "*.log", "--min-size", "5")
    os.truncate(SRC / "a/b/only.log", 4)
    with fails_with("ENOENT"):
        os.listdir(VIEW / "a/b")
    assert os.listdir(VIEW) == []
    assert os.stat(VIEW).st_nlink == 2
    sh("echo more >> src/a/b/only.log")
    assert contents() == {"a/b/only.log": b"1234more\n"}


@on_every_writable_filesystem
def test_a_renamed_subtree_is_judged_by_its_new_paths(cached):
    cached({"keep/d/a": "a", "keep/d/b.log": "b", "skip/c": "c"}, "--glob", "keep/**", "--glob", "*.log")
    sh("cd src; mv keep moved; mv skip keep")
    assert contents() == {"keep/c": b"c", "moved/d/b.log": b"b"}
    write({"moved/d/new.log": "n"})
    assert "moved/d/new.log" in walk()


@pytest.mark.parametrize("taken", [0, 1])
@pytest.mark.parametrize("change", ["mv src/d/e src/d/f", "mv src/d src/g"])
def test_a_listing_that_has_begun_outlasts_its_directory(mount, change, taken):
    names = [f"{i:0100}" for i in range(2000)]
    write({f"d/e/{name}": "" for name in names})
    mount()
    descriptor = os.open(VIEW / "d/e", os.O_RDONLY)
    with os.scandir(descriptor) as entries:
        seen = [next(entries).name for _ in range(taken)]
        sh(f"{change}; sievefs sync view")
        assert not (VIEW / "d/e").exists() and os.path.isdir(descriptor)
        assert seen + [entry.name for entry in entries] == names
    os.close(descriptor)


@on_every_writable_filesystem
def test_a_write_shows_through_every_hard_link(source, cached):
    source.needs("writes that show through hard links")
    write({"a.log": "old"})
    sh("ln src/a.log src/b.log; ln disk/src/a.log disk/outside")
    cached({}, "--glob", "*.log")
    write({"a.log": "newer"})
    wait_until(lambda: os.stat(VIEW / "b.log").st_size == 5)
    wait_for_timestamp_granularity()
    contents()
    sh("printf OUTER > disk/outside")
    assert contents() == {"a.log": b"OUTER", "b.log": b"OUTER"}


@on_every_writable_filesystem
def test_followed_links_follow_their_targets(cached):
    write({"../out/one": "1", "../out/two": "22"})
    sh("ln -s one out/current; ln -s ../out/current src/link; ln -s ../out/later src/dangling")
    cached({}, "-L")
    sh("ln -sfn two out/current; echo here > out/later")
    assert contents() == {"link": b"22", "dangling": b"here\n"}
    sh("printf 3 >> out/two")
    wait_until(lambda: os.stat(VIEW / "link").st_size == 3)
    os.remove("out/two")
    assert walk() == ["dangling"]


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
def test_ages_slide(mount, mode):
    write({"ripens": 1, "expires": 1})
    os.utime(SRC / "expires", (0, time.time() - 3596))
    mount("--older", "4s", "--newer", "1h", *mode)
    assert walk() == ["expires"]
    wait_until(lambda: not os.path.exists(VIEW / "expires"))
    wait_until(lambda: walk() == ["ripens"])


@on_every_writable_filesystem
def test_stat_follows_without_an_open(cached):
    cached({"d/file": "x"})
    sh("echo more >> src/d/file; chmod 600 src/d/file; chown 5 src/d")
    wait_until(lambda: sh("stat -c '%s %a' view/d/file; stat -c %u view/d") == "6 600\n5\n")
    os.remove(SRC / "d/file")
    wait_until(lambda: not os.path.exists(VIEW / "d/file"))
    os.rmdir(SRC / "d")
    wait_until(lambda: not os.path.exists(VIEW / "d"))


@on_every_writable_filesystem
def test_tail_follows_even_after_rotation(cached):
    cached({"app.log": "one\n"}, "--glob", "*.log")
    with subprocess.Popen(["tail", "-f", "-s", "0.01", VIEW / "app.log"], stdout=subprocess.PIPE) as tail:
        assert tail.stdout.readline() == b"one\n"
        sh("echo two >> src/app.log")
        assert tail.stdout.readline() == b"two\n"
        sh("mv src/app.log src/app.old; echo three >> src/app.old")
        assert tail.stdout.readline() == b"three\n"
        tail.kill()


@pytest.mark.parametrize("size", [5000, 3_000_000])
@pytest.mark.parametrize("loss", ["rm src/a.log", "echo new > src/b; mv src/b src/a.log", "mv src/a.log src/b"])
@on_every_writable_filesystem
def test_an_open_or_mapped_file_outlives_its_name(mount, size, loss):
    old = os.urandom(size)
    write({"a.log": old})
    mount("--glob", "*.log")
    with open(VIEW / "a.log", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        sh(loss)
        run("sync", "view")
        assert os.fstat(file.fileno()).st_size == size
        assert mapped[:] == old and file.read() == old
        with open(f"/proc/self/fd/{file.fileno()}", "rb") as again:
            assert again.read() == old
        assert contents() in ({}, {"a.log": b"new\n"})


@pytest.mark.parametrize("size", [9000, 300_000])
@on_every_writable_filesystem
def test_a_reopened_file_has_the_new_bytes(cached, size):
    cached({f"other/{i}": "x" for i in range(300)} | {str(i): b"a" * size for i in range(40)})
    for i in range(40):
        with open(VIEW / str(i), "rb", buffering=0) as file:
            file.read(100)
            for other in range(300):
                os.utime(SRC / f"other/{other}")
            with open(SRC / str(i), ["r+b", "ab", "wb"][i % 3]) as out:
                out.write(b"b" * (size if i % 2 else 77))
        assert (VIEW / str(i)).read_bytes() == (SRC / str(i)).read_bytes()


@on_every_writable_filesystem
def test_a_rewrite_that_keeps_size_and_mtime_is_seen(cached):
    cached({"file": "old"})
    sh("touch -r src/file stamp; printf new > src/file; touch -r stamp src/file")
    assert contents() == {"file": b"new"}


@on_every_writable_filesystem
def test_sync_shows_writes_that_raise_no_event(source, mount):
    write({"mapped": b"a" * 10})
    source.finish()
    sh("printf x > disk/outside; ln disk/outside disk/src/linked")
    with open(SRC / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0:1] = b"b"
        wait_for_timestamp_granularity()
        mount("--min-size", "5")
        assert contents() == {"mapped": b"b" + b"a" * 9}
        mapped[1:2] = b"c"  # The page is dirty already, so not even a timestamp moves.
        sh("echo grown >> disk/outside")
        run("sync", "view")
        assert contents() == {"mapped": b"bc" + b"a" * 8, "linked": b"xgrown\n"}


@on_every_writable_filesystem
def test_rescans_find_them_unasked(source, mount):
    source.finish()
    sh("printf x > disk/outside; ln disk/outside disk/src/linked")
    mount("--min-size", "5", "--rescan", "0.2s")
    sh("echo grown >> disk/outside")
    wait_until(lambda: walk() == ["linked"])


def test_a_change_costs_neither_a_rescan_nor_a_plan(mount):
    write({f"{i % 20}/{i}": 1 for i in range(1000)})
    mount()
    write({"3/new": 1})
    assert len(walk()) == 1001
    assert (get_status()["plans"], get_status()["watches"]["rescans"]) == (1, 0)
    os.listdir(VIEW / ".splits")
    os.listdir(VIEW / ".splits/lines")
    assert get_status()["plans"] == 2


@pytest.mark.slow
def test_memory_stays_flat_over_a_million_creations_and_deletions(mount):
    sh("mount -t tmpfs none src")
    mount()

    def churn(rounds):
        for round_ in rounds:
            names = [f"src/{round_}/{i}" for i in range(1000)]
            os.mkdir(f"src/{round_}")
            for name in names:
                os.mknod(name)
            assert len(os.listdir(f"view/{round_}")) == 1000
            for name in names:
                os.remove(name)
            os.rmdir(f"src/{round_}")
        return get_status()["memory_bytes"]

    warm = churn(range(100))
    assert churn(range(100, 1100)) < warm + (8 << 20)


@on_every_writable_filesystem
def test_an_acl_or_label_shows_on_what_was_seen_to_have_none(source, mount):
    source.needs("xattrs")
    write({"d/file": "bytes"})
    source.wait_for_timestamp_granularity()
    mount()
    show = "getfattr -n security.selinux d d/file || true; getfacl d d/file"
    assert sh(f"cd view; {show}") == sh(f"cd src; {show}")
    sh("cd src; setfacl -m u:77:r d/file; setfacl -dm g:5:rx d; setfattr -n security.selinux -v x d d/file")
    wait_until(lambda: sh(f"cd view; {show}") == sh(f"cd src; {show}"))


@on_every_writable_filesystem
def test_attributes_are_listed_right_for_files_that_were_looked_at_ahead(source, mount):
    source.needs("xattrs")
    write({name: "bytes" for name in "abcd"})
    sh("setfattr -n user.early -v 1 src/b")
    source.wait_for_timestamp_granularity()
    mount()
    show = "getfattr -d -m - a b c d; ls -l a b c d"
    assert sh(f"cd view; {show}") == sh(f"cd src; {show}")
    sh("setfattr -n user.late -v 2 src/c; setfacl -m u:77:r src/d")
    wait_until(lambda: sh(f"cd view; {show}") == sh(f"cd src; {show}"))
