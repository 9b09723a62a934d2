"""Planning splits and reading them."""

import json
import random
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import join

import trees
from contenders import OURS, mounted, sievefs
from race import Bench, answer_of, check_agreement, time_command
from reading import BYTES, CAT

ORACLE = Path(__file__).parent.parent / "tests/hadoop-oracle/run"
MAX_SIZE = "mapreduce.input.fileinputformat.split.maxsize"


def command_of(bench: Bench, *words: str) -> str:
    return join([str(bench.program), *words, "--log-level", "warn"])


def _timer(command: str, folder: Path) -> Callable[[], float]:
    return partial(time_command, command, folder)


def splits(bench: Bench) -> None:
    """Reading the small files as splits."""
    tree = trees.generate(bench.work, trees.small)
    trees.set_cached(tree, True)
    contender = sievefs(OURS, bench.program)
    plan = bench.vacant("plan")
    time_command(command_of(bench, "plan", ".", *tree.rules, "--output", str(plan)), tree.source)
    cat = command_of(bench, "cat", str(plan), *sorted(path.name for path in plan.glob("*.tsv")))

    def read(rendering: str) -> float:
        with mounted(contender, tree) as view:
            return time_command(f"cat .splits/{rendering}*", view.path)

    def evicted(act: Callable[[], float]) -> float:
        trees.set_cached(tree, False)
        return act()

    with mounted(contender, tree) as view:
        check_agreement("the splits", {"bare": answer_of(BYTES, tree.accepted),
                                       "lines": answer_of("cat .splits/lines/* | cksum", view.path),
                                       "cat": answer_of(f"{cat} | cksum", plan)})
    readers: dict[str, Callable[[], float]] = {
        "bare": _timer(CAT.command, tree.accepted), "lines/": partial(read, "lines/"),
        "tar/": partial(read, "tar/"), "sievefs cat": _timer(cat, plan)}
    seconds = bench.compare("reading splits", readers)
    bench.faster("first `cat .splits/lines/*`", seconds["lines/"], seconds["bare"], "bare `xargs cat`", 2)
    bench.faster("`sievefs cat`", seconds["sievefs cat"], seconds["bare"], "bare `xargs cat`", 3)
    seconds = bench.compare("the same, pages evicted", {name: partial(evicted, act) for name, act in readers.items()})
    bare = seconds.pop("bare")
    for name, took in seconds.items():
        bench.faster(f"`{name}`, pages evicted", took, bare, "bare `xargs cat`", 1)


def plan(bench: Bench) -> None:
    """Commands that need no mount."""
    tree = trees.generate(bench.work, trees.million)
    ls = command_of(bench, "ls", ".", *tree.rules)
    find = "find . -type f -name '*.log'"
    fpart = "fpart -f 10000 -y '*.log' . 2>/dev/null"
    one = next(tree.accepted.rglob("*.log")).relative_to(tree.accepted)
    check_agreement("the lists", {name: answer_of(command, tree.source) for name, command in
                                  (("ls", ls), ("find", find), ("fpart", f"{fpart} | grep -o '[.]/.*'"))})
    seconds = bench.compare("1,000,000 files", {name: _timer(command, tree.source) for name, command in (
        ("plan", command_of(bench, "plan", ".", *tree.rules, "--split-files", "10000")),
        ("find", rf"{find} -printf '%s %p\n'"), ("fpart", fpart), ("ls", ls), ("find, no sizes", find),
        ("explain", command_of(bench, "explain", ".", str(one), *tree.rules)))})
    bench.faster("`sievefs plan`, 1,000,000 files", seconds["plan"], seconds["find"], "`find`", 2)
    bench.faster("the same", seconds["plan"], seconds["fpart"], "`fpart`", 3)
    bench.faster("`sievefs ls`, 1,000,000 files", seconds["ls"], seconds["find, no sizes"], "`find`")
    bench.faster("`sievefs explain`, one of them", seconds["explain"], seconds["ls"], "`sievefs ls`")
    if bench.hadoop_jars:
        _race_hadoop(bench, trees.generate(bench.work, trees.small))


def _race_hadoop(bench: Bench, tree: trees.Tree) -> None:
    keys = ["-D", r"filter.name=.*\.log", "-D", f"{MAX_SIZE}=8000000"]
    ours = command_of(bench, "plan", ".", "--json", *keys)
    # Without the glob, Hadoop starts a process for each file.
    hadoop = join(["env", f"HADOOP_JARS={bench.hadoop_jars}", str(ORACLE), str(tree.source),
                   "--glob", "*/*/*", *keys])
    our_plan, their_plan = (subprocess.check_output(command, shell=True, cwd=tree.source)
                            for command in (ours, hadoop))
    check_agreement("the plans", {
        "ours": tuple(split["bytes"] for split in json.loads(our_plan)["splits"]),
        "Hadoop": tuple(json.loads(line)["length"] for line in their_plan.splitlines())})
    seconds = bench.compare("planning 60,000 files", {"plan": _timer(ours, tree.source),
                                                      "Hadoop": _timer(hadoop, tree.source)})
    bench.faster("`sievefs plan`, 60,000 files", seconds["plan"], seconds["Hadoop"], "Hadoop", 30)


def _write_locations(tree: trees.Tree, path: Path) -> None:
    """Three replicas a file, on one of a host for every thousand files."""
    chance = random.Random(1)
    names = [file.relative_to(tree.source) for file in tree.source.rglob("file-*")]
    hosts = [f"/rack{i // 20}/host{i}" for i in range(len(names) // 1000)]
    path.write_text("".join(f"{name}\t0\t{(tree.source / name).stat().st_size}\t"
                            f"{','.join(chance.sample(hosts, 3))}\n" for name in names))


def scale(bench: Bench) -> None:
    """Ten times the files, all accepted."""
    both = {name: replace(trees.generate(bench.work, shape), rules=())
            for name, shape in (("100,000", trees.tenth), ("1,000,000", trees.million))}
    peak = {}

    def mount(name: str) -> float:
        with mounted(sievefs(OURS, bench.program), both[name]) as view:
            began = time.perf_counter()
            (view.path / ".splits/plan.json").read_bytes()
            took = view.seconds + time.perf_counter() - began
            status = Path(f"/proc/{view.pid}/status").read_text()
            peak[name] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
            return took

    seconds = bench.compare("mount and plan", {name: partial(mount, name) for name in both})
    bench.note("1,000,000 files mounted and planned", f"{peak['1,000,000']:.0f} MB resident at the peak",
               "at most 150 MB", peak["1,000,000"] <= 150)
    bench.within("the same", seconds["1,000,000"], seconds["100,000"], "100,000 files", 12)

    for tree in both.values():
        if not (tree.source.parent / "locations").exists():
            _write_locations(tree, tree.source.parent / "locations")
    for options in ("--splits 64", f"-D {MAX_SIZE}=1000000 --locations ../locations"):
        command = command_of(bench, "plan", ".", *options.split())
        seconds = bench.compare(f"plan {options}", {name: _timer(command, both[name].source) for name in both})
        bench.within(f"`plan {options.split()[-2]}`, 1,000,000 files", seconds["1,000,000"],
                     seconds["100,000"], "100,000 files")
