"""The trees that are measured. Each is made once, from a fixed seed."""

import os
import random
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

Files = Iterator[tuple[str, int]]  # Paths and sizes.

WORDS = "alpha request served cache miss disk worker retry timeout ok queue 1729 4096".split()


@dataclass(frozen=True)
class Tree:
    source: Path
    accepted: Path  # Hard links to the accepted files, for those who cannot filter.
    rules: tuple[str, ...] = ("--glob", "*.log")


def _text(chance: random.Random) -> bytes:
    lines = (" ".join(chance.choices(WORDS, k=8)) + (" ERROR" if chance.random() < 0.01 else "")
             for _ in range(40_000))
    return "\n".join(lines).encode()


def _write(path: Path, size: int, text: bytes, chance: random.Random) -> None:
    with open(path, "wb") as out:
        while size > 1:
            start = chance.randrange(len(text) // 2)
            size -= out.write(text[start:start + size - 1])
        out.write(b"\n" * size)


def _suffix(chance: random.Random) -> str:
    return chance.choice([".log", ".tmp"])


def _small_size(chance: random.Random) -> int:
    return int(chance.lognormvariate(8, 1)) + 1


def small(chance: random.Random) -> Files:
    for i in range(60_000):
        yield f"d{i % 16:02}/e{i // 16 % 16:02}/f{i:05}{_suffix(chance)}", _small_size(chance)


def samples(chance: random.Random) -> Files:
    for i in range(20_000):
        for suffix, size in (("cls", 2), ("jpg", _small_size(chance)), ("json", _small_size(chance) // 10 + 1)):
            yield f"class{i % 10}/{i:05}.{suffix}", size


def distant(chance: random.Random) -> Files:
    for i in range(3000):
        yield f"d{i % 6}/e{i // 6 % 5}/f{i:04}.log", int(chance.lognormvariate(9, 1)) + 1


def distant_large(chance: random.Random) -> Files:
    for i in range(12):
        yield f"f{i:02}.log", chance.randrange(2 << 20, 40 << 20)


def large(_: random.Random) -> Files:
    yield "big.log", 1 << 30


def _many_files(count: int, chance: random.Random) -> Files:
    for i in range(count):
        yield f"d{i // 50_000:02}/e{i // 500 % 100:02}/file-{i:07}{_suffix(chance)}", _small_size(chance)


def million(chance: random.Random) -> Files:
    return _many_files(1_000_000, chance)


def tenth(chance: random.Random) -> Files:
    return _many_files(100_000, chance)


def flat(chance: random.Random) -> Files:
    for _ in range(500_000):
        yield f"{chance.getrandbits(64):016x}{_suffix(chance)}", 0


def deep(chance: random.Random) -> Files:
    for depth in range(1, 401):
        for i in range(25):
            yield f"{'d/' * depth}f{i}{_suffix(chance)}", _small_size(chance)


def mixed(chance: random.Random) -> Files:
    for i in range(12_000):
        size = 48 << 20 if i % 500 == 0 else int(chance.lognormvariate(7, 2)) + 1
        yield f"d{i % 40:02}/f{i:05}{_suffix(chance)}", size


def once(folder: Path, fill: Callable[[], None]) -> None:
    if (folder / "complete").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    fill()
    os.sync()
    time.sleep(2)  # A file changed just now is never served from a cache.
    (folder / "complete").touch()


def generate(work: Path, shape: Callable[[random.Random], Files]) -> Tree:
    is_read = shape not in (million, tenth)  # The others are sparse, to spare the disk.
    folder = work / shape.__name__
    tree = Tree(folder / "source", folder / "accepted")

    def fill() -> None:
        chance = random.Random(shape.__name__)
        text = _text(chance)
        for name, size in shape(chance):
            os.makedirs((tree.source / name).parent, exist_ok=True)
            _write(tree.source / name, size if is_read else 0, text, chance)
            os.truncate(tree.source / name, size)
            if name.endswith(".log"):
                os.makedirs((tree.accepted / name).parent, exist_ok=True)
                os.link(tree.source / name, tree.accepted / name)

    once(folder, fill)
    return tree


def headers(work: Path) -> Tree:
    """A real tree: this machine's C headers."""
    tree = Tree(work / "headers/source", work / "headers/accepted", ("--glob", "*.h"))

    def fill() -> None:
        shutil.copytree("/usr/include", tree.source, symlinks=True)
        for path in tree.source.rglob("*.h"):
            if path.is_file() and not path.is_symlink():
                link = tree.accepted / path.relative_to(tree.source)
                link.parent.mkdir(parents=True, exist_ok=True)
                os.link(path, link)

    once(work / "headers", fill)
    return tree


def directories(work: Path, count: int) -> Tree:
    """One file, and beside it a tree of `count` directories with a file in each leaf."""
    folder = work / f"directories-{count}"
    tree = Tree(folder / "source", folder / "source")

    def fill() -> None:
        for i in range(count):
            branch = tree.source / f"here/d{i // 500:03}"
            if i % 500 == 0:
                branch.mkdir(parents=True)
            else:
                (branch / f"e{i % 500:03}").mkdir()
                (branch / f"e{i % 500:03}/file.log").touch()
        (tree.source / "unrelated.log").write_text("line\n")

    once(folder, fill)
    return tree


def set_cached(tree: Tree, cached: bool) -> None:
    """Reads the accepted files into the page cache, or evicts them from it."""
    for folder, _, names in os.walk(tree.accepted):
        for name in names:
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                if not cached:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                while cached and file.read(1 << 20):
                    pass
