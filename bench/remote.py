"""Storage that is slow to answer: a source that is a round trip away, and a cold disk."""

import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import trees
from contenders import BARE, Contender, mounted, sievefs
from race import Bench, Seconds, answer_of, best, check_agreement, print_seconds, time_command
from trees import Tree

CAT = "find . -type f -print0 | xargs -0 cat"
TOOLS = {"xargs cat": CAT, "tar": "tar cf - . | cat",
         "rsync": 'to=$(mktemp -d -p /dev/shm); rsync -a . "$to"; rm -r "$to"'}
UNTAR = "| tar ixOf -"
NO_MOUNT = Contender(BARE, None)
UNORDERED = "xargs -P32 cat"


@dataclass(frozen=True)
class Far:
    """A source that has just been mounted."""
    path: Path
    requests: Callable[[], int]


@dataclass(frozen=True)
class Entry:
    name: str
    through: Contender
    command: str
    to_text: str | None = None  # For the shell: turns its output into the files' bytes, to be checked.


@dataclass(frozen=True)
class Outcome:
    bench: Bench
    seconds: Seconds
    requests: dict[str, float]

    def note(self, title: str, name: str, speed: float | None, requests: float | None) -> None:
        self.bench.faster(title, self.seconds[name], self.seconds[BARE], "bare", speed)
        ratio = self.requests[name] / self.requests[BARE]
        self.bench.note("", f"{ratio:.2f}x its requests", f"at most {requests}x" if requests else "",
                        ratio <= (requests or ratio))


