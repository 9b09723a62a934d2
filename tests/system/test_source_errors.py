"""An error from the source reaches whoever asked, harms nothing else, and passes with the fault."""

import errno
import json
import os
import shlex
import random
import subprocess
from pathlib import Path

import pytest
from harness import (AS_GUEST, GUEST, SRC, VIEW, contents, fails_with, get_status, run, sh,
                     wait_for_timestamp_granularity, wait_until, walk, write)

BACKING = Path("backing")
both_modes = pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])


def latest_errors():
    """Whether `status` then fails is not the question here."""
    return json.loads(subprocess.run(["sievefs", "status", "--json", VIEW], stdout=subprocess.PIPE,
                                     check=False).stdout)["errors"]


def is_healthy():
    run("sync", "view")
    report = get_status()
    return report["unreadable"] == report["problems"] == []


def test_a_damaged_block_fails_every_tool_that_copies_the_file(mount):
    write({"file": random.Random(1).randbytes(2_000_000).hex()}, Path("seed"))
    sh("mksquashfs seed image -quiet -no-progress")
    with open("image", "r+b") as image:
        image.seek(os.path.getsize("image") // 2)
        image.write(bytes(1000))
    sh("mount -o loop image src")
    with fails_with("EIO"):
        (SRC / "file").read_bytes()
    mount()
    for command, exit_status in (("cat view/file > copy", 1), ("cp view/file copy", 1),
                                 ("rsync view/file synced", 23)):
        assert "Input/output error" in sh(command, status=exit_status)
    # tar takes the good half of a block that ends in an error for a file that shrank, and fails.
    assert sh("tar -C view -cf copy file", status=1) == sh("tar -C src -cf copy file", status=1)


@both_modes
@pytest.mark.parametrize("size", [20_000, 4_000_000])
def test_a_failed_read_is_an_error_and_never_a_short_file(mirror, mount, mode, size):
    text = random.Random(1).randbytes(size)
    write({"bad": text, "good": text}, BACKING)
    disk = mirror()
    disk.fail("read", "/bad", offset=size // 2)
    mount("--records", "lines", *mode)
    for _ in range(2):
        with fails_with("EIO"):
            (VIEW / "bad").read_bytes()
    assert "Input/output error" in sh("cat view/.splits/lines/* > /dev/null", status=1)
    assert (VIEW / "good").read_bytes() == text
    disk.heal()
    assert (VIEW / "bad").read_bytes() == text


@pytest.mark.parametrize("error", ["EIO", "EACCES", "ESTALE", "ETIMEDOUT"])
def test_a_failed_open_gives_the_sources_error(mirror, mount, error):
    write({"bad": "b", "good": "g"}, BACKING)
    disk = mirror()
    mount()
    disk.fail("open", "/bad", error)
    with fails_with(error):
        (VIEW / "bad").read_bytes()
    assert walk() == ["bad", "good"] and (VIEW / "good").read_text() == "g"
    disk.heal()
    assert contents() == {"bad": b"b", "good": b"g"}


def test_status_shows_the_latest_errors_with_file_and_cause(mirror, mount):
    write({"d/bad": "bytes", "member": "m\n"}, BACKING)
    disk = mirror()
    mount()
    assert get_status()["errors"] == []
    [lines] = (VIEW / ".splits/lines").iterdir()
    disk.fail("read", "/d/bad")
    for _ in range(3):
        with fails_with("EIO"):
            (VIEW / "d/bad").read_bytes()
    errors = [error for error in latest_errors() if "d/bad" in error["message"]]
    assert errors and all(error["time"] and os.strerror(errno.EIO) in error["message"] for error in errors)
    assert sum(error["count"] for error in errors) >= 3
    assert "d/bad" in sh("sievefs status view || true")

    disk.heal()
    write({"member": "changed\n"})
    with fails_with("ESTALE"):
        lines.read_bytes()
    assert any("member" in error["message"] and "changed" in error["message"] for error in latest_errors())


@pytest.mark.parametrize("when", ["scan", "rescan"])
@pytest.mark.parametrize("quirks", [(), ("no-types",)], ids=["typed", "untyped"])
def test_an_entry_whose_stat_fails_is_the_only_one_to_suffer(mirror, mount, when, quirks):
    write({"d/a.log": "a", "d/bad.log": "b", "d/bad.tmp": "t", "d/gone.log": "g", "d/z.log": "z"}, BACKING)
    disk = mirror(*quirks)
    if when == "rescan":
        mount("--exclude", "*.tmp")
    disk.fail("stat", "/d/bad.*")
    os.remove(BACKING / "d/gone.log")
    write({"d/new.log": "n", "d/z.log": "longer"}, BACKING)
    if when == "scan":
        mount("--exclude", "*.tmp")
    run("sync", "view", status=1)

    assert sorted(os.listdir(VIEW / "d")) == ["a.log", "bad.log", "new.log", "z.log"]
    assert os.stat(VIEW / "d/z.log").st_size == 6
    assert sh("cat view/d/{a,new,z}.log") == "anlonger"
    with fails_with("EIO"):
        os.stat(VIEW / "d/bad.log")
    with fails_with("EIO"):
        (VIEW / "d/bad.log").read_bytes()
    with fails_with("ENOENT"):
        os.stat(VIEW / "d/bad.tmp")
    [line] = get_status(expected=1)["unreadable"]
    assert "d/bad.log" in line

    disk.heal()
    assert (VIEW / "d/bad.log").read_text() == "b"
    assert is_healthy()


def test_a_name_that_no_glob_accepts_does_not_show_when_its_stat_fails(mirror, mount):
    write({"a.log": "a", "bad.txt": "t"}, BACKING)
    mirror().fail("stat", "/bad.txt")
    mount("--glob", "*.log")
    assert os.listdir(VIEW) == ["a.log"]
    with fails_with("ENOENT"):
        os.stat(VIEW / "bad.txt")


def test_a_link_that_cannot_be_followed_is_an_error_and_not_a_gap(mirror, mount):
    write({"e/e.log": "e"}, BACKING)
    os.symlink("e", BACKING / "link")
    disk = mirror()
    disk.fail("readlink", "/link")
    mount("--follow", "--glob", "*.log")
    with fails_with("EIO"):
        (VIEW / "link/e.log").read_text()
    assert "link" in sh("find view", status=1)
    disk.heal()
    assert contents() == {"e/e.log": b"e", "link/e.log": b"e"}


@pytest.mark.parametrize("when", ["scan", "rescan"])
@pytest.mark.parametrize("error", ["EIO", "ESTALE", "EACCES"])
def test_a_directory_that_cannot_be_listed_is_neither_empty_nor_healthy(mirror, mount, when, error):
    write({"bad/a": "a", "good/b": "b"}, BACKING)
    disk = mirror()
    if when == "rescan":
        mount()
        assert walk() == ["bad/a", "good/b"]
    disk.fail("list", "/bad", error)
    write({"bad/new": "n"}, BACKING)
    if when == "scan":
        mount()
    run("sync", "view", status=0 if error == "EACCES" else 1)

    with fails_with(error):
        os.listdir(VIEW / "bad")
    assert sorted(os.listdir(VIEW)) == ["bad", "good"] and contents(VIEW / "good") == {"b": b"b"}
    [line] = get_status(expected=1)["unreadable"]
    assert "./bad" in line

    disk.heal()
    assert walk() == ["bad/a", "bad/new", "good/b"]
    assert is_healthy()


def test_a_source_whose_daemon_has_died_is_not_an_old_listing(mirror, mount):
    write({"a": "a"})
    write({"b": "b"}, BACKING)
    disk = mirror(at="src/disk")
    mount()
    assert walk() == ["a", "disk/b"]
    disk.stop()
    run("sync", "view", status=1)
    assert any("./disk" in line for line in get_status(expected=1)["unreadable"])
    with fails_with("ENOTCONN"):
        os.listdir(VIEW / "disk")
    assert (VIEW / "a").read_text() == "a"


def test_the_view_mounts_when_a_file_to_cut_is_unreadable(mount):
    write({"a": "text\n", "large": "line\n" * 100_000})
    sh("chown 65534 view; chmod 600 src/large")
    daemon = mount("--cut", "lines", "--split-size", "100K", prefix=AS_GUEST)
    [summary] = [line for line in daemon.log().splitlines() if "no manifests in" in line]
    assert "./large" in summary and "Permission denied" in summary
    assert sh(f"{GUEST} ls view; {GUEST} cat view/a") == "a\nlarge\ntext\n"
    sh(f"{GUEST} ls view/.splits", status=2)
    assert "./large" in sh(f"{GUEST} sievefs status view", status=1)

    sh("chmod 644 src/large")
    wait_until(lambda: "plan.json" in sh(f"{GUEST} ls view/.splits || true"))
    sh(f"{GUEST} sievefs status view")


def test_the_view_mounts_when_a_plan_would_have_too_many_pieces(mount):
    write({"a": "text", "huge": 1 << 40})
    daemon = mount("--hadoop", "file", "-D", "mapreduce.input.fileinputformat.split.maxsize=1024")
    assert "no manifests in" in daemon.log() and "10,000,000" in daemon.log()
    assert walk() == ["a", "huge"] and (VIEW / "a").read_text() == "text"
    for folder in (".splits", ".splits/lines", ".splits/list0"):
        with pytest.raises(OSError):
            os.listdir(VIEW / folder)
    assert any("10,000,000" in problem for problem in get_status(expected=1)["problems"])


@pytest.mark.parametrize("read_first", [False, True])
def test_lines_fail_after_a_rewrite_that_keeps_size_and_mtime(mount, read_first):
    write({"a": "old\n"})
    if read_first:
        wait_for_timestamp_granularity()
    daemon = mount()
    [lines] = (VIEW / ".splits/lines").iterdir()
    if read_first:
        assert lines.read_text() == "old\n"
    sh("touch -r src/a stamp; echo new > src/a; touch -r stamp src/a")
    with fails_with("ESTALE"):
        lines.read_text()
    assert "'./a' has changed since it was planned, in its ctime alone" in daemon.log()
    os.listdir(VIEW / ".splits")
    assert sh("cat view/.splits/lines/*") == "new\n"


def test_splits_are_refused_while_they_would_lack_a_directory_other_than_lost_and_found(mount):
    write({"a": "a\n", "shut/b": "b\n", "lost+found/#12": "x\n"})
    sh("chown 65534 view; chmod 700 src/shut src/lost+found")
    daemon = mount(prefix=AS_GUEST)
    assert "no manifests in view/.splits: cannot read './shut'" in daemon.log()
    assert "Permission denied" in sh(f"{GUEST} ls view/.splits/lines", status=2)
    assert sh(f"chmod 755 src/shut; {GUEST} sh -c 'cat view/.splits/lines/*'") == "a\nb\n"


@pytest.mark.parametrize("rules, is_whole", [
    ("--exclude shut", True), ("--glob '/logs/**'", True), ("--pool a --regex '/logs/.*' --pool b --glob '/t/*'", True),
    ("", False), ("--glob '*.log'", False), ("--glob '/SHUT/*' --ignore-case", False), ("--glob '/shut/x/*'", False),
])
def test_a_plan_is_refused_only_if_what_cannot_be_read_could_match(mount, rules, is_whole):
    write({"logs/a.log": "a\n", "shut/b.log": "b\n", "lost+found/#12": "x\n"})
    sh("mkdir out; chown 65534 view out; chmod 700 src/shut src/lost+found")
    sh(f"{GUEST} sievefs plan src --output out/plan {rules}", status=0 if is_whole else 1)
    daemon = mount(*shlex.split(rules), prefix=AS_GUEST)
    assert os.path.exists("out/plan") == is_whole == ("no manifests" not in daemon.log())
