"""--append-only: splits of files that are still being written."""

import re

import pytest
from harness import (SRC, export, fails_with, get_status, pieces, repeating, run, run_expecting_error, sh, wait_until,
                     write)
from records import SPLITS, lines_files, texts


def append(name, text):
    with open(SRC / name, "a", newline="") as file:
        file.write(text)


@pytest.mark.parametrize("name, whole, tail, options", [
    ("a.log", "one\ntwo\n", "thr", ()),
    ("a.log", "", "on", ()),
    ("a.csv", 'id\n"a\nb"\n', '"c\n', ("--header",)),
    ("a.csv", "id\r1\r", "2", ()),
    ("a.csv", "id,x\n", "1,", ("--header",)),
    ("a.csv", "", "id,", ("--header",)),
    ("a.csv", "", "id\n", ("--header-lines", "2")),
    ("a.fq", "@a\nA\n+\n@\n", "@b\nA\n+\n", ()),
    ("a.fa", ">a\nA\n", ">b\nA\n", ()),
])
def test_a_piece_ends_with_the_last_complete_record(name, whole, tail, options):
    write({name: whole + tail})
    summary = run("plan", "src", "--append-only", "--output", "plan", *options).stderr
    assert f"; 1 unfinished tail left out ({len(tail)} B of './{name}')" in summary
    append(name, "more\n")
    assert run("cat", "plan", 0).stdout.decode() == whole
    assert run("cat", "plan", 0, "--paths").stdout.decode() == f"./{name}\n"


@pytest.mark.parametrize("name, record", [("a.log", "{} and the rest\n"), ("a.csv", '{},"and\nthe rest"\n')])
@pytest.mark.parametrize("reads", [50, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_split_holds_whole_records_while_a_writer_never_rests(mount, name, record, reads):
    write({name: record.format(0)})
    daemon = mount("--append-only", "--cut", "lines", "--split-size", "256K")
    # Each record comes in writes that end anywhere in it.
    writer = (f"f = os.open('src/{name}', os.O_WRONLY | os.O_APPEND); "
              f"[os.write(f, part.encode()) for part in {re.findall('(?s).{1,5}', record.format(7))!r}]; os.close(f)")
    pattern = re.compile(f"(?:{record.format('[07]')})*".encode())
    with repeating(writer):
        wait_until(lambda: len(lines_files()) > 1)
        early = lines_files()[-1]
        early_text = early.read_bytes()
        latest = set()
        for _ in range(reads):
            assert early.read_bytes() == early_text
            path = max((SPLITS / "lines").iterdir())
            latest.add(path)
            assert pattern.fullmatch(path.read_bytes())
        assert run("cat", SPLITS, early.name).stdout == early_text
    assert len(latest) > reads // 10 and pattern.fullmatch(early_text)
    assert get_status()["errors"] == [], daemon.log()
    assert get_status()["packing"] == ["pool part: records auto, append-only"]


@pytest.mark.parametrize("rotate", [
    "cp a.log a.log.1; truncate -s 0 a.log",
    "cp a.log a.log.1; truncate -s 0 a.log; seq 5000 9000 >> a.log",
    "mv a.log a.log.1",
    "mv a.log a.log.1; touch a.log",
    "mv a.log a.log.1; seq 5000 9000 > a.log",
    "seq 999 > a.log; seq 7000 9000 >> a.log",
])
def test_a_rotated_file_fails_its_old_split(mount, rotate):
    sh("seq 1000 > src/a.log")
    folder = export("--append-only")
    mount("--append-only")
    [old] = lines_files()
    assert old.read_text() == sh("seq 1000")
    sh(f"cd src; {rotate}")
    with fails_with("ESTALE"):
        old.read_text()
    assert "'./a.log' has " in get_status()["errors"][0]["message"]
    assert "'./a.log' has " in run_expecting_error("cat", folder, 0, status=1)
    assert b"".join(texts()).decode() == sh("cat src/*")


def test_a_stray_quote_does_not_make_a_tail_of_the_rest():
    write({"a.tsv": 'id\ttitle\n1\t"Weird Al\n' + "2\tx\n" * 9})
    assert "'./a.tsv' has a quote that never closes, in the row at byte 9" in \
        run_expecting_error("plan", "src", "--append-only", status=1)


def test_a_compressed_file_may_not_grow():
    sh("echo a | gzip > src/a.gz")
    folder = export("--append-only")
    sh("echo b | gzip >> src/a.gz")
    assert "'./a.gz' has changed" in run_expecting_error("cat", folder, 0, status=1)


@pytest.mark.parametrize("harm, cause", [("sed -i 's/^./x/'", "hex digits"), ("truncate -s 0", "a row of hex"),
                                         ("sed -i 's/.$/0/'", "edited"), ("rm", "No such file")])
def test_damaged_ends_are_refused(harm, cause):
    write({"a": "a\n"})
    folder = export("--append-only")
    sh(f"{harm} plan/ends/*")
    assert cause in run_expecting_error("cat", folder, 0, status=1)


@pytest.mark.parametrize("options", [("--append-only",), ()])
def test_a_table_is_scanned_once_however_often_it_is_planned(mount, options):
    write({"a.csv": '1,"a\nb"\n' * 2_000_000, "b.csv": ""})
    daemon = mount("--cut", "lines", "--split-size", "10M", *options)
    before = daemon.bytes_read_once_idle()
    append("a.csv" if options else "b.csv", '2,"c\nd"\n')
    assert sum(row[2] for split in pieces(SPLITS) for row in split) == 16_000_008
    assert daemon.bytes_read() - before < 1 << 20
