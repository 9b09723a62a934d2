"""`.splits` in a mount."""

import json
import os

import pytest
from harness import (SRC, VIEW, contents, export, fails_with, get_status, run, run_expecting_error, sh, split_names,
                     wait_until, write)

SPLITS = VIEW / ".splits"


@pytest.mark.parametrize("mode", [(), ("--immutable",), ("--append-only",)])
def test_it_is_the_exported_plan_plus_lines_and_tar(mount, mode):
    write({f"{i:03}": f"line {i}\n" for i in range(500)})
    mount("--split-files", "2", *mode)
    shown = contents(SPLITS)
    lines = [shown.pop(f"lines/{name}") for name in split_names(SPLITS)]
    assert all(shown.pop(f"tar/{name}.tar") for name in split_names(SPLITS))
    assert shown == contents(export("--split-files", "2", *set(mode) - {"--immutable"}))
    assert b"".join(lines).decode().splitlines() == [f"line {i}" for i in range(500)]


def test_it_is_unlisted_unless_asked_for(mount):
    write({"a": 1})
    daemon = mount()
    assert os.listdir(VIEW) == ["a"] and os.stat(VIEW).st_nlink == 2
    daemon.stop()
    mount("--splits-dir", "_plan", "--list-splits-dir")
    assert sorted(os.listdir(VIEW)) == ["_plan", "a"] and os.stat(VIEW).st_nlink == 3
    assert len(split_names(VIEW / "_plan")) == 1 and not SPLITS.exists()


def test_a_clash_refuses_the_mount(mount):
    write({".splits/a": 1})
    assert "--splits-dir" in run_expecting_error("src", "view")
    mount("--glob", "*.log")


def test_a_later_clash_is_logged_and_fails_status(mount):
    daemon = mount()
    write({".splits": "x"})
    assert "clashes" in get_status(expected=1)["problems"][0]
    wait_until(lambda: "clashes" in daemon.log())
    assert (SPLITS / "plan.json").exists() and os.listdir(VIEW) == []


def test_a_listing_stays_on_the_plan_that_it_began_with(mount):
    write({f"{i:04}": 1 for i in range(1, 3000)})
    mount("--split-files", "1")
    before = os.listdir(SPLITS / "list0")
    entries = os.scandir(SPLITS / "list0")
    seen = [next(entries).name]
    write({"0000": 1})
    assert not set(os.listdir(SPLITS / "list0")) & set(before)
    assert seen + [entry.name for entry in entries] == before


def test_a_name_always_means_the_same_manifest(mount):
    write({"a": "a\n"})
    mount()
    [old] = split_names(SPLITS)
    manifest = (SPLITS / f"{old}.tsv").read_bytes()
    with open(SPLITS / "plan.json") as held:
        write({"b": "b\n"})
        assert split_names(SPLITS) != [old]
        assert json.load(held)["files"] == 1
    assert (SPLITS / f"{old}.tsv").read_bytes() == manifest
    assert run("cat", SPLITS, old).stdout == b"a\n"
    os.remove(SRC / "b")
    assert split_names(SPLITS) == [old]
    with fails_with("ENOENT"):
        os.stat(SPLITS / "part-00000-000000000000.tsv")


@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize("change", ["echo more >> src/a", "touch -d 2020-01-01 src/a", "rm src/a"])
def test_lines_fail_rather_than_serve_a_changed_member(mount, change, read_first):
    write({"a": "a\n", "b": "b\n"})
    daemon = mount()
    lines = SPLITS / "lines" / split_names(SPLITS)[0]
    if read_first:
        assert lines.read_text() == "a\nb\n"
    sh(change)
    with fails_with("ESTALE"):
        lines.read_text()
    assert "'./a' has" in daemon.log()


def test_gnu_parallel_over_a_mount(mount):
    write({f"{i}.log": "ok\nERROR\n" * i for i in range(100)})
    mount("--splits", "8", "--cut", "lines")
    counts = sh("parallel --will-cite 'grep -c ERROR {}' ::: view/.splits/lines/*").split()
    assert len(counts) == 8 and sum(map(int, counts)) == 4950
    assert sh("cd view; parallel --will-cite 'xargs -r -0 -a {} sha256sum' ::: .splits/list0/* | sort") == \
        sh("cd src; sha256sum ./* | sort")
