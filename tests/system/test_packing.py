"""The native packers, and exported plans."""

import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (REPOSITORY, SPLIT, SRC, contents, export, pieces, plan, run, run_expecting_error, sh, split_names,
                     wait_until, write)

STORED = REPOSITORY / "tests/stored"


def sizes_of(found):
    return [split["bytes"] for split in found["splits"]]


def test_native_splits_beat_hadoops_on_log_normal_files():
    chance = random.Random(4)
    files = {f"{i % 100}/{i}": int(chance.lognormvariate(0, 2) * 2**20) for i in range(20_000)}
    write(files)
    capped = plan()
    assert sum(sizes_of(capped)) == sum(files.values())
    assert all(split["bytes"] <= 128 << 20 or split["files"] == 1 for split in capped["splits"])
    assert max(sizes_of(plan("-D", f"{SPLIT}maxsize=128m"))) > 1.9 * (128 << 20)

    even = pieces(export("--splits", "64"))
    ideal = max(sum(files.values()) / 64, max(files.values()))
    assert len(even) == 64 and max(sum(row[2] for row in split) for split in even) <= ideal * 1.001
    assert all(split == sorted(split) for split in even)
    assert sorted(row[0] for split in even for row in split) == sorted(files)


@pytest.mark.parametrize("count", [2, 7, 100])
def test_one_big_text_file_divides_evenly(count):
    chance = random.Random(count)
    write({"big": b"".join(b"x" * chance.randrange(200) + b"\n" for _ in range(100_000))})
    sizes = sizes_of(plan("--cut", "lines", "--splits", count))
    assert len(sizes) == count and max(sizes) <= min(sizes) * 1.01


@pytest.mark.parametrize("options, wanted", [
    ("--split-size 100", "a b|c|d e"),
    ("--split-files 2", "a b|c d|e"),
    ("--split-size 100 --file-cost 30", "a|b|c|d e"),
])
def test_caps(options, wanted):
    write({"a": 60, "b": 40, "c": 250, "d": 0, "e": 10})
    assert "|".join(" ".join(row[0] for row in split) for split in pieces(export(*options.split()))) == wanted


def test_too_few_pieces_give_a_notice_and_no_empty_split():
    write({"a": 5, "b": 0})
    done = run("plan", "src", "--splits", "5")
    assert "too few pieces for 5 splits, so it has 2" in done.stderr
    assert len(done.stdout.splitlines()) == 3


@pytest.mark.parametrize("packing", [("--split-size", "50"), ("--splits", "3")])
def test_a_compressed_file_is_never_cut(packing):
    sh("seq 9000 | gzip > src/a")
    assert pieces(export("--cut", "lines", *packing)) == [[("a", 0, os.path.getsize("src/a"))]]


@pytest.mark.slow
@pytest.mark.parametrize("options", ["--cut lines --records lines --split-size 1", f"-D {SPLIT}maxsize=1",
                                     f"--hadoop file -D {SPLIT}maxsize=1", "--cut lines --splits 99999999999"])
def test_a_plan_of_too_many_pieces_is_refused_in_little_memory(options):
    write({"terabyte": 1 << 40})
    limited = ("prlimit", f"--data={200 << 20}", "--cpu=5")
    assert "over 10,000,000 pieces" in run_expecting_error("plan", "src", *options.split(), prefix=limited)


def make_fixed_tree():
    files = {"2026/app.log": "one\ntwo\nthree\nfour\n", "2026/tab\there.log": "five", "empty.log": "",
             "t/a.csv": "\ufeffid,name\r\n1,é\r\n", "t/b.csv": "id,name\n2,b\n"}
    write(files)
    for i, name in enumerate(files):
        os.utime(SRC / name, ns=(0, 1767225600_000000000 + i * 1_000_000_007))


def check_pinned_plan(written, suffix):
    """The plan equals the stored one of version 3, which has only added to that of version 2."""
    assert written == contents(STORED / f"plan-3{suffix}")
    earlier = contents(STORED / f"plan-2{suffix}")
    earlier_json, written_json = json.loads(earlier.pop("plan.json")), json.loads(written["plan.json"])
    assert {key: written_json[key] for key in earlier_json} == earlier_json | {"version": 3}
    assert earlier.items() <= written.items()


def test_the_bytes_of_an_exported_plan_are_pinned():
    make_fixed_tree()
    written = contents(export("--config", STORED / "config-1-records.toml"))
    written["plan.json"] = written["plan.json"].replace(os.fsencode(SRC.absolute()), b"/srv/data")
    check_pinned_plan(written, "")


def adopt_stored_plan(name):
    shutil.copytree(STORED / name, "earlier")
    sh("sed -i s:/srv/data:$PWD/src: earlier/plan.json")


