"""Readers who do not own the source, and files that are being written."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from contenders import OURS, Words, mounted, sievefs
from race import Bench, time_command, touch_memory
from trees import Tree

AS_GUEST = "setpriv --reuid=65534 --regid=65534 --clear-groups"
STATS = """python3 -c 'import os
for _ in range(200_000): os.stat("d/file")'"""
WRITER = """import os, sys, time
log, pause = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND), float(sys.argv[2])
while os.write(log, b"x" * 99 + b"\\n"):
    if pause:
        time.sleep(pause)"""
LOG_SIZE = 256 << 20


def _look_up(bench: Bench) -> None:
    def look_up(owner: int, mounter: str, reader: str, options: str = "") -> float:
        os.chown(folder / "src", owner, owner)
        subprocess.run(f"{mounter} ./sievefs src view {options}", shell=True, cwd=folder, check=True,
                       capture_output=True)
        try:
            return time_command(f"{reader} env -C view PATH=/usr/bin {STATS}", folder)
        finally:
            subprocess.run(["umount", folder / "view"], check=True)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(bench.program, folder)
        # Some containers keep the device for root. This is seen only in our namespace.
        time_command("""chmod 755 .; mkdir -p src/d view dev; touch src/d/file; chown 65534 view; sleep 2
                        mount -t tmpfs none dev; mknod -m 666 dev/fuse c 10 229; mount --bind dev/fuse /dev/fuse
                        umount --lazy dev""", folder)
        seconds = bench.compare("200,000 paths", {
            "the owner": partial(look_up, 65534, AS_GUEST, AS_GUEST),
            "another user, in their own mount": partial(look_up, 0, AS_GUEST, AS_GUEST),
            "root, in its own mount": partial(look_up, 65534, "", ""),
            "a guest of `allow_other`": partial(look_up, 0, "", AS_GUEST, "-o allow_other")})
        time_command("umount /dev/fuse", folder)
    owner = seconds.pop("the owner")
    for who, took in seconds.items():
        bench.within(f"`stat` by {who}", took, owner, "the source's owner", 1.2)


@contextmanager
def _running(command: Words) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.2)
            yield
        finally:
            process.kill()


def _read_growing(bench: Bench) -> None:
    """The writer needs a CPU, so it also runs beside the log that is at rest, on a file outside the source."""
    def read(name: str, written: Path, block: int, pause: float, follower: str) -> float:
        touch_memory(2 * LOG_SIZE)
        with (mounted(sievefs(OURS, bench.program), Tree(source, source)) as view,
              _running([sys.executable, "-c", WRITER, written, str(pause)]),
              _running([*follower.split(), view.path / name])):
            return time_command(f"dd if={name} bs={block}K count={(LOG_SIZE >> 10) // block} status=none", view.path)

    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        source, outside = Path(folder, "source"), Path(folder, "outside.log")
        source.mkdir()
        outside.touch()
        for name in ("rests.log", "grows.log"):
            (source / name).write_bytes(b"line\n" * (LOG_SIZE // 5 + 1))
        os.sync()
        time.sleep(2)
        for pace, pause, follower in (("every millisecond", 0.001, "true"), ("without a pause", 0, "true"),
                                      ("beside `tail -f`", 0.001, "tail -f -s 0.02")):
            for block in (128, 4):
                title = f"reads of {block} KiB, of a log that grows {pace}"
                seconds = bench.compare(title, {
                    "at rest": partial(read, "rests.log", outside, block, pause, follower),
                    "growing": partial(read, "grows.log", source / "grows.log", block, pause, follower)})
                bench.within(title, seconds["growing"], seconds["at rest"], "one at rest", 2)


def others(bench: Bench) -> None:
    """Other people's files, and logs that grow."""
    _look_up(bench)
    _read_growing(bench)
