"""A split gives the bytes of the file versions that it was planned for, or ESTALE."""

import os
import time
from pathlib import Path

import pytest
from harness import (SRC, contents, export, fails_with, get_status, run, run_expecting_error, sh, split_names, walk,
                     write)
from records import SPLITS, lines_files, texts


@pytest.mark.parametrize("change", ["ln src/a elsewhere", "chmod -R go-r src", "cp -al src elsewhere"])
def test_a_member_whose_ctime_has_moved_is_readable_after_sync(mount, change):
    write({"a": "a\n", "z": "z\n"})
    mount("--split-files", "1")
    assert texts() == [b"a\n", b"z\n"]
    sh(f"{change}; sleep 0.02; echo more >> src/z")
    os.listdir(SPLITS)
    run("sync", "view")
    assert texts() == [b"a\n", b"z\nmore\n"]


def test_the_listing_after_a_failed_split_has_a_plan_that_works(mount):
    write({name: f"{name}\n" for name in "abc"})
    mount("--split-files", "1")
    first = lines_files()[0]
    sh("sleep 0.02; cp -al src elsewhere")  # This raises no event in the source's directories.
    with fails_with("ESTALE"):
        first.read_bytes()
    assert texts() == [b"a\n", b"b\n", b"c\n"]


def test_a_swapped_directory_with_equal_sizes_and_mtimes_gives_its_own_records(mount):
    write({"a": "123", "b": "4\n"}, root=Path("other"))
    time.sleep(0.02)
    write({"d/a": "12\n", "d/b": "4\n"})
    sh("touch -d @5 other/*; sleep 0.02; touch -d @5 src/d/*")
    mount()
    assert texts() == [b"12\n4\n"]
    sh("mv src/d old; mv other src/d")
    run("sync", "view")
    assert texts() == [b"123\n4\n"]


@pytest.mark.parametrize("files", [{"a": ""}, {"a": "", "b": "b\n"}, {"0": "0\n", "a": ""}], ids=str)
@pytest.mark.parametrize("mode", [(), ("--immutable",), ("--append-only",)], ids=str)
def test_an_empty_member_that_is_replaced_fails_its_split(mount, files, mode):
    write(files)
    mount(*mode)
    [lines] = lines_files()
    lines.stat()
    sh("echo elephant > new; mv new src/a")
    with fails_with("ESTALE"):
        lines.read_bytes()


@pytest.mark.parametrize("text", ["abc", "e\nabc"])
def test_a_member_whose_unfinished_tail_is_replaced_fails_its_split(mount, text):
    write({"a": text})
    plan_directory = export("--append-only")
    mount("--append-only")
    [name] = split_names(SPLITS)
    paths = [SPLITS / "lines" / name, SPLITS / "tar" / f"{name}.tar"]
    assert all(path.exists() for path in paths)
    write({"a": "e\nlephant" if "\n" in text else "elephant"})
    for path in paths:
        with fails_with("ESTALE"):
            path.read_bytes()
    assert "'./a' has been truncated, rewritten" in run_expecting_error("cat", plan_directory, 0, "--tar", status=1)


def test_cat_refuses_a_position_only_where_the_plan_can_change(mount):
    write({"a": "a\n"})
    daemon = mount()
    assert "give a split's name" in run_expecting_error("cat", SPLITS, 0)
    assert "give a split's name" in run_expecting_error("cat", ".", 0, cwd=SPLITS)
    assert run("cat", SPLITS, *split_names(SPLITS)).stdout == b"a\n"
    daemon.stop()
    sh("sievefs plan src --output src/plan")
    daemon = mount("--exclude", "*.none")
    assert run("cat", "view/plan", 0).stdout == b"a\n"
    daemon.stop()
    mount("--immutable", "--glob", "a")
    assert run("cat", SPLITS, 0).stdout == b"a\n" and get_status()["watches"] is None


def test_the_mtime_of_a_file_in_splits_depends_only_on_its_content(mount):
    def get_mtimes():
        return {path: (SPLITS / path).stat().st_mtime_ns for path in walk(SPLITS)}

    write({"a": "a\n", "b": "b\n"})
    sh("touch -d @100 src/a; touch -d @200 src/b")
    daemon = mount("--append-only")
    before = get_mtimes()
    assert before[f"tar/{split_names(SPLITS)[0]}.tar"] == 200 * 10**9
    daemon.stop()
    mount("--append-only")
    assert get_mtimes() == before
    os.rename(SRC / "a", SRC / "c")
    assert (SPLITS / "plan.json").stat().st_mtime_ns != before["plan.json"]


def test_an_export_beyond_the_file_size_limit_leaves_nothing():
    write({f"{i:0100}": 1 for i in range(100)})
    message = run_expecting_error("plan", "src", "--output", "new/plan", prefix=("prlimit", "--fsize=4096"), status=1)
    assert "File too large" in message
    assert sorted(os.listdir()) == ["reports", "src", "view"]


@pytest.mark.parametrize("command", ["mount -t tmpfs none out", "mkdir real; mount --bind real out"])
def test_a_plan_is_exported_to_an_empty_mountpoint(command):
    write({"a": "a\n"})
    sh(f"mkdir out; {command}")
    assert contents(export(to="out")) == contents(export())
    assert sorted(os.listdir("out")) == sorted(os.listdir("plan"))


def test_an_export_flushes_the_directory_entries_that_lead_to_it(scratch):
    write({"a": "a\n"})
    sh("strace -f -qq -y -e trace=fsync,rename,renameat,renameat2 -o calls env ASAN_OPTIONS=detect_leaks=0 "
       "sievefs plan src --output new/plan")
    after_rename = Path("calls").read_text().split("rename")[-1]
    assert f"<{scratch}/new>" in after_rename and f"<{scratch}>" in after_rename