def grow_fixed_tree():
    write({"2026/app.log": "one\ntwo\nthree\nfour\nmore\n", **{f"t/{i}.csv": "id\n" for i in range(6)}})
    sh("touch -d @1767312000 src/2026/app.log src/t/[0-9].csv")


def test_samples_shuffles_stable_names_and_the_history_are_pinned():
    make_fixed_tree()
    grow_fixed_tree()
    adopt_stored_plan("plan-2")
    written = contents(export("--config", STORED / "config-1-shards.toml", "--since", "earlier"))
    written["plan.json"] = written["plan.json"].replace(os.fsencode(SRC.absolute()), b"/srv/data")
    check_pinned_plan(written, "-shards")


@pytest.mark.parametrize("name", ["plan-1", "plan-2", "plan-2-shards", "plan-3", "plan-3-shards"])
def test_a_plan_goes_on_from_each_stored_one(name):
    make_fixed_tree()
    if name.endswith("-shards"):
        grow_fixed_tree()
    write({"new.log": "new\n"})
    adopt_stored_plan(name)
    assert pieces(export("--append-only", "--since", "earlier")) == [[("new.log", 0, 4)]]


def test_the_first_releases_config_gives_the_same_splits():
    make_fixed_tree()
    written, stored = contents(export("--config", STORED / "config-1.toml")), contents(STORED / "plan-1")
    now, then = (json.loads(files.pop("plan.json"))["splits"] for files in (written, stored))
    assert now == [split | {"partition": None, "groups": split["files"]} for split in then]
    assert written == stored


def test_a_stored_plan_of_version_1_opens():
    make_fixed_tree()
    read = [run("cat", STORED / "plan-1", "--source", "src", *splits).stdout for splits in ("012", "3")]
    assert read == [b"one\ntwo\nthree\nfour\nfive\n", "id,name\r\n1,é\r\n2,b\n".encode()]


@pytest.mark.parametrize("name", ["plan-2", "plan-3"])
def test_a_stored_plan_of_version_2_or_3_opens(name):
    make_fixed_tree()
    sh("echo more >> src/2026/app.log")
    read = [run("cat", STORED / name, "--source", "src", *splits).stdout for splits in ("012", "3")]
    assert read == [b"one\ntwo\nthree\nfour\n", "id,name\r\n1,é\r\n2,b\n".encode()]


def test_a_plan_of_version_1_is_read_as_lines_of_any_bytes():
    write({"a.csv": 'Title\n1,"\0\n', "b.csv": "Title\n2,b\n"})
    folder = export("--header")
    sh("""sed -i 's/"version": 3/"version": 1/' plan/plan.json""")
    assert run("cat", folder, 0).stdout == b'Title\n1,"\0\n2,b\n'


def test_a_copy_without_its_mtimes_is_named_as_such():
    make_fixed_tree()
    sh("cp -r src copy")
    message = run_expecting_error("cat", export(), 0, "--source", "copy", status=1)
    assert "its size is the same" in message and "cp -a" in message


def test_a_plan_of_a_later_version_is_refused():
    shutil.copytree(STORED / "plan-1", "plan")
    sh("""sed -i 's/"version": 1/"version": 4/' plan/plan.json""")
    assert "use a later sievefs" in run_expecting_error("cat", "plan", "0", status=1)


def test_an_export_is_whole_or_absent():
    write({f"{i:0200}": 1 for i in range(3000)} | {"../taken/mine": "mine"})
    assert "not an empty directory" in run_expecting_error("plan", "src", "--output", "taken")
    assert contents("taken") == {"mine": b"mine"}
    sh("mkdir small empty; mount -t tmpfs -o size=64k none small")
    assert "No space left" in run_expecting_error("plan", "src", "--output", "small/plan", status=1)
    assert os.listdir("small") == []
    assert len(pieces(export(to="empty/"))[0]) == 3000
    assert Path("empty/plan.json").read_bytes() == run("plan", "src", "--json").stdout


def signal_an_export(number, *prefix):
    """Sends the signal while manifests are being written, and gives the exit status."""
    write({f"f{i}": 1 for i in range(3000)})
    Path("out").mkdir()
    command = ["env", "--default-signal", *prefix, "sievefs", "plan", "src", "--split-files", "1",
               "--output", "out/new/plan"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: any(Path("out").glob("new/.sievefs-*/*.tsv")))
        process.send_signal(number)
        return process.wait(100)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupted_export_leaves_nothing_and_dies_by_the_signal(name):
    assert signal_an_export(signal.Signals[name]) == -signal.Signals[name]
    assert os.listdir("out") == []


def test_an_export_under_nohup_outlives_a_hangup():
    assert signal_an_export(signal.SIGHUP, "nohup") == 0
    assert os.listdir("out/new") == ["plan"] and len(split_names(Path("out/new/plan"))) == 3000
