"""`lines/NAME` and `sievefs cat`."""

import os
import random
import re

import pytest
from harness import SPLIT, SRC, VIEW, export, pieces, run, run_expecting_error, sh, split_names, write
from records import BOM


def random_text(chance):
    end = chance.choice([b"\n", b"\r\n"])
    lines = [b"%d" % chance.getrandbits(30) * chance.choice([0, 1, 1, 2, 40])
             for _ in range(chance.choice([0, 1, 2, 20]))]
    return chance.choice([b"", BOM]) + end.join(lines) + chance.choice([b"", end])


def lines_of(text):
    return re.findall(rb"[^\n]*\n", text if text.endswith(b"\n") or not text else text + b"\n")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("packing", ["--cut lines --split-size {}", "--cut lines --splits {}",
                                     f"-D {SPLIT}maxsize={{}}", f"--hadoop file -D {SPLIT}maxsize={{}}"])
def test_all_splits_together_give_every_line_once(mount, packing, seed):
    chance = random.Random(f"{packing}{seed}")
    files = {f"{i:02}": random_text(chance) for i in range(15)}
    write(files)
    mount(*packing.format([2, 13, 64, 500][seed]).split())
    names = split_names(VIEW / ".splits")
    texts = [(VIEW / ".splits/lines" / name).read_bytes() for name in names]
    assert sorted(line for text in texts for line in lines_of(text)) == \
        sorted(line for text in files.values() for line in lines_of(text.removeprefix(BOM)))
    assert all(text.endswith(b"\n") for text in texts if text)
    assert run("cat", VIEW / ".splits", *names).stdout == b"".join(texts)


def test_seeks_agree_with_reading_through(mount):
    chance = random.Random(5)
    write({f"{i:04}": b"id\n" + random_text(chance) * 9 for i in range(1500)})
    mount("--header")
    whole = run("cat", VIEW / ".splits", *split_names(VIEW / ".splits")).stdout
    path = VIEW / ".splits/lines" / split_names(VIEW / ".splits")[0]
    assert path.stat().st_size == len(whole) > 2_000_000
    for _ in range(200):
        offset, length = chance.randrange(len(whole) + 10), chance.choice([1, 100, 200_000])
        with open(path, "rb") as file:
            assert os.pread(file.fileno(), length, offset) == whole[offset:offset + length]


def test_a_header_comes_once_in_each_split_and_once_from_cat(mount):
    write({"a": BOM + b"id,x\r\n1,a\r\n2,b\r\n", "b": "id,x\n3,c", "empty": "", "only": "id,x"})
    mount("--header", "--cut", "lines", "--split-size", "14")
    names = split_names(VIEW / ".splits")
    assert len(names) == 3
    assert all((VIEW / ".splits/lines" / name).read_bytes().count(b"id,x") == 1 for name in names)
    assert run("cat", VIEW / ".splits", *names).stdout == b"id,x\r\n1,a\r\n2,b\r\n3,c\n"


def test_headers_that_differ_fail_before_the_first_byte():
    write({"a": "id\n" + "1\n" * 100_000, "b": "ID\n2\n"})
    assert "'./a' and './b' have different headers, at 'id' and 'ID'" in \
        run_expecting_error("cat", export("--header", "--split-files", "1"), 0, 1, status=1)


@pytest.mark.parametrize("harm, cause", [
    ("echo more >> src/z", "'./z' has changed since it was planned, and is larger"),
    (": > src/z", "'./z' has changed since it was planned, and is smaller"),
    ("touch -d 2020-01-01 src/z", "'./z' has changed"),
    ("rm src/z", "'./z' has been removed"),
    ("rm src/z; mkdir src/z", "'./z' has been replaced by something that is not a file"),
    ("mv src/z src/y; ln -s y src/z", "replaced by a link"),
    ("sed -i 's|^./z|./../z|' plan/*1-*.tsv", "'./../z' leaves the source"),
    ("sed -i 's|^./z|/etc/passwd|' plan/*1-*.tsv", "'/etc/passwd' leaves the source"),
    ("truncate -s 0 plan/*1-*.tsv", "edited or cut short"),
    ("mv src moved", "--source"),
])
@pytest.mark.parametrize("mode", [(), ("--paths",)])
def test_cat_checks_every_member_before_its_first_byte(harm, cause, mode):
    write({"a": "line\n" * 100_000, "z": "z\n"})
    folder = export("--split-files", "1")
    sh(harm.replace("*1-*", "part-00001-*"))
    assert cause in run_expecting_error("cat", folder, 0, 1, *mode, status=1)


@pytest.mark.parametrize("start", ["", "a,b\n" * 9000])
@pytest.mark.parametrize("name", ["a.log", "a.csv"])
@pytest.mark.parametrize("packing", [(), ("--splits", "4"), ("--append-only",)])
def test_the_holes_of_a_sparse_file_are_not_read(mount, start, name, packing):
    daemon = mount("--cut", "lines", *packing)
    before = daemon.bytes_read_once_idle()
    write({name: start})
    os.truncate(SRC / name, 1 << 40)
    assert pieces(VIEW / ".splits") == [[(name, 0, 1 << 40)]]
    assert daemon.bytes_read() - before < 1 << 20


@pytest.mark.slow
@pytest.mark.parametrize("packing", [(), ("--splits", "4")])
def test_a_record_past_the_limit_is_refused(packing):
    write({"a": 1 << 40})
    limited = ("prlimit", f"--data={200 << 20}", "--cpu=10")
    assert "'./a' has a record over the limit of 1 GiB" in \
        run_expecting_error("plan", "src", "--cut", "lines", "--records", "lines", *packing, prefix=limited, status=1)


def test_plain_lines_are_cut_without_reading_the_file(mount):
    daemon = mount("--cut", "lines", "--splits", "20")
    before = daemon.bytes_read_once_idle()
    write({"a": "a line\n" * 5_000_000})
    assert len(split_names(VIEW / ".splits")) == 20 and daemon.bytes_read() - before < 1 << 20


def test_cat_prints_paths_and_finds_a_moved_source():
    write({"a\nb": "1\n2\n3\n", "c": "4\n"})
    folder = export("--cut", "lines", "--split-size", "4")
    os.rename("src", "moved")
    assert run("cat", folder, 0, 1, "--source", "moved", "--paths").stdout == b"./a\\nb\n./c\n"
    assert run("cat", folder, 1, "--source", "moved", "--paths", "-0").stdout == b"./c\0"
    assert run("cat", folder, f"plan/{split_names(folder)[1]}.tsv", "--source", "moved").stdout == b"3\n4\n"
    assert "no split '2'; it has 2 splits" in run_expecting_error("cat", folder, 2)
