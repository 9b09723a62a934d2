"""--group, --partition, --shuffle, --sample and --stable. unit/shards_test.cpp tries many more cases."""

import itertools
import json
import os
import random
import re
import shutil

import pytest
from harness import (SRC, VIEW, export, get_status, ls, pieces, plan, run, run_expecting_error, sh, split_names, walk,
                     write)
from records import SPLITS, texts

pytestmark = pytest.mark.slow  # These start the program very often.


def paths(folder):
    return [[path for path, _, _ in split] for split in pieces(folder)]


def stem(path):
    return re.match(r"(.*/)?[^.]*", path)[0]


def samples(count):
    return {f"class{i % 10}/{i:05}.{kind}": "x" * (i % 7) for i in range(count) for kind in ("cls", "jpg", "seg.png")}


@pytest.mark.parametrize("key, wanted", [
    ("stem", [["a.jpg", "a.txt"], ["a.k/x.jpg"], ["b"], ["d/a.jpg", "d/a.seg.png"]]),
    ("dir", [["a.jpg", "a.txt", "b"], ["a.k/x.jpg"], ["d/a.jpg", "d/a.seg.png"]]),
    (r".*/(a)\.(jpg|txt)", [["a.jpg", "d/a.jpg"], ["a.k/x.jpg"], ["a.txt"], ["b"], ["d/a.seg.png"]]),
    ("none", [["a.jpg"], ["a.k/x.jpg"], ["a.txt"], ["b"], ["d/a.jpg"], ["d/a.seg.png"]]),
])
def test_the_files_of_a_group_stay_side_by_side(key, wanted):
    write({path: 1 for group in wanted for path in group})
    assert paths(export("--group", key, "--split-files", "1")) == wanted
    assert paths(export("--group", key, to="one")) == [sum(wanted, [])]
    assert plan("--group", key)["groups"] == plan("--group", key)["splits"][0]["groups"] == len(wanted)


def test_a_file_that_a_regex_does_not_match_is_joined_by_those_that_capture_its_path():
    write({"a.bam": 1, "a.bam.0": 1, "a.bam.bai": 1})
    assert paths(export("--group", r"(.*)\.bai", "--split-files", "1")) == [["a.bam", "a.bam.bai"], ["a.bam.0"]]


def test_keys_are_the_paths_own_bytes():
    write({os.fsdecode(name): 1 for name in (b"\xfe-\xc3\xa9_1", b"\xff-\xc3\xa9_1", b"\xff-\xc3\xa9_2")})
    found = plan("--partition", "/(.)-(.)_.")["splits"]
    assert [(split["partition_escaped"], split["files"]) for split in found] == [(r"\376/é", 1), (r"\377/é", 2)]


def test_a_key_obeys_ignore_case():
    write({"a_R1.fq": 1, "a_r2.fq": 1})
    assert [plan("--group", "(.*)_R[12].*", *case)["groups"] for case in ((), ("--ignore-case",))] == [2, 1]


def test_a_partition_has_its_own_splits():
    write({f"{day}/{i}.log": "line\n" for day in ("b", "a", "a/late") for i in range(4)} | {"top.log": "line\n"})
    done = run("plan", "src", "--partition", "dir", "--splits", "2", "--json")
    assert [(split["partition"], split["files"]) for split in json.loads(done.stdout)["splits"]] == \
        [("/", 1), ("/a", 2), ("/a", 2), ("/a/late", 2), ("/a/late", 2), ("/b", 2), ("/b", 2)]
    assert "too few pieces for 2 splits in 1 partition" in done.stderr
    assert [split["partition"] for split in plan("--partition", "/(.)/.*")["splits"]] == ["", "a", "b"]
    assert [split["partition"] for split in plan()["splits"]] == [None]


