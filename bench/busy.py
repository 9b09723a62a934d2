"""How long an unrelated open waits while the daemon does bulk work."""

import math
import multiprocessing
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import trees
from contenders import OURS, mounted, sievefs
from race import Bench, time_command

DIRECTORIES = 200_000
SECONDS_BETWEEN_OPENS = 0.001
TARGET_MILLISECONDS = 10
PATIENCE_SECONDS = 600


def _open_on_schedule(file: Path, parent: Connection) -> None:
    """Opens the file at a fixed pace until the time that the parent sends, and sends back the delays.

    Each delay counts from when its open was due, and no open is skipped. Otherwise a stall of a
    second would be one slow sample, although it would hold up a thousand opens.
    """
    os.close(os.open(file, os.O_RDONLY))
    delays = []
    due = time.monotonic()
    end = math.inf
    parent.send("started")
    while due <= end:
        time.sleep(max(0, due - time.monotonic()))
        descriptor = os.open(file, os.O_RDONLY)
        delays.append(time.monotonic() - due)
        os.close(descriptor)
        due += SECONDS_BETWEEN_OPENS
        if parent.poll():
            end = parent.recv()
    parent.send(delays)


def _delays_during(work: Callable[[], None], file: Path) -> list[float]:
    opener, parent = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_open_on_schedule, args=(file, parent), daemon=True)
    process.start()
    parent.close()  # If the opener dies, reading from it then fails and does not wait for ever.
    try:
        opener.recv()
        work()
        opener.send(time.monotonic())
        delays: list[float] = opener.recv()
        return delays
    finally:
        process.kill()
        process.join()


def _note_delays(bench: Bench, title: str, work: Callable[[], None], file: Path) -> None:
    rounds = [sorted(_delays_during(work, file)) for _ in range(bench.rounds)]
    p99 = statistics.median(delays[math.ceil(len(delays) * 0.99) - 1] for delays in rounds) * 1000
    worst = max(delays[-1] for delays in rounds) * 1000
    bench.note(f"an unrelated open while {title}",
               f"{p99:.1f} ms at p99, {worst:.1f} ms at worst, in {sum(map(len, rounds)):,} opens",
               f"under {TARGET_MILLISECONDS} ms at p99", p99 < TARGET_MILLISECONDS)


def _count_directories(top: Path) -> int:
    found = subprocess.run(["find", top, "-mindepth", "1", "-type", "d", "-printf", "."],
                           capture_output=True, check=False)
    return len(found.stdout) if found.returncode == 0 else 0


def _while_renaming(bench: Bench) -> None:
    tree = trees.directories(bench.work, DIRECTORIES)
    with mounted(sievefs(OURS, bench.program), tree) as view:
        # With too few inotify watches, this would measure rescans.
        health = subprocess.run([bench.program, "status", view.path], capture_output=True, check=False)
        caveat = " (`status` fails: too few watches?)" if health.returncode != 0 else ""

        def rename() -> None:
            old, new = ("here", "there") if (tree.source / "here").exists() else ("there", "here")
            (tree.source / old).rename(tree.source / new)
            deadline = time.monotonic() + PATIENCE_SECONDS
            while _count_directories(view.path / new) != DIRECTORIES:
                if time.monotonic() > deadline:
                    raise RuntimeError("the renamed tree never showed whole")

        _note_delays(bench, f"{DIRECTORIES:,} directories are renamed{caveat}", rename,
                     view.path / "unrelated.log")


def _while_planning(bench: Bench) -> None:
    tree = replace(trees.generate(bench.work, trees.million), rules=())
    unrelated = next(tree.source.rglob("file-*")).relative_to(tree.source)
    changed = tree.source / "changed.tmp"
    with mounted(sievefs(OURS, bench.program), tree) as view:
        def plan() -> None:
            with open(changed, "ab") as out:
                out.write(b"line\n")
            time_command("ls .splits", view.path)

        try:
            _note_delays(bench, "1,000,000 files are planned", plan, view.path / unrelated)
        finally:
            changed.unlink(missing_ok=True)


def busy(bench: Bench) -> None:
    """Opens during a large rename and a large plan."""
    _while_renaming(bench)
    _while_planning(bench)
