"""Measures sievefs beside the bare source and its peers, and prints ratios."""

import argparse
from pathlib import Path

import planning
import reading
from busy import busy
from contenders import everyone
from features import features
from growth import growth
from live import live
from others import others
from patterns import patterns
from race import Bench
from records import records
from remote import disk, remote
from rules import rules
from shards import shards

SECTIONS = {section.__name__: section for section in (
    reading.small, reading.rewalk, reading.cold, reading.large, planning.splits, records, shards, remote, disk,
    rules, patterns, planning.plan, planning.scale, growth, live, others, busy, reading.shapes, features)}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="sections:\n" + "\n".join(f"  {name:9}{run.__doc__}" for name, run in SECTIONS.items()))
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default, all")
    parser.add_argument("--rounds", type=int, default=3, help="take the median of so many")
    parser.add_argument("--without", action="append", default=[], metavar="NAME",
                        help="leave out the contenders whose names contain this")
    parser.add_argument("--work", type=Path, required=True, help="where to keep the trees")
    for supplied in ("--program", "--passthrough-program", "--hadoop-jars", "--qsv", "--webdataset"):
        parser.add_argument(supplied, type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    for name in set(given.sections) - set(SECTIONS):
        parser.error(f"unknown section '{name}'; choose from {', '.join(SECTIONS)}")

    contenders = [one for one in everyone(given.program, given.passthrough_program)
                  if not any(word in one.name for word in given.without)]
    given.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(given.work.resolve(), given.program, contenders, given.rounds, given.hadoop_jars, given.qsv,
                  given.webdataset)
    for name in given.sections or SECTIONS:
        SECTIONS[name](bench)
    print("\n| Work | Measured | Target |\n|---|---|---|", *bench.targets, sep="\n")


if __name__ == "__main__":
    main()
