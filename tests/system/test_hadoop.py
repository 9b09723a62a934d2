"""Hadoop's packers, against real Hadoop's recorded answers."""

import json
from pathlib import Path

import pytest
from hadoop_cases import answer, lay_out, translate
from harness import REPOSITORY, SPLIT, VIEW, export, plan, run, run_expecting_error, sh, write

CASES = [json.loads(line) for line in (REPOSITORY / "tests/hadoop-oracle/cases.jsonl").open()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_recorded_case(mount, case):
    options = translate(lay_out(case))
    if case["name"] == "invalid-size-suffix":  # On purpose, we accept 128m.
        assert plan(*options)["files"] == 1
    elif "error" in case:
        assert "cannot be larger than" in run_expecting_error("plan", "src", *options)
    else:
        reads = "--records" in case["options"]
        folder = export(*options)
        assert answer(folder, reads and (lambda name: run("cat", folder, name).stdout)) == case["splits"]
        mount(*options)
        shown = VIEW / ".splits"
        assert answer(shown, reads and (lambda name: (shown / "lines" / name).read_bytes())) == case["splits"]


def test_the_first_piece_of_a_cut_bzip2_file_reads_it_all():
    sh("seq 5000 | bzip2 > src/a.bz2")
    count = len(plan("-D", f"{SPLIT}maxsize=500")["splits"])
    assert count > 3
    assert run("cat", export("-D", f"{SPLIT}maxsize=500"), *range(count)).stdout.decode() == sh("seq 5000")


@pytest.mark.parametrize("rows, place, cause", [
    ("a\t0\t40\t/r/h\na\t50\t50\t/r/h\n", "locations:2", "gap"),
    ("a\t0\t60\t/r/h\n\na\t50\t50\t/r/h\n", "locations:3", "overlap"),
    ("a\t0\t99\t/r/h\n", "locations:1", "gap at byte 99"),
    ("a\t0\t100\t/r/h\nmissing\t0\t1\t/r/h\n", "locations:2", "missing"),
    ("e\u0301\t0\t1\t/r/h\n", "locations:1", "accents"),
    ("a 0 100 /r/h\n", "locations:1", "tab"),
    ("../a\t0\t100\t/r/h\n", "locations:1", "leaves the source"),
])
def test_a_bad_locations_file_is_refused_by_line(rows, place, cause):
    write({"a": 100, "../locations": rows})
    for command in (("plan", "src"), ("src", "view")):
        message = run_expecting_error(*command, "--hadoop", "combine", "--locations", "locations")
        assert place in message and cause in message


def test_rows_for_rejected_files_are_ignored():
    write({"a": 100, "b": 100})
    Path("locations").write_text("a\t0\t100\t/r/near\nb\t0\t5\t/r/far\n")
    found = plan("--hadoop", "file", "--locations", "locations", "--glob", "a")
    assert [split["locations"] for split in found["splits"]] == [["near"]]
