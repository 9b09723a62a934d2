"""Every feature through every interface, to find the pair that is out of line."""

import gzip
import random
from functools import partial
from pathlib import Path
from shlex import join

import trees
from contenders import OURS, mounted, sievefs
from race import Bench, Seconds, print_seconds, time_command
from trees import Tree

PLAIN = "no option"
RULES = ["--glob *.csv", r"--regex .*/\d*[0-4]\..*", "--ignore-case --glob *.CSV", "--exclude-from ../excludes",
         "--files-from ../list", "--gitignore", "--exclude-if-present SKIP", "--newer 9000d", "--sample 50%",
         "--follow", "--keep-empty-dirs --min-size 1K"]
PACKINGS = ["--pool a --glob *.csv --pool b --glob *.gz", "--split-files 100", "--splits 64", "--header",
            "--header --cut lines --split-size 1M", "--append-only", "--group stem", r"--group .*/(\d+)\..*",
            "--partition dir", "--shuffle 1", "--stable --split-size 1M", "--since ../earlier",
            "--since ../appended --append-only", "--hadoop combine"]


def _tables(bench: Bench, count: int) -> Path:
    """Small tables, a third of them compressed, a dozen in a directory; and a large one for every 10,000."""
    folder = bench.work / f"features-{count}"
    source = folder / "source"

    def write_tables(numbers: range) -> None:
        for i in numbers:
            size = 200_000 if i % 10_000 == 9_999 else int(chance.lognormvariate(3, 1))
            text = b"id,text\n" + b"".join(chance.choices(rows, k=size))
            path = source / f"{i // 600:03}/{i // 12 % 50:02}/{i:06}.csv{'.gz' if i % 3 == 1 else ''}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(text, 1) if i % 3 == 1 else text)
            if i % 100 == 0:
                path.with_name(f"{i:06}.link.csv").symlink_to(path.name)

    def fill() -> None:
        write_tables(range(0, count, 2))
        for name, options in (("earlier", ""), ("appended", "--append-only")):
            time_command(f"{bench.program} plan source --output {name} {options} --log-level error", folder)
        write_tables(range(1, count, 2))
        time_command("find . -name '*[02468].*' > ../list; git init -q ..; echo '*9.csv*' > ../.gitignore", source)
        (folder / "excludes").write_text("".join(f"{i}7.csv\n/{i:03}/13/\n" for i in range(100)))

    chance = random.Random(count)
    rows = [f'{i},"{" ".join(chance.choices([*trees.WORDS, "a,b", chr(10)], k=12))}"\n'.encode() for i in range(999)]
    trees.once(folder, fill)
    return source


def _time_interfaces(bench: Bench, source: Path, feature: str) -> Seconds:
    options = [str(source.parent / word[3:]) if word.startswith("../") else word
               for word in ([] if feature == PLAIN else feature.split())]
    program, given = f"{bench.program}", join([*options, "--log-level", "error"])
    run = partial(time_command, folder=source)
    seconds = {}
    if feature not in PACKINGS:
        seconds["ls"] = run(f"{program} ls . {given}")
        seconds["explain"] = run(f"{program} explain . 000/00/000000.csv {given} || (($? == 1))")
    seconds["exec"] = run(f"{program} exec . {given} -- true")
    plan = bench.vacant("plan")
    seconds["plan"] = run(f"{program} plan . --output {plan} {given}")
    for flag in ("", "--tar", "--paths", "-H"):
        seconds[f"cat {flag}".strip()] = run(f"{program} cat {flag} {plan} {plan}/*.tsv")
    with mounted(sievefs(OURS, bench.program, *options), Tree(source, source, ())) as view:
        seconds["mount"] = view.seconds
        for name, command in (("manifests", "cat .splits/*.tsv .splits/list0/*"), ("lines/", "cat .splits/lines/*"),
                              ("tar/", "cat .splits/tar/*"), ("find", "find . -printf %s"),
                              *((verb, f"{program} {verb} .") for verb in ("status", "sync", "reload"))):
            seconds[name] = time_command(command, view.path)
    return seconds


def features(bench: Bench) -> None:
    """Each option through each command and rendering, on 300 files and on 60,000."""
    for count in (300, 60_000):
        source = _tables(bench, count)
        trees.set_cached(Tree(source, source), True)
        seconds = {}
        for feature in (PLAIN, *RULES, *PACKINGS):
            seconds[feature] = _time_interfaces(bench, source, feature)
            print_seconds(f"{count:,} files, {feature}", seconds[feature])
        plain = seconds.pop(PLAIN)
        for interface, usual in plain.items():
            took, feature = max((times.get(interface, 0), feature) for feature, times in seconds.items())
            bench.note(f"{count:,} files, `{interface}`: the slowest is `{feature}`",
                       f"{took / usual:.1f}x the time with {PLAIN}")
