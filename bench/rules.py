"""Rules that people already have: .gitignore files, lists and anchored globs."""

import random
import subprocess
from functools import partial
from pathlib import Path

import trees
from planning import command_of
from race import Bench, answer_of, check_agreement, time_command

IGNORED = "*.o\n*.pyc\n*.tmp\n*~\n.DS_Store\n*.sw[op]\nbuild/\nnode_modules/\n/dist\ncore.*\n!keep.o\ndocs/**/*.html\n"


def _repository(work: Path) -> Path:
    """1,000 projects of 500 files, each with a .gitignore."""
    source = work / "repository/source"

    def fill() -> None:
        subprocess.run(["git", "init", "-q", source], check=True)
        chance = random.Random(1)
        for number in range(1000):
            project = source / f"group{number // 50}/project{number}"
            for folder in ("src", "src/core", "src/util", "lib", "tests", "docs", "docs/api", "data", "tools", "build"):
                (project / folder).mkdir(parents=True)
                for i in range(50):
                    suffix = chance.choice(["c", "c", "h", "py", "py", "html", "o", "pyc"])
                    (project / folder / f"{chance.choice(trees.WORDS)}_{i}.{suffix}").touch()
            (project / ".gitignore").write_text(f"{IGNORED}secret{number}.*\n")

    trees.once(source.parent, fill)
    return source


def _gitignore(bench: Bench) -> None:
    source = _repository(bench.work)
    commands = {"ls": command_of(bench, "ls", ".", "--gitignore"), "rg": "rg --files --hidden -g '!.git' .",
                "fd": "fdfind --type f --hidden --exclude .git", "git": "git ls-files -o --exclude-standard"}
    check_agreement("the lists", {name: answer_of(f"{command} | sed 's:^[.]/::'", source)
                                  for name, command in commands.items()})
    seconds = bench.compare("500,000 files under 1,000 .gitignore files", {
        name: partial(time_command, command, source) for name, command in commands.items()})
    bench.faster("`sievefs ls --gitignore`", seconds["ls"], min(seconds["rg"], seconds["fd"]),
                 "the faster of `rg --files` and `fd`", 2)
    bench.faster("the same", seconds["ls"], seconds["git"], "`git ls-files`")


def _lists_and_globs(bench: Bench) -> None:
    source = trees.generate(bench.work, trees.million).source
    listed = source.parent / "list"
    time_command(f"find . -type f > {listed}", source)
    seconds = bench.compare("1,000,000 files", {
        name: partial(time_command, command_of(bench, *words.split()), source) for name, words in (
            ("ls", "ls ."), ("ls, listed", f"ls . --files-from {listed}"), ("plan", "plan ."),
            ("plan, listed", f"plan . --files-from {listed}"), ("glob", "ls . --glob /d07/**"), ("folder", "ls d07"))})
    bench.within("`ls --files-from`, 1,000,000 paths", seconds["ls, listed"], seconds["ls"], "no rule", 1.5)
    bench.within("`plan --files-from`", seconds["plan, listed"], seconds["plan"], "no rule", 1.5)
    bench.within("`ls --glob '/d07/**'`, a twentieth of those", seconds["glob"], seconds["folder"],
                 "`ls` of that folder alone", 1.5)


def rules(bench: Bench) -> None:
    """.gitignore files, a long list of paths, and a glob for one folder."""
    _gitignore(bench)
    _lists_and_globs(bench)