def test_the_table_and_the_summary_count_groups():
    write({"d/a.jpg": 1, "d/a.txt": 1, "d/b.jpg": 1, "e\x1b/a.jpg": 1})
    done = run("plan", "src", "--group", "stem", "--partition", "dir")
    assert [row.split()[1:] for row in done.stdout.decode().splitlines()] == \
        [["GROUPS", "FILES", "SIZE", "PARTITION"], ["2", "3", "3", "B", "/d"], ["1", "1", "1", "B", r"/e\033"]]
    assert done.stderr == "4 of 4 files (4 B, 3 groups) in 2 splits\n"


@pytest.mark.parametrize("packing",
                         [("--split-files", "300"), ("--split-files", "400", "--stable"), ("--splits", "10")])
def test_a_shuffle_mixes_the_classes_by_its_seed(packing):
    write(samples(1000))
    first, again, other = (paths(export("--group", "stem", "--shuffle", seed, *packing, to=to))
                           for seed, to in ((1, "a"), (1, "b"), (2, "c")))
    assert first == again and sorted(first[0]) != sorted(other[0])
    for split in (split for split in first if len(split) > 200):
        assert len({path[:6] for path in split[:90]}) >= 7


def test_a_sample_takes_its_share_of_whole_groups_and_keeps_its_verdicts():
    write(samples(4000))
    options = ("--group", "stem", "--sample", "12.5%")
    taken = ls(*options)
    assert len(taken) == 3 * len({stem(path) for path in taken}) and 440 < len(taken) / 3 < 560
    assert set(taken) < set(ls("--group", "stem", "--sample", "20%")) and len(ls("--sample", "100%")) == 12_000
    shutil.rmtree(SRC / "class3")
    write({f"new/{i}.jpg": 1 for i in range(500)})
    assert [path for path in ls(*options) if path[0] == "c"] == [path for path in taken if path[5] != "3"]


def test_each_pool_samples_for_itself(mount):
    write(samples(2000))
    options = ("--group", "stem", "--pool", "test", "--sample", "10%", "--pool", "val", "--sample", "10%")
    groups = {split["pool"]: split["groups"] for split in plan(*options, "--pool", "train")["splits"]}
    assert 160 < groups["test"] < 240 and 140 < groups["val"] < 220 and sum(groups.values()) == 2000
    mount(*options)
    assert walk() == ls(*options) and len(walk()) == 3 * (groups["test"] + groups["val"])


def test_a_common_sample_keeps_a_group_whole_across_pools():
    write(samples(300))
    options = ("--group", "stem", "--sample", "30%")
    assert ls(*options, "--pool", "images", "--glob", "*g", "--pool", "labels") == ls(*options)


def test_a_stable_mount_renames_only_the_split_that_has_changed(mount):
    write(samples(1000))
    mount("--group", "stem", "--shuffle", "1", "--stable", "--split-files", "60")
    before = set(os.listdir(SPLITS / "tar"))
    assert len(before) > 50 and all(re.fullmatch(r"part-[0-9a-f]{12}\.tar", name) for name in before)
    write({"class3/00003.cls": "longer"})
    after = set(os.listdir(SPLITS / "tar"))
    assert len(before - after) == len(after - before) == 1
    assert sh(f"tar -xOf {SPLITS}/tar/{(after - before).pop()} class3/00003.cls") == "longer"


STEPS = [("--group", "stem"), ("--partition", "dir"), ("--shuffle", "7"), ("--sample", "60%"), ("--cut", "lines")]


