"""Exclude files and .gitignore files with thousands of wildcard patterns."""

import random
import resource

import pytest
from harness import SRC, ls, sh, write
from test_gitignore import NAMES, WILD, untracked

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


def measure_cpu_seconds(directory, options, expected):
    samples = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert ls(*options, source=directory) == expected
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        samples.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(samples)


@pytest.mark.slow
@pytest.mark.parametrize("uses_gitignore", [False, True], ids=["exclude-from", "gitignore"])
def test_cpu_time_is_linear_in_patterns_and_files(uses_gitignore):
    sh("mount -t tmpfs none src")
    cpu_seconds = []
    for pattern_count in (1000, 10_000):
        directory = SRC / str(pattern_count)
        rows = [[text.format(index, *divmod(index, 100)) for text in SHAPES[index % len(SHAPES)]]
                for index in range(2 * pattern_count)]
        write({".gitignore": "".join(f"{pattern}\n" for pattern, _ in rows[:pattern_count])}, directory)
        write({f"d/{path}": 0 for _, path in rows}, directory)
        expected = sorted([".gitignore", *(f"d/{path}" for _, path in rows[pattern_count:])])
        options = ["--gitignore"] if uses_gitignore else ["--exclude-from", directory / ".gitignore"]
        cpu_seconds.append(measure_cpu_seconds(directory, options, expected))
    assert cpu_seconds[1] < 25 * cpu_seconds[0]  # Linear is 10x, and quadratic is 100x.


def test_patterns_after_many_others_match_as_in_git():
    """The padding fills the lists that are searched linearly, so that the trie gets the random patterns."""
    rng = random.Random(1)
    padding = "".join(f"unused{index}*\n*unused{index}.o\nunused{index}/a\n" for index in range(40))

    def generate_pattern():
        components = [rng.choice(rng.choice([NAMES, WILD, WILD])) for _ in range(rng.choice([1, 1, 2, 2, 3, 4]))]
        return rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + "/".join(components) + rng.choice(["", "", "/"])

    sh("mount -t tmpfs none src; git init -q src")
    files = {}
    for index in range(600):
        files[f"{index}/.gitignore"] = padding + "".join(f"{generate_pattern()}\n" for _ in range(rng.randint(1, 8)))
        for _ in range(20):
            components = rng.choices(NAMES[::2], k=rng.randrange(4))
            files["/".join([str(index), *components, rng.choice(NAMES[1::2])])] = 0
    write(files)
    expected = untracked(SRC)
    assert ls("--gitignore") == expected and 0.3 < len(expected) / len(files) < 0.9


def test_patterns_with_many_distinct_classes_match_as_in_git():
    rng = random.Random(1)
    letters = "abcdefghijklmnopqrstuvwxyz"
    patterns = [f"{rng.choice(['', '', '!'])}*[{''.join(rng.sample(letters, 4))}]{index % 40}z*"
                for index in range(400)]
    write({".gitignore": "\n".join(patterns)} | {f"_{letter}{index}z": 0 for letter in letters for index in range(40)})
    sh("git init -q src")
    expected = untracked(SRC)
    assert ls("--gitignore") == expected and 300 < len(expected) < 700
