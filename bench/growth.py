"""How CPU time grows with inputs for which it could be quadratic."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import trees
from contenders import OURS, mounted, sievefs
from race import Bench

MAX_GROWTH = 15


def _get_cpu_seconds(pid: int) -> float:
    """Reads the process's CPU clock, which includes threads that have ended; see clock_getcpuclockid(3)."""
    return time.clock_gettime(~pid << 3 | 2)


@contextmanager
def _make_source(bench: Bench) -> Iterator[trees.Tree]:
    source = Path(tempfile.mkdtemp(dir=bench.work))
    try:
        yield trees.Tree(source, source)
    finally:
        subprocess.run(["rm", "-r", source], check=True)  # shutil.rmtree is recursive, and fails on a deep tree.


def _measure_hard_links(bench: Bench, link_count: int) -> float:
    with _make_source(bench) as tree:
        (tree.source / "original.log").touch()
        with mounted(sievefs(OURS, bench.program), tree) as view:
            time.sleep(0.5)  # The daemon reads /proc just after it starts.
            before = _get_cpu_seconds(view.pid)
            for index in range(link_count):
                os.link(tree.source / "original.log", tree.source / f"{index}.log")
                if index % 10 == 0:
                    os.stat(view.path / f"{index}.log")
            while os.stat(view.path / "original.log").st_nlink <= link_count:
                time.sleep(0.01)
            return _get_cpu_seconds(view.pid) - before


def _measure_directory_chain(bench: Bench, depth: int) -> float:
    with _make_source(bench) as tree:
        descriptor = os.open(tree.source, os.O_PATH)
        for _ in range(depth):
            os.mkdir("d", dir_fd=descriptor)
            parent, descriptor = descriptor, os.open("d", os.O_PATH, dir_fd=descriptor)
            os.close(parent)
        os.mknod("file.log", dir_fd=descriptor)
        os.close(descriptor)
        with mounted(sievefs(OURS, bench.program), tree) as view:
            subprocess.run(["find", view.path, "-type", "f"], stdout=subprocess.DEVNULL, check=True)
            subprocess.run([bench.program, "sync", view.path], check=True)
            return _get_cpu_seconds(view.pid)


def _report_growth(bench: Bench, title: str, measure: Callable[[Bench, int], float], size: int) -> None:
    seconds = bench.compare(title, {f"{count:,}": partial(measure, bench, count) for count in (size, 10 * size)})
    bench.within(f"{10 * size:,} {title}, in CPU time", seconds[f"{10 * size:,}"], seconds[f"{size:,}"], f"{size:,}",
                 MAX_GROWTH)


def growth(bench: Bench) -> None:
    """Many hard links to one file, and a deep chain of directories."""
    _report_growth(bench, "hard links made to one file under a mount", _measure_hard_links, 2000)
    _report_growth(bench, "nested directories: mount, `find` and `sync`", _measure_directory_chain, 600)
