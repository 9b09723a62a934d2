"""Times one piece of work through every contender, and reports the ratios."""

import hashlib
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from contenders import Contender, mounted
from trees import Tree, set_cached

Seconds = dict[str, float]  # By contender.


@dataclass(frozen=True)
class Work:
    name: str
    command: str  # For the shell, in the view.
    answer: str = ""  # Prints what all must agree on, in any order. By default, `command`.


@dataclass
class Result:
    mount: Seconds
    first: Seconds
    again: Seconds


def time_command(command: str, folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, check=True,
                   stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def touch_memory(size: int) -> None:
    """A virtual machine gives idle memory back, and whoever fills it first would pay to get it again."""
    filled = b"x" * size
    del filled


def answer_of(command: str, folder: Path) -> str:
    output = subprocess.check_output(["bash", "-o", "pipefail", "-c", command], cwd=folder)
    if not output:
        raise RuntimeError(f"`{command}` printed nothing")
    return hashlib.sha256(b"\n".join(sorted(output.split(b"\n")))).hexdigest()


def check_agreement(title: str, answers: Mapping[str, object]) -> None:
    if len(set(answers.values())) != 1:
        raise RuntimeError(f"the answers to {title} differ: {answers}")


def best(seconds: Seconds, names: Iterable[str]) -> float | None:
    return min((seconds[name] for name in names if name in seconds), default=None)


@dataclass
class Bench:
    work: Path
    program: Path
    contenders: list[Contender]
    rounds: int
    hadoop_jars: Path | None
    qsv: Path | None = None
    webdataset: Path | None = None
    targets: list[str] = field(default_factory=list)

    def vacant(self, name: str) -> Path:
        """A path in the work folder, cleared of what an earlier run left there."""
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def race(self, tree: Tree, work: Work, names: Sequence[str], cold: bool = False,
             memory: int = 0) -> Result:
        """Each round mounts afresh; contenders take turns, so that all meet the same noise."""
        samples: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
        answers = {}
        for _ in range(self.rounds):
            for contender in (one for one in self.contenders if one.name in names):
                set_cached(tree, not cold)  # Each time, since a machine may evict idle pages.
                touch_memory(memory)
                with mounted(contender, tree) as view:
                    first = time_command(work.command, view.path)
                    again = time_command(work.command, view.path)
                    samples[contender.name].append((view.seconds, first, again))
                    if contender.name not in answers:
                        answers[contender.name] = answer_of(work.answer or work.command, view.path)
        check_agreement(work.name, answers)
        result = Result(*({name: statistics.median(row[column] for row in rows)
                           for name, rows in samples.items()} for column in range(3)))
        print_seconds(f"{work.name}, first", result.first)
        print_seconds(f"{work.name}, again", result.again)
        return result

    def compare(self, title: str, actions: Mapping[str, Callable[[], float]]) -> Seconds:
        rounds = [{name: act() for name, act in actions.items()} for _ in range(self.rounds)]
        seconds = {name: statistics.median(one[name] for one in rounds) for name in actions}
        print_seconds(title, seconds)
        return seconds

    def faster(self, title: str, ours: float | None, theirs: float | None, whom: str,
               target: float | None = None) -> None:
        if ours and theirs:
            self.note(title, f"{theirs / ours:.2f}x as fast as {whom}",
                      f"{target}x" if target else "", theirs / ours >= (target or 0))

    def within(self, title: str, ours: float | None, theirs: float | None, whom: str,
               target: float | None = None) -> None:
        if ours and theirs:
            self.note(title, f"{ours / theirs:.2f}x the time of {whom}",
                      f"at most {target}x" if target else "", not target or ours / theirs <= target)

    def note(self, title: str, measured: str, target: str = "", met: bool = True) -> None:
        self.targets.append(f"| {title} | {measured} | {target}{'' if met else ': **missed**'} |")


def print_seconds(title: str, seconds: Seconds) -> None:
    print(f"- {title}: " + "; ".join(f"{name} {time:.3f} s" for name, time in seconds.items()),
          flush=True)
