"""Decoding members, and finding records to cut between."""

import csv
import gzip
import random
from functools import partial
from pathlib import Path

import trees
from contenders import OURS, mounted, sievefs
from planning import command_of
from race import Bench, answer_of, check_agreement, time_command

TEXT_BYTES = 280_000_000
TABLE_BYTES = 1 << 30


def _log_lines(chance: random.Random) -> bytes:
    return "".join(f"2026-01-{chance.randrange(1, 29):02}T{chance.randrange(86400):05} "
                   f"10.0.{chance.randrange(256)}.{chance.randrange(256)} {chance.getrandbits(32):08x} "
                   f"{' '.join(chance.choices(trees.WORDS, k=7))}\n" for _ in range(100_000)).encode()


def _gzip_files(work: Path) -> trees.Tree:
    tree = trees.Tree(work / "gzip/source", work / "gzip/source", ())

    def fill() -> None:
        tree.source.mkdir(parents=True)
        chance = random.Random(1)
        text = _log_lines(chance) * 8
        number = total = 0
        while total < TEXT_BYTES:
            size = min(int(chance.lognormvariate(12, 2)), len(text) // 2, TEXT_BYTES - total)
            part = text[:text.index(b"\n", size) + 1]
            (tree.source / f"{number:04}.log.gz").write_bytes(gzip.compress(part, 6))
            number, total = number + 1, total + len(part)

    trees.once(tree.source.parent, fill)
    return tree


def _quoted_table(work: Path) -> trees.Tree:
    tree = trees.Tree(work / "table/source", work / "table/source", ())

    def fill() -> None:
        tree.source.mkdir(parents=True)
        chance = random.Random(1)
        rows = [(i, " ".join(chance.choices(trees.WORDS, k=2)), chance.random(),
                 " ".join(chance.choices([*trees.WORDS, "a,", '"so"', "\n"], k=chance.randrange(20))))
                for i in range(50_000)]
        with open(tree.source / "table.csv", "w", newline="") as out:
            writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow(("id", "name", "score", "comment"))
            while out.tell() < TABLE_BYTES:
                writer.writerows(rows)

    trees.once(tree.source.parent, fill)
    return tree


def _decode(bench: Bench) -> None:
    tree = _gzip_files(bench.work)
    trees.set_cached(tree, True)
    plan = bench.vacant("plan")
    time_command(command_of(bench, "plan", ".", "--output", str(plan)), tree.source)
    commands = {"zcat": "zcat *", "igzip": "igzip -dc *",
                "sievefs cat": command_of(bench, "cat", str(plan), *sorted(one.name for one in plan.glob("*.tsv")))}

    def read_lines() -> float:
        with mounted(sievefs(OURS, bench.program), tree) as view:
            return time_command("cat .splits/lines/*", view.path)

    with mounted(sievefs(OURS, bench.program), tree) as view:
        answers = {name: answer_of(f"{command} | cksum", tree.source) for name, command in commands.items()}
        check_agreement("the text", answers | {"lines/": answer_of("cat .splits/lines/* | cksum", view.path)})
    seconds = bench.compare("280 MB of text in gzip files", {
        **{name: partial(time_command, command, tree.source) for name, command in commands.items()},
        "lines/": read_lines})
    bench.faster("`sievefs cat`, gzip", seconds["sievefs cat"], seconds["zcat"], "`zcat`", 4)
    bench.faster("the same", seconds["sievefs cat"], seconds["igzip"], "`igzip -dc`", 1)
    bench.faster("first `cat .splits/lines/*`, gzip", seconds["lines/"], seconds["zcat"], "`zcat`", 2)


def _cut(bench: Bench) -> None:
    tree = _quoted_table(bench.work)
    trees.set_cached(tree, True)
    plan = command_of(bench, "plan", ".", "--header", "--cut", "lines", "--split-size", "16M")
    commands = {"plan": plan, "plan, as lines": f"{plan} --records lines", "cat": "cat table.csv"}
    if bench.qsv:
        commands["qsv index"] = f"{bench.qsv} index table.csv --output ../table.idx"
    seconds = bench.compare("cutting 1 GiB of quoted CSV", {
        name: partial(time_command, command, tree.source) for name, command in commands.items()})
    bench.faster("`plan --cut lines`, quoted CSV", seconds["plan"], seconds.get("qsv index"), "`qsv index`", 2)
    bench.faster("the same with `--records lines`", seconds["plan, as lines"], seconds["cat"], "reading the file")


def records(bench: Bench) -> None:
    """Reading gzip files as splits, and cutting a quoted table."""
    _decode(bench)
    _cut(bench)
