"""How the CPU time of exclude files and .gitignore files grows with their length."""

import resource
from functools import partial
from pathlib import Path

import trees
from planning import command_of
from race import Bench, time_command

# Each pattern, and a path that it matches. {0} is a unique number, and {1} and {2} are its halves.
SHAPES = [
    ("prefix{0}_*", "prefix{0}_a"),
    ("*infix{0}_*", "a_infix{0}_b"),
    ("*_{0}_*.log", "a_{0}_b.log"),
    ("[Cc]ache?{0}.[0-9]*", "Cache-{0}.1"),
    ("*left{1}_*right{2}_*", "a_left{1}_b_right{2}_c"),
    ("/d/*-{0}-*", "a-{0}-b"),
    ("**/d/**/deep{0}.*", "deep{0}.a"),
    ("*/module{0}/index.js", "module{0}/index.js"),
]


def _generate_source(work: Path, name: str, shapes: list[tuple[str, str]], pattern_count: int) -> Path:
    """Creates twice as many files as patterns, and a .gitignore that matches half of the files."""
    source = work / f"patterns-{name}-{pattern_count}/source"

    def create_files() -> None:
        rows = [[text.format(index, *divmod(index, 100)) for text in shapes[index % len(shapes)]]
                for index in range(2 * pattern_count)]
        for _, path in rows:
            (source / "d" / path).parent.mkdir(parents=True, exist_ok=True)
            (source / "d" / path).touch()
        (source / ".gitignore").write_text("".join(f"{pattern}\n" for pattern, _ in rows[:pattern_count]))

    trees.once(source.parent, create_files)
    return source


def _measure_cpu_seconds(command: str, directory: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    time_command(command, directory)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def patterns(bench: Bench) -> None:
    """1,000 and 10,000 wildcard patterns, over twice as many files."""
    pattern_sets = {f"`{shape[0].format('N', 'M', 'N')}`": [shape] for shape in SHAPES} | {"all shapes mixed": SHAPES}
    for option in ("--exclude-from=.gitignore", "--gitignore"):
        ratios = {}
        for index, (title, shapes) in enumerate(pattern_sets.items()):
            seconds = bench.compare(f"CPU time of `ls {option}`, {title}", {
                f"{count} patterns": partial(_measure_cpu_seconds, command_of(bench, "ls", ".", option),
                                             _generate_source(bench.work, str(index), shapes, count))
                for count in (1000, 10_000)})
            ratios[title] = seconds["10000 patterns"] / seconds["1000 patterns"]
        worst_ratio = max(ratios.values())
        bench.note(f"`ls {option.split('=')[0]}`, 10,000 wildcard patterns over 20,000 files",
                   f"{min(ratios.values()):.1f}x to {worst_ratio:.1f}x the CPU time of a tenth of both, by shape",
                   "at most 15x", worst_ratio <= 15)