@pytest.mark.parametrize("packing", [("--split-size", "300"), ("--split-size", "300", "--stable"), ("--splits", "3")])
def test_every_combination_gives_each_line_once_whatever_the_order_of_creation(mount, packing):
    chance = random.Random(packing[-1])
    names = {f"{chance.choice(['a', 'a.b', 'a/c'])}/{chance.randrange(25)}.{chance.choice('uvw')}" for _ in range(80)}
    files = {name: "".join(f"{name} {i}\n" for i in range(chance.choice([0, 1, 3, 60]))) for name in sorted(names)}
    for root in (SRC, SRC.with_name("other")):
        write(dict(chance.sample(list(files.items()), len(files))), root)
        sh(f"find {root} -type f -exec touch -d @1767225600 {{}} +")
    for count in range(len(STEPS) + 1):
        for steps in itertools.combinations(STEPS, count):
            options = (*packing, *itertools.chain(*steps))
            mounted = mount(*options)
            assert split_names(SPLITS) == [split["name"] for split in plan(*options, source="other")["splits"]]
            assert sorted(b"".join(texts()).decode().splitlines()) == \
                sorted("".join(files[name] for name in walk()).splitlines())
            assert sorted(path for split in pieces(SPLITS) for path, offset, _ in split if offset == 0) == walk()
            mounted.stop()


def test_each_pool_may_have_its_own_keys_in_any_spelling(mount):
    write({"a.jpg": 1, "a.txt": 1, "d/b.log": 1, "d/b.log.1": 1, "../shards.toml": """
        group = 'stem'
        shuffle = 3
        [[pool]]
        name = 'logs'
        glob = '*.log*'
        group = 'none'
        shuffle = 'none'
        partition = 'dir'
        [[pool]]
        name = 'images'
        sample = '100%'
        stable = true"""})
    mount("--config", "shards.toml")
    assert get_status()["packing"] == ["pool logs: records auto, partition 'dir'",
                                       "pool images: records auto, group 'stem', shuffle 3, stable"]
    assert [split["groups"] for split in json.loads((SPLITS / "plan.json").read_text())["splits"]] == [2, 1]
    assert plan("-o", "group=stem,partition=dir,shuffle=3,stable,sample=50%") == \
        plan("--group", "stem", "--partition", "dir", "--shuffle", "3", "--stable", "--sample", "50%")


def test_explain_names_the_keys_and_the_sample():
    write({"d/a.jpg": 1})
    assert run("explain", "src", "d/a.jpg", "--group", "stem", "--partition", "dir").stdout == \
        b"./d/a.jpg: visible in pool part: no rule rejects it; group '/d/a'; partition '/d'\n"
    assert b"hidden: lies outside --sample '0.001%'" in \
        run("explain", "src", "d/a.jpg", "--sample", "0.001%", status=1).stdout


@pytest.mark.parametrize("options, reason", [
    ("--stable --splits 2", "conflicts with --splits"),
    *((f"--hadoop file {option}", "conflicts with --hadoop")
      for option in ("--group dir", "--partition dir", "--shuffle 1", "--stable", "--since src")),
    ("--group stems", "give 'stem', 'dir', 'none' or a regex with parentheses"),
    ("--group ([a-z]+)_R.*", "it can match no path"),
    ("--partition (", "missing )"),
    ("--shuffle --stable", "is not a"),
    *((f"--sample {share}", "write 5% or 0.5%") for share in ("5", "0.05", "0%", "101%", "0,5%", "nan%", "%")),
    ("--group dir --partition stem", "--group keeps './a' and './b' together, but --partition parts them"),
])
def test_what_has_no_meaning_is_refused_with_the_reason(options, reason):
    write({"a": 1, "b": 1})
    assert reason in run_expecting_error("plan", "src", *options.split())


def test_a_group_that_comes_to_span_partitions_leaves_the_view_mounted(mount):
    write({"a": 1, "b": 1})
    mount("--group", "dir", "--partition", "stem")
    assert "--partition parts them" in get_status(expected=1)["problems"][0]
    os.remove(SRC / "b")
    assert paths(VIEW / ".splits") == [["a"]]


def test_a_key_that_matches_nothing_gets_a_notice():
    write({"a_R1.fq": 1, "a_R2.fq": 1})
    assert "--group '(.*)_R[12]' matches no whole path in pool part, such as '/a_R1.fq'" in \
        run("plan", "src", "--group", "(.*)_R[12]").stderr
