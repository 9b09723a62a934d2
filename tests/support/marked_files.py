"""Contents that say whose they are, and a reader that checks them while the source changes.

A file starts with a label, which it keeps for life. The upper bits of every later byte follow from
the label and the offset, and are never all zero. The lower bits differ from one write to the next.

As a program, this reads all of `view` again and again until `done` exists.
"""

import errno
import mmap
import os
import random
import re
import sys

LABEL_SIZE = 8
LARGEST_FILE = 1 << 20
LABELS = 100_000
MISLEADS = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP)  # What a link can give in the source too.
UPPER_BITS = bytes(byte & 0xF8 for byte in range(256))
MARKS = random.Random(0).randbytes(LARGEST_FILE + LABELS).translate(bytes(mark or 8 for mark in UPPER_BITS))
LINKS_SHOW = "links" in sys.argv


def new_label(chance):
    """Only a file whose label starts with 'H' is ever given holes."""
    return b"%c%07d" % (chance.choice(b"FFH"), chance.randrange(LABELS))


def marks(label, size):
    return MARKS[int(label[1:]):][:size]


def marked(label, start, end, version):
    body = marks(label, end).translate(bytes(byte | version % 8 for byte in range(256)))
    return (label + body[LABEL_SIZE:])[start:end]


def could_have_been_held(text):
    label, body = text[:LABEL_SIZE], text[LABEL_SIZE:].translate(UPPER_BITS)
    if not re.fullmatch(rb"[FH]\d{7}", label):
        return text == b""
    wanted = marks(label, len(text))[LABEL_SIZE:]
    if body == wanted:
        return True
    runs = re.finditer(rb"[^\0]+", body)
    return label.startswith(b"H") and all(run[0] == wanted[run.start():run.end()] for run in runs)


class Steps:
    """A count that processes share. It is odd while a change is under way."""

    def __init__(self):
        with open("steps", "r+b") as file:
            self.cell = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")

    def now(self):
        return self.cell[0]

    def advance(self):
        self.cell[0] += 1


def is_link_after_checking(entry):
    if entry.is_symlink():
        try:
            with open(entry.path, "rb") as file:
                assert could_have_been_held(file.read()), f"{entry.path} gave bytes that no file held"
        except OSError as error:
            if error.errno not in MISLEADS:
                raise
    return entry.is_symlink()


def read_below(path, is_directory, steps, listed_at):
    """Gives the number of files read. `listed_at` is the step before the listing that showed `path`."""
    try:
        if not is_directory:
            with open(path, "rb") as file:
                assert could_have_been_held(file.read()), f"{path} gave bytes that it never held"
            return 1
        step = steps.now()
        entries = [(entry.path, entry.is_dir(follow_symlinks=False)) for entry in os.scandir(path)
                   if not is_link_after_checking(entry)]
    except OSError as error:
        # A name may have gone since it was listed. Only x.log is sometimes a file and sometimes not.
        gone = [errno.ENOENT, errno.ENOTDIR, errno.EISDIR] if "x.log" in path else [errno.ENOENT]
        # A file may have been replaced by a link since it was listed.
        gone += MISLEADS if LINKS_SHOW else []
        if error.errno in gone and path != "view" and (listed_at % 2 or steps.now() != listed_at):
            return 0
        raise
    return sum(read_below(*entry, steps, step) for entry in entries)


def main():
    steps, files = Steps(), 0
    while not os.path.exists("done"):
        files += read_below("view", True, steps, 0)
    assert files > 0


if __name__ == "__main__":
    main()
