""".splits/tar and `sievefs cat --tar`."""

import io
import mmap
import os
import random
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import (SRC, contents, export, fails_with, get_status, run, run_expecting_error, sh, split_names,
                     wait_for_timestamp_granularity, write)
from records import SPLITS

ODD_NAMES = ["n" * 99, "n" * 100, "n" * 101, f"{'d' * 200}/{'n' * 255}", "/".join(["e" * 127] * 4), "é/café.txt",
             os.fsdecode(b"bad\xff\xfe"), os.fsdecode(b"\xff" * 150), "tab\tand\nline", "-dash", "é" * 51]


def shards():
    return [SPLITS / "tar" / f"{name}.tar" for name in split_names(SPLITS)]


def members_of(archive):
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r|") as tar:
        return [(member.name, tar.extractfile(member).read()) for member in tar]


def write_odd_files():
    chance = random.Random(1)
    write({name: chance.randbytes(chance.choice([1, 511, 512, 513, 300_000])) for name in ODD_NAMES} | {"empty": ""})
    os.link(SRC / "-dash", SRC / "linked")


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("reader", ["tar", "bsdtar"])
def test_other_tools_list_and_extract_a_shard_without_a_warning(mount, reader, locale):
    write_odd_files()
    mount()
    [shard] = shards()
    for number, feed in enumerate((f"{reader} -f {shard}", f"cat {shard} | {reader} -f -")):
        assert sh(f"export LC_ALL={locale}; {feed} -tv 2>&1 >/dev/null; mkdir {number}; {feed} -x -C {number}") == ""
        assert contents(str(number)) == contents(SRC)


def test_a_shard_holds_the_files_of_list0_as_plain_members(mount):
    write_odd_files()
    sh("chmod 600 src/empty; chown 5:5 src/empty; touch -d @-1.5 src/empty; touch -d @9000000000.9 src/linked")
    mount("--shuffle", "1", "--split-files", "5")
    for shard in shards():
        listed = os.fsdecode((SPLITS / "list0" / shard.stem).read_bytes()).split("\0")[:-1]
        assert members_of(shard.read_bytes()) == [(name[2:], (SRC / name).read_bytes()) for name in listed]
        assert run("cat", SPLITS, shard, "--tar").stdout == shard.read_bytes()
        with tarfile.open(shard) as tar:
            assert [(one.type, one.mode, one.uid, one.gid, one.uname, one.mtime) for one in tar] == \
                [(tarfile.REGTYPE, 0o644, 0, 0, "", (SRC / name).stat().st_mtime_ns // 10**9) for name in listed]


def test_a_member_may_be_over_8_gib(mount):
    size = (8 << 30) + 5
    write({"a": size, "b": "after"})
    with open(SRC / "a", "r+b") as file:
        file.seek(size - 3)
        file.write(b"end")
    mount("--splits", "1")
    [shard] = shards()
    for reader in ("tar", "bsdtar"):
        assert f" {size} " in sh(f"{reader} -tvf {shard}") and sh(f"{reader} -xOf {shard} b") == "after"
    with tarfile.open(shard) as tar:
        large = tar.extractfile("a")
        large.seek(size - 4)
        assert (large.read(), tar.extractfile("b").read()) == (b"\0end", b"after")


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
def test_reads_at_random_offsets_equal_the_stream(mount, mode):
    chance = random.Random(2)
    write({f"{i:0{chance.choice([4, 120])}}": chance.randbytes(int(chance.lognormvariate(6, 2.5))) for i in range(700)})
    mount(*mode)
    [shard] = shards()
    stream = run("cat", SPLITS, shard, "--tar").stdout
    assert dict(members_of(stream)) == contents(SRC) and shard.stat().st_size == len(stream)
    for flags in (os.O_DIRECT, 0):
        descriptor = os.open(shard, os.O_RDONLY | flags)
        for _ in range(1000):
            offset, size = chance.randrange(len(stream) + 10), int(chance.lognormvariate(6, 3)) % (1 << 20)
            assert os.pread(descriptor, size, offset) == stream[offset:offset + size]
        os.close(descriptor)
    with open(shard, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        assert mapped[:] == stream


def test_a_cut_file_comes_whole_with_its_first_piece(mount):
    write({"a.log": "line\n" * 100, "b.log": "b\n"})
    mount("--cut", "lines", "--split-size", "200")
    assert [members_of(shard.read_bytes()) for shard in shards()] == \
        [[("a.log", b"line\n" * 100)], [], [("b.log", b"b\n")]]
    assert [sh(f"{reader} -tvf {shards()[1]}") for reader in ("tar", "bsdtar")] == ["", ""]


def test_cat_joins_several_splits_in_one_archive():
    write({"a": "1", "b": b"\0" * 2_000_000, "c": "3"})
    assert members_of(run("cat", "--tar", export("--split-files", "1"), 2, 1, 0).stdout) == \
        [("c", b"3"), ("b", b"\0" * 2_000_000), ("a", b"1")]
    assert not Path("plan/tar").exists()


@pytest.mark.parametrize("change", ["echo >> src/b", "touch -d @5 src/b", "rm src/b", "rm src/b; mkdir src/b"])
@pytest.mark.parametrize("size", [0, 5, 3_000_000])
def test_a_changed_member_fails_its_shard_by_name(mount, change, size):
    write({"a": "a", "b": b"b" * size})
    mount()
    [shard] = shards()
    export()
    assert len(members_of(shard.read_bytes())) == 2
    sh(change)
    with fails_with("ESTALE"):
        shard.read_bytes()
    assert "'./b'" in get_status()["errors"][-1]["message"]
    assert "'./b'" in run_expecting_error("cat", "--tar", "plan", 0, status=1)


def test_a_file_that_has_only_grown_comes_as_it_was_planned(mount):
    write({"a.log": "one\ntw"})
    mount("--append-only")
    [shard] = shards()
    sh("echo o >> src/a.log")
    assert members_of(shard.read_bytes()) == [("a.log", b"one\ntw")]


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
def test_the_sizes_of_shards_need_no_call_to_the_source(mount, mirror, mode):
    write({f"d{i % 5}/{i}": i for i in range(500)}, Path("backing"))
    source = mirror()
    mount(*mode, "--split-files", "50", "--rescan", "1h")
    wait_for_timestamp_granularity()  # A new mount looks at its source once more.
    source.count("*", "*")
    assert len(sh(f"ls -l {SPLITS}/tar").splitlines()) == 11
    assert source.report().calls == 0


def test_an_archive_goes_with_no_other_output_and_to_no_terminal():
    write({"a": 1})
    for other in ("--paths", "-H"):
        assert "drop --paths and -H" in run_expecting_error("cat", "--tar", other, "plan", 0)
    ours, terminal = os.openpty()
    done = subprocess.run(["sievefs", "cat", "--tar", export(), "0"], stdout=terminal, stderr=subprocess.PIPE,
                          check=False)
    os.close(ours)
    os.close(terminal)
    assert done.returncode == 2 and b"not for a terminal" in done.stderr
