"""Sources on other filesystems, and a FUSE mirror that fails or stalls on request."""

import ctypes
import errno
import os
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest
from harness import sh, support_program, wait_for_timestamp_granularity

MS_REMOUNT = 32
OWNER = 1234

Report = namedtuple("Report", "calls threads held")


class Mirror:
    """Shows `folder` at `at`. mirror.cpp lists the quirks; operations and paths are wildcards."""

    def __init__(self, quirks, folder, at):
        for path in (folder, at):
            os.makedirs(path, exist_ok=True)
        self.process = subprocess.Popen([support_program("mirror"), os.path.abspath(folder), at, *quirks],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == "mounted\n"

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)
        return Report(*map(int, self.process.stdout.readline().split()))

    def fail(self, operation, path, error="EIO", offset=-1):
        self.tell(f"fail {getattr(errno, error)} {offset} {operation} {path}")

    def stall(self, operation, path):
        self.tell(f"stall {operation} {path}")

    def count(self, operation, path):
        self.tell(f"count {operation} {path}")

    def delay(self, seconds):
        self.tell(f"delay {round(seconds * 1e6)}")

    def heal(self):
        if self.process.returncode is None:
            self.tell("heal")

    def report(self):
        return self.tell("report")

    def stop(self):
        if self.process.returncode is None:
            self.process.communicate(timeout=60)


def evict(mountpoint):
    """Has the kernel drop the names and inodes of one mount that nobody is using."""
    flags = os.statvfs(mountpoint).f_flag & (os.ST_RDONLY | os.ST_NOSUID | os.ST_NODEV)
    assert ctypes.CDLL(None).mount(None, os.fsencode(mountpoint), None, ctypes.c_ulong(MS_REMOUNT | flags), None) == 0


# These are mounted at `disk` while it is empty.
EMPTY = {
    "ext4": "truncate -s 300M image; mkfs.ext4 -q -b 4096 -O ^has_journal image; mount -o loop image disk",
    "xfs": "truncate -s 300M image; mkfs.xfs -q image; mount -o loop image disk",
    "btrfs": "truncate -s 300M image; mkfs.btrfs -q image; mount -o loop image disk",
    "tmpfs": "mount -t tmpfs -o mode=755 none disk",
    "ramfs": "mount -t ramfs none disk",
}
# These are made from the first files, which are in `seed`.
SEEDED = {
    "overlayfs": "mkdir up work; mount -t overlay -o lowerdir=seed,upperdir=up,workdir=work none disk",
    "squashfs": "mksquashfs seed image -quiet -no-progress; mount -o loop image disk",
    "erofs": "mkfs.erofs --quiet image seed; mount -o loop image disk",
}
MIRRORED = {"fuse-cache": "cache", "fuse-renumber": "renumber", "fuse-ignore-case": "ignore-case"}
READ_ONLY = ["squashfs", "erofs"]

LACKING = {
    "xattrs": ["ramfs"],
    "holes": ["ramfs", *READ_ONLY],
    "names of 255 bytes": ["erofs"],  # mkfs.erofs 1.5 refuses them.
    "long paths": [*READ_ONLY, *MIRRORED],
    "one inode number for hard links": ["fuse-renumber"],
    # A copy-up parts the names of a file, and libfuse gives each name a cache of its own.
    "writes that show through hard links": ["overlayfs", *MIRRORED],
}


class Source:
    """`src` on a given filesystem. It is also `disk/src`, from where hard links can lead outside it.

    A test writes its first files, and `finish` hands them to another user and, if need be, makes the
    filesystem from them. Mounting a view does that too.
    """

    def __init__(self, kind, start_mirror):
        self.kind = kind
        self.start_mirror = start_mirror
        self.finished = False
        sh(f"mkdir disk; {EMPTY.get(kind, 'true')}; mkdir disk/src; mount --bind disk/src src")

    def has(self, feature):
        return self.kind not in LACKING[feature]

    def needs(self, feature):
        if not self.has(feature):
            pytest.skip(f"{self.kind} lacks {feature}")

    def finish(self):
        if self.finished:
            return
        self.finished = True
        sh(f"chown -hR --from=0 {OWNER}:{OWNER} src")
        if self.kind in EMPTY:
            return
        sh("umount src; mv disk seed; mkdir disk")
        if self.kind in SEEDED:
            sh(SEEDED[self.kind])
        else:
            self.start_mirror(MIRRORED[self.kind], folder=Path("seed"), at="disk")
        sh("mount --bind disk/src src")

    def wait_for_timestamp_granularity(self):
        self.finish()
        if self.kind not in READ_ONLY:
            wait_for_timestamp_granularity()


def on_filesystems(kinds):
    cases = [pytest.param(kind, marks=[] if kind in ("ext4", "fuse-cache") else pytest.mark.slow) for kind in kinds]
    parametrized = pytest.mark.parametrize("source", cases, indirect=True)
    return lambda test: parametrized(pytest.mark.usefixtures("source")(test))


on_every_filesystem = on_filesystems([*EMPTY, *SEEDED, *MIRRORED])
on_every_writable_filesystem = on_filesystems([*EMPTY, "overlayfs", *MIRRORED])