@contextmanager
def _mirror(bench: Bench, milliseconds: int, tree: Tree) -> Iterator[Far]:
    """It delays and counts each lookup, stat, listing, open and read. Attributes are cached for 20 s."""
    program = bench.program.parents[2] / "tests/support/mirror"
    with tempfile.TemporaryDirectory(prefix="sievefs-bench-") as at, subprocess.Popen(
            [program, tree.source, at, "cache", "rich-lists"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            text=True) as mirror:
        def tell(command: str) -> int:
            assert mirror.stdin and mirror.stdout
            print(command, file=mirror.stdin, flush=True)
            return int(mirror.stdout.readline().split()[0])

        assert mirror.stdout and mirror.stdout.readline() == "mounted\n"
        try:
            tell(f"delay {milliseconds * 1000}")
            yield Far(Path(at), partial(tell, "report"))
        finally:
            subprocess.run(["umount", "--lazy", at], check=True)


@contextmanager
def _rclone(bench: Bench, milliseconds: int, tree: Tree) -> Iterator[Far]:
    """`rclone mount` over an HTTP server on loopback. That serves the mirror, and so has its delay."""
    rclone = ("rclone", "--config", os.devnull)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with _mirror(bench, milliseconds, tree) as far, subprocess.Popen(
            [*rclone, "serve", "http", "--read-only", "--addr", address, far.path]) as server:
        try:
            time.sleep(1)  # It says nothing once it listens.
            client = Contender("rclone", lambda _, at: [*rclone, "mount", "--read-only", "--http-url",
                                                        f"http://{address}/", ":http:", at])
            with mounted(client, tree) as view:
                yield Far(view.path, far.requests)
        finally:
            server.kill()


@contextmanager
def _disk(bench: Bench, milliseconds: int, tree: Tree) -> Iterator[Far]:
    """A local ext4 whose image lies on the mirror, so that each read of the disk has its delay."""
    folder = tree.source.with_name("disk")
    trees.once(folder, partial(_make_image, tree.source, folder / "image"))
    with _mirror(bench, milliseconds, Tree(folder, folder)) as far, tempfile.TemporaryDirectory() as at:
        loop = subprocess.check_output(["losetup", "--find", "--show", "--read-only", "--direct-io=on",
                                        far.path / "image"], text=True).strip()
        try:
            subprocess.run(["mount", "--read-only", loop, at], check=True)
            yield Far(Path(at), far.requests)
        finally:
            subprocess.run(["umount", "--lazy", at], check=False)
            subprocess.run(["losetup", "--detach", loop], check=True)


def _make_image(source: Path, image: Path) -> None:
    image.parent.mkdir()
    subprocess.run(["mkfs.ext4", "-q", "-b", "4096", image, "128M"], check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as at:
        subprocess.run(["mount", image, at], check=True)
        try:
            subprocess.run(["cp", "-a", f"{source}/.", at], check=True)  # `mkfs.ext4 -d` would round the times.
        finally:
            subprocess.run(["umount", at], check=True)


def _race(bench: Bench, title: str, tree: Tree, connect: Callable[[Tree], AbstractContextManager[Far]],
          entries: Sequence[Entry], rounds: int) -> Outcome:
    """Everyone has walked the tree before the clock starts, as a mount does."""
    samples: dict[str, list[tuple[float, int]]] = defaultdict(list)
    answers = {"the source": answer_of(CAT, tree.source)}
    for _ in range(rounds):
        for entry in entries:
            with connect(tree) as far, mounted(entry.through, Tree(far.path, far.path, ())) as view:
                time_command("find . -printf %s", view.path)
                before = far.requests()
                samples[entry.name].append((time_command(entry.command, view.path), far.requests() - before))
                if entry.to_text is not None and entry.name not in answers:
                    answers[entry.name] = answer_of(f"{entry.command} {entry.to_text}", view.path)
    check_agreement(title, answers)
    seconds, requests = ({name: statistics.median(row[column] for row in rows) for name, rows in samples.items()}
                         for column in range(2))
    print_seconds(title, seconds)
    print("  requests: " + "; ".join(f"{name} {count:.0f}" for name, count in requests.items()), flush=True)
    return Outcome(bench, seconds, requests)


def _split_readers(bench: Bench, tree: Tree, label: str = "", *options: str) -> list[Entry]:
    plan = bench.vacant(f"remote-plan{label}".replace(" ", ""))
    subprocess.run([bench.program, "plan", tree.source, *options, "--output", plan], check=True, capture_output=True)
    view = sievefs("", bench.program, *options)
    cat = f"{bench.program} cat --source . {plan} {plan}/*.tsv"
    return [Entry(f"lines/{label}", view, "cat .splits/lines/*", ""),
            Entry(f"tar/{label}", view, "cat .splits/tar/*", UNTAR),
            Entry(f"sievefs cat{label}", NO_MOUNT, cat, "")]


def _splits(bench: Bench, tree: Tree, milliseconds: int) -> None:
    immutable = sievefs("", bench.program, "--immutable")
    ours = [*_split_readers(bench, tree), *_split_readers(bench, tree, ", shuffled", "--shuffle", "1"),
            Entry("lines/, immutable", immutable, "cat .splits/lines/*", ""),
            Entry("tar/, immutable", immutable, "cat .splits/tar/*", UNTAR)]
    others = [Entry(BARE, NO_MOUNT, CAT), Entry(UNORDERED, NO_MOUNT, CAT.replace("-0", "-0 -P32 -n 24"))]
    peers = [Entry(one.name, one, CAT) for one in bench.contenders
             if milliseconds == 1 and one.name in ("rclone, tuned", "mergerfs, tuned")]
    # The slow ones only sleep, and so hardly vary.
    connect = partial(_mirror, bench, milliseconds)
    slow = _race(bench, f"{milliseconds} ms, one at a time", tree, connect, [others[0], *peers], 1)
    fast = _race(bench, f"{milliseconds} ms", tree, connect, [others[1], *ours], bench.rounds)
    outcome = Outcome(bench, slow.seconds | fast.seconds, slow.requests | fast.requests)
    for entry in ours:
        outcome.note(f"{milliseconds} ms: first {entry.name}", entry.name, 15, 1.6 if "cat" in entry.name else 1.2)
    lines = outcome.seconds["lines/"]
    bench.faster(f"{milliseconds} ms: first lines/", lines, outcome.seconds[UNORDERED], f"`{UNORDERED}`", 1)
    bench.faster("the same", lines, best(outcome.seconds, [peer.name for peer in peers]), "peer")


def _views(bench: Bench, tree: Tree) -> None:
    connect = partial(_mirror, bench, 1)
    for tool, command in TOOLS.items():
        to_text = {"xargs cat": "", "tar": UNTAR}.get(tool)
        outcome = _race(bench, f"1 ms, {tool}", tree, connect, [
            Entry(BARE, NO_MOUNT, command), Entry("live", sievefs("", bench.program), command, to_text),
            Entry("immutable", sievefs("", bench.program, "--immutable"), command, to_text)], 1)
        outcome.note(f"1 ms: `{tool}`, `--immutable`", "immutable", 8, 1.2)
        outcome.note("the same, live", "live", 1.5, 1.6)


def _large(bench: Bench) -> None:
    tree = trees.generate(bench.work, trees.distant_large)
    ours = _split_readers(bench, tree)
    outcome = _race(bench, "1 ms, large members", tree, partial(_mirror, bench, 1),
                    [Entry(BARE, NO_MOUNT, CAT), *ours], bench.rounds)
    for entry in ours:
        outcome.note(f"1 ms, members of 2 to 40 MiB: {entry.name}", entry.name, 1, None)


def _crowd(bench: Bench) -> None:
    tree = trees.generate(bench.work, trees.mixed)
    limited = Contender("", lambda far, at: ["prlimit", "--nofile=1024", bench.program, "-f", far.source, at,
                                             "--splits", "16", "--rescan", "1s"])
    with _mirror(bench, 1, tree) as far, mounted(limited, Tree(far.path, far.path)) as view:
        process = Path(f"/proc/{view.pid}")
        descriptors = 0
        with subprocess.Popen("ls .splits/tar/* | xargs -P16 -n1 cat", shell=True, cwd=view.path,
                              stdout=subprocess.DEVNULL) as readers:
            while readers.poll() is None:
                descriptors = max(descriptors, len(os.listdir(process / "fd")))
                time.sleep(0.01)
        peak = int((process / "status").read_text().split("VmHWM:")[1].split()[0]) >> 10
        bench.note("16 readers of 16 shards, 1.2 GB in all", f"{peak} MiB and {descriptors} descriptors at the peak",
                   "the budget", readers.returncode == 0 and peak <= 256 and descriptors <= 512)
        before = far.requests()
        time.sleep(12)
        idle = far.requests() - before
        bench.note("that mount, idle for 12 rescan intervals", f"{idle} requests", "none", idle == 0)


def _confirm(bench: Bench, tree: Tree) -> None:
    ours = _split_readers(bench, tree)[:2]
    immutable = Entry("`--immutable` `xargs cat`", sievefs("", bench.program, "--immutable"), CAT, "")
    outcome = _race(bench, "rclone mount", tree, partial(_rclone, bench, 1),
                    [Entry(BARE, NO_MOUNT, CAT), *ours, immutable], bench.rounds)
    for entry in (*ours, immutable):
        outcome.note(f"on `rclone mount`: {entry.name}", entry.name, None, None)


def disk(bench: Bench) -> None:
    """3,000 small files on a cold local disk that takes 1 ms over each read."""
    tree = trees.generate(bench.work, trees.distant)
    ours = [Entry("live `xargs cat`", sievefs("", bench.program), CAT, ""),
            Entry("`--immutable` `xargs cat`", sievefs("", bench.program, "--immutable"), CAT, ""),
            *_split_readers(bench, tree)]
    outcome = _race(bench, "a slow disk", tree, partial(_disk, bench, 1), [Entry(BARE, NO_MOUNT, CAT), *ours],
                    bench.rounds)
    for entry in ours:
        bench.faster(f"a cold disk at 1 ms: {entry.name}", outcome.seconds[entry.name], outcome.seconds[BARE],
                     "bare", 1)


def remote(bench: Bench) -> None:
    """3,000 small files on a source that takes 1 ms or 10 ms over each request."""
    tree = trees.generate(bench.work, trees.distant)
    _splits(bench, tree, 1)
    _views(bench, tree)
    _large(bench)
    _crowd(bench)
    _confirm(bench, tree)
    _splits(bench, tree, 10)
