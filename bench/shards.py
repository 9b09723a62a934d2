"""Groups, shuffles and tar shards."""

import shutil
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import trees
from contenders import OURS, mounted, sievefs
from race import Bench, answer_of, check_agreement, time_command

SHARDS = ("--group", "stem", "--shuffle", "1", "--stable")
WRITER = Path(__file__).parent / "shard_writer.py"


def _serve(bench: Bench) -> None:
    tree = replace(trees.generate(bench.work, trees.samples), rules=SHARDS)
    trees.set_cached(replace(tree, accepted=tree.source), True)
    contender = sievefs(OURS, bench.program)
    written = bench.work / "shards"

    def show_shards() -> float:
        with mounted(contender, tree) as view:
            began = time.perf_counter()
            for shard in (view.path / ".splits/tar").iterdir():
                with open(shard, "rb") as file:
                    file.read(512)
            return view.seconds + time.perf_counter() - began

    def write_shards() -> float:
        shutil.rmtree(written, ignore_errors=True)
        written.mkdir()
        return float(subprocess.check_output([f"{bench.webdataset}/bin/python", "-B", WRITER, tree.source, written]))

    def read_shards(*rules: str) -> float:
        with mounted(contender, replace(tree, rules=rules)) as view:
            return time_command("cat .splits/tar/*", view.path)

    plan = bench.vacant("plan")
    subprocess.run([bench.program, "plan", tree.source, *SHARDS, "--output", plan], check=True, capture_output=True)
    commands = {"tar": "tar cf - . | cat", "cat --tar": f"{bench.program} cat --tar {plan} {plan}/*.tsv | cat"}
    with mounted(contender, tree) as view:
        answers = {name: answer_of(f"{command} | tar xOf -", tree.source) for name, command in commands.items()}
        check_agreement("the archives", answers | {"tar/": answer_of("cat .splits/tar/* | tar ixOf -", view.path)})
    seconds = bench.compare("60,000 small files as shards", {
        "mount": show_shards, "tar/": read_shards, "tar/, shuffled": partial(read_shards, *SHARDS),
        **{name: partial(time_command, command, tree.source) for name, command in commands.items()}})
    if bench.webdataset:
        seconds |= bench.compare("writing them", {"ShardWriter": write_shards})
        shutil.rmtree(written)
    bench.faster("from 60,000 files to shards that can be read", seconds["mount"], seconds.get("ShardWriter"),
                 "ShardWriter", 25)
    bench.faster("first `cat .splits/tar/*`", seconds["tar/"], seconds["tar"], "`tar cf - . \\| cat`", 2)
    bench.faster("the same, shuffled", seconds["tar/, shuffled"], seconds["tar"], "that")
    bench.faster("`sievefs cat --tar \\| cat`, shuffled", seconds["cat --tar"], seconds["tar"], "that")


def _scale(bench: Bench) -> None:
    million, tenth = (trees.generate(bench.work, shape) for shape in (trees.million, trees.tenth))
    peak = {}

    def plan(name: str, tree: trees.Tree, *options: str) -> float:
        began = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "--format", "%M", bench.program, "plan", tree.source, *options],
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        peak[name] = int(done.stderr.split()[-1])
        return time.perf_counter() - began

    seconds = bench.compare("planning shards", {
        "plain": partial(plan, "plain", million), "shards": partial(plan, "shards", million, *SHARDS),
        "a tenth": partial(plan, "a tenth", tenth, *SHARDS)})
    bench.within(f"`plan {' '.join(SHARDS)}`, 1,000,000 files", seconds["shards"], seconds["plain"], "a plain plan",
                 1.5)
    memory = peak["shards"] / peak["plain"]
    bench.note("the same", f"{memory:.2f}x the memory of a plain plan", "at most 1.5x", memory <= 1.5)
    bench.within("the same", seconds["shards"], seconds["a tenth"], "100,000 files", 12)


def shards(bench: Bench) -> None:
    """Small files as shuffled tar shards."""
    _serve(bench)
    _scale(bench)
