"""--since: plans of only what is new."""

import csv
import io
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from chains import Chain, append
from harness import (SRC, export, fails_with, get_status, pieces, run, run_expecting_error, sh,
                     write)
from records import SPLITS, texts

pytestmark = pytest.mark.slow  # These start the program very often.

PACKINGS = [(), ("--split-size", "200", "--cut", "lines"), ("--splits", "3", "--cut", "lines", "--partition", "dir"),
            ("--split-size", "200", "--cut", "lines", "--stable", "--shuffle", "5")]


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_chain_gives_each_file_once_whatever_its_mtime(packing):
    chance, chain = random.Random(1), Chain(*packing)
    for day in range(30):
        arrived = sorted(f"d{chance.randrange(3)}/{day}\t{i}" for i in range(chance.choice([0, 0, 1, 9])))
        for name in arrived:
            write({name: "line\n" * chance.choice([0, 3, 100])})
            os.utime(SRC / name, (0, chance.randrange(10**9)))
        assert chain.next_paths() == arrived
        assert chain.records().count("\n") == sum((SRC / name).stat().st_size // 5 for name in arrived)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("suffix", ["log", "csv"])
def test_an_append_only_chain_gives_each_record_once(packing, suffix):
    chance, chain, found = random.Random(2), Chain("--append-only", "--group", "stem", *packing), []
    row = '{},"a\nb"\n' if suffix == "csv" else "{},a\n"
    files = {f"d{i % 2}/{i // 3}.{i}.{suffix}": "".join(row.format(f"{i}-{n}") for n in range(400)) for i in range(7)}
    unwritten = dict(files)
    for day in range(30):
        for name in chance.sample(list(files), 3) if day < 29 else files:
            count = chance.choice([0, 3, 40, 700]) if day < 29 else len(files[name])
            append(name, unwritten[name][:count])
            unwritten[name] = unwritten[name][count:]
            os.utime(SRC / name, (0, chance.randrange(10**9)))
        chain.next()
        found += csv.reader(io.StringIO(chain.records()), strict=True)
    assert sorted(found) == sorted(csv.reader(io.StringIO("".join(files.values()))))


def test_new_rows_come_under_their_header():
    write({"a.csv": "\ufeffid,name\n1,a\n2,"})
    chain = Chain("--append-only", "--header")
    chain.next()
    append("a.csv", "b\n3,c\n")
    chain.next()
    assert chain.records() == "id,name\n2,b\n3,c\n"


def test_a_last_plan_without_append_only_takes_the_unfinished_tails():
    write({"a.log": "one\ntwo", "b.log": "b\n"})
    chain = Chain()
    chain.next("--append-only")
    assert chain.next("--append-only") == [] and \
        json.loads((chain.latest / "plan.json").read_text())["unfinished_tails"] == 1
    assert chain.next() == [("a.log", 4, 3)] and chain.records() == "two\n"
    assert chain.next() == chain.next("--append-only") == []


def test_a_file_that_has_grown_is_in_the_lists_and_the_shards_once(mount):
    write({"a.log": "one\n"})
    options = ("--append-only", "--cut", "lines", "--split-size", "5", "--since", export("--append-only"))
    append("a.log", "two\nsix\n")
    mount(*options)
    assert sh(f"cat {SPLITS}/list0/*; cat {SPLITS}/tar/* | tar -ixO") == "./a.log\0one\ntwo\nsix\n"
    assert run("cat", export(*options, to="next"), 0, 1, "--paths").stdout == b"./a.log\n"
    assert "changed files come whole" in run("plan", "src", "--since", "plan").stderr


def test_a_log_that_is_compressed_does_not_come_again():
    write({"1.log": "one\n", "2.log": "two\n"})
    chain = Chain("--append-only")
    chain.next()
    sh("gzip src/1.log")
    assert chain.next() == chain.next() == []
    sh("echo late >> src/2.log; gzip src/2.log")
    assert chain.read_next_records() == "late\n"


@pytest.mark.parametrize("header", [False, True])
def test_a_first_crlf_is_not_parted(header):
    write({"a.csv": "a,b\r"})
    chain = Chain("--append-only", f"--header={header}")
    chain.next()
    append("a.csv", "\n1,2\r\n")
    chain.next()
    assert chain.records() == "a,b\r\n1,2\r\n"


def test_a_changed_file_comes_whole_with_its_group():
    write({"a.jpg": 1, "a.txt": 1, "b.jpg": 1, "b.txt": 1, "c.jpg": 1, "d.jpg": 1})
    chain = Chain("--group", "stem")
    chain.next()
    sh("echo >> src/a.txt; touch src/c.txt; touch -d @5 src/d.jpg")
    assert chain.next() == [("a.jpg", 0, 1), ("a.txt", 0, 2), ("c.jpg", 0, 1), ("c.txt", 0, 0), ("d.jpg", 0, 1)]
    assert run("plan", "src", "--since", chain.latest, "--splits", "2").stderr == \
        "0 of 7 files (0 B) in 0 splits; 7 planned earlier\n"


@pytest.mark.parametrize("change",
                         [": > src/a.log", "echo other text > src/a.log", "mv src/a.log old; seq 99 > src/a.log"])
def test_a_file_that_should_only_have_grown_is_an_error_if_it_has_not(mount, change):
    write({"a.log": "one\ntwo\n"})
    options = ("--append-only", "--since", export("--append-only"))
    sh(change)
    assert "'./a.log' has been truncated or replaced" in \
        run_expecting_error("plan", "src", *options, "--output", "next", status=1)
    assert not Path("next").exists()
    mount(*options)
    with fails_with("ESTALE"):
        os.listdir(SPLITS)
    assert "'./a.log' has been truncated" in get_status(expected=1)["problems"][0]


@pytest.mark.parametrize("first, options, cause", [
    (b"one\0\n", ("--append-only",), "has grown, but is binary"),
    (b"one\n", (), "has changed, but the earlier plan has no hash of it: it was planned without --append-only")])
def test_growth_that_cannot_be_checked_is_an_error(first, options, cause):
    write({"a.log": first})
    export(*options)
    write({"a.log": first * 2})
    assert f"'./a.log' {cause}" in \
        run_expecting_error("plan", "src", "--append-only", "--since", "plan", status=1)


def test_a_plan_does_not_grow_with_the_chain():
    chain, sizes = Chain(), []
    write({f"kept/{i:02}": 1 for i in range(50)})
    for day in range(10, 40):
        shutil.rmtree(SRC / "passing", ignore_errors=True)
        write({f"passing/{day}-{i}": 1 for i in range(5)})
        chain.next()
        sizes.append(chain.size())
        if day > 10:
            chain.age_history(days=5)
    assert len(set(sizes[10:])) == 1


def test_a_file_that_was_away_or_rejected_does_not_come_again():
    write({"disk/a": 1, "b.tmp": 1, "gone": 1, "kept": 1})
    chain = Chain()
    chain.next()
    sh("mv src/disk src/gone .")
    for day in range(9):
        if day == 7:
            sh("mv disk src")
        assert chain.next("--exclude", "*.tmp") == []
        chain.age_history(days=10)
    sh("mv gone src")
    assert chain.next_paths() == ["gone"]


def test_each_pool_may_go_on_from_its_own_plan():
    write({"a.log": 1, "a.csv": 1, "a.txt": 1, "../rules/pools.toml": """
        pool = [{name = 'logs', glob = '*.log', since = '../first'},
                {name = 'tables', glob = '*.csv', since = '../second'},
                {name = 'all'}]"""})
    export(to="first")
    write({"b.log": 1, "b.csv": 1})
    export(to="second")
    write({"c.csv": 1})
    sh("mv src/a.log .")
    assert pieces(export("--config", "rules/pools.toml")) == [[("b.log", 0, 1)], [("c.csv", 0, 1)], [("a.txt", 0, 1)]]
    assert len(Path("plan/history").read_text().splitlines()) == 6
    sh("mv a.log src")
    assert pieces(export("--since", "plan", to="last")) == []


def test_a_mount_shows_what_is_new_and_can_be_gone_on_from(mount):
    write({"a.log": "one\n", "b.log": "b\n"})
    mount("--append-only", "--since", export("--append-only"))
    assert texts() == []
    append("a.log", "two\n")
    assert texts() == [b"two\n"] and "history" in os.listdir(SPLITS)
    assert pieces(export("--append-only", "--since", SPLITS, to="next")) == []


@pytest.mark.parametrize("damage, named", [
    ("sed -i 1d plan/history", "history"), ("rm plan/history", "history"),
    ("sed -i 1d plan/fingerprints", "fingerprints"), ("rm plan/fingerprints", "fingerprints"),
    ("sed -i /history/d plan/plan.json", "history"),
    ("sed -i s/c/d/ plan/part-00000*", "part-00000"), ("rm plan/part-00001*", "part-00001"),
    ("truncate -s 99 plan/plan.json", "plan.json"), ("sed -i /part-00000/d plan/plan.json", "plan.json"),
])
def test_a_damaged_plan_is_refused(damage, named):
    write({"a": 1})
    export(to="first")
    write({"c": 1, "d": 1})
    export("--since", "first", "--split-files", "1")
    sh(damage)
    assert named in run_expecting_error("plan", "src", "--since", "plan", status=1)
    assert named in run_expecting_error("src", "view", "--since", "plan", status=1)


def test_a_plan_of_another_source_or_none_is_refused():
    export()
    assert "'plan' is a plan of another source" in run_expecting_error("plan", "view", "--since", "plan")
    assert "there is no 'view/plan.json'" in run_expecting_error("plan", "src", "--since", "view")
    os.symlink("src", "alias")
    run("plan", "alias/", "--since", "plan")
