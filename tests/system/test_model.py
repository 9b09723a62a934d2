"""After random changes, with no pause, the view must equal a naive filter of the source.

SIEVEFS_MODEL_OPERATIONS sets the length of each run.
"""

import errno
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import marked_files
import pytest
from harness import SRC, VIEW, contents, export, run, wait_for_timestamp_granularity, walk, write
from marked_files import LABEL_SIZE, LARGEST_FILE, Steps, could_have_been_held, marked, new_label
from naive_tree import IGNORE_LINES, naive_view

OPERATIONS = int(os.environ.get("SIEVEFS_MODEL_OPERATIONS", 1000))
DIRECTORIES = ["a", "b", "keep", "skip", "x.log"]
FILES = [f"{stem}.{suffix}" for stem in "vwxyz" for suffix in ("log", "txt")]
OUTSIDE = [Path("outside/one"), Path("outside/two")]
DAY = 86400

# How a change fails when the names that chance chose for it do not fit together.
MISFITS = {errno.ENOENT, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENOTEMPTY, errno.EINVAL, errno.ELOOP}


class Rules:
    def __init__(self, traits):
        self.follow = "follow" in traits
        self.ages = "ages" in traits

    def actions(self, changer):
        return []

    def could_exclude(self, path):
        return "skip" in path.parts

    def check(self, chance):
        check(self, chance)

    def options(self):
        newer, older = ("--newer 100d", "--older 1d") if self.ages else ("", "")
        return (f"--exclude skip --min-size 10 --max-size 200K --split-size 64K {'--follow' * self.follow} "
                f"--pool logs --glob *.log {newer} --pool kept --regex /keep/.* {older}").split()

    def accepts(self, name):
        is_log, is_kept = name.endswith(".log"), name.startswith("keep/")
        if not (is_log or is_kept) or "skip" in name.split("/"):
            return False
        path = SRC / name
        if not path.is_file() or (path.is_symlink() and not self.follow):
            return False
        facts = path.stat()
        if self.ages:
            age = time.time() - facts.st_mtime
            is_log, is_kept = is_log and age < 100 * DAY, is_kept and age > DAY
        return (is_log or is_kept) and 10 <= facts.st_size <= 200 * 1024

    def naive_filter(self):
        names = walk(SRC)
        if self.follow:
            names += [f"{name}/{below}" for name in names if name.endswith("linked") and (SRC / name).is_dir()
                      for below in walk(SRC / name)]
        return {name: (SRC / name).read_bytes() for name in names if self.accepts(name)}


class TreeRules(Rules):
    """Links, empty directories, .gitignore files and reloads."""

    def __init__(self, traits):
        super().__init__(traits)
        self.configure(random.Random(0))
        self.checked_gitignores = None
        self.has_changed_gitignore = False

    def configure(self, chance):
        self.excluded = ["skip", ".gitignore", *chance.sample(["y.*", "a", "*.txt"], chance.randrange(2))]
        self.sizes = range(chance.choice([0, 0, 0, 10]), 200 * 1024 + 1)
        write({"../rules.toml": f"exclude = {self.excluded}\nmin-size = {self.sizes.start}\nmax-size = '200K'"})

    def options(self):
        return ["--config", "rules.toml", "--gitignore", "--split-size", "64K"]

    def could_exclude(self, path):
        return bool({"skip", "a", "b", "keep"} & set(path.parts))

    def reload(self, chance):
        self.configure(chance)
        if os.path.ismount(VIEW):
            run("reload", "view")

    def actions(self, changer):
        chance = changer.chance

        def link(text, name=None):
            changer.link(Path(text), changer.new_file(name))

        def write_gitignore():
            self.has_changed_gitignore = True
            changer.new_file(".gitignore").write_text("\n".join(chance.sample(IGNORE_LINES, 2)))

        yield lambda: link(chance.choice(FILES))
        yield lambda: link(f"{chance.choice(['..', 'linked', *DIRECTORIES])}/{chance.choice(FILES)}")
        yield lambda: link(changer.old_file().absolute())
        yield lambda: link(changer.outside_file().absolute())
        yield lambda: link(chance.choice([".", "..", "a", "b/a", "../b", changer.directory().absolute()]), "linked")
        yield lambda: changer.directory(1).mkdir(parents=True)
        yield write_gitignore
        yield lambda: os.remove(changer.directory() / ".gitignore")
        yield lambda: self.reload(chance)

    def check(self, chance):
        # A change that hides less is deferred until `sync`.
        gitignores = {path: path.stat().st_ctime_ns for path in SRC.rglob(".gitignore")}
        if self.has_changed_gitignore or gitignores != self.checked_gitignores:
            run("sync", "view")
        self.checked_gitignores, self.has_changed_gitignore = gitignores, False
        wanted = naive_view(SRC.absolute(), self.excluded, self.sizes)
        # Opening by name comes first: a listing would refresh what the kernel remembers.
        for name in (name for name in walk(SRC) if (SRC / name).is_file() and "x.log/" not in name):
            if name not in wanted:
                with pytest.raises((FileNotFoundError, NotADirectoryError)):
                    (VIEW / name).read_bytes()
            elif "x.log/" not in os.path.realpath(SRC / name):
                assert (VIEW / name).read_bytes() == (SRC / name).read_bytes(), name
        assert set(walk()) | directories() == wanted | {"."}
        links = [name for name in wanted if (SRC / name).is_symlink()]
        assert [os.readlink(VIEW / name) for name in links] == [os.readlink(SRC / name) for name in links]
        if chance.random() < 0.2:
            check_plan(self)


def inode_at(path):
    return os.lstat(path).st_ino if os.path.lexists(path) else None


class Changer:
    def __init__(self, seed, rules):
        self.chance = random.Random(seed)
        self.rules = rules
        self.labels = {}  # By inode number.
        self.written_links = {}  # The inode of each hard link that was written through since the last look.
        for folder in OUTSIDE:
            folder.mkdir(parents=True)

    def directory(self, least=0):
        path = SRC.joinpath(*self.chance.choices(DIRECTORIES, k=self.chance.randint(least, 3)))
        return path if os.path.realpath(path).startswith(str(SRC.absolute())) else SRC / "a"

    def new_file(self, name=None):
        path = self.directory() / (name or self.chance.choice(FILES))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def old_file(self):
        found = []
        for folder, below, names in os.walk(SRC):
            below[:] = set(below) - {"bulk"}
            found += [Path(folder, name) for name in names if name not in ("linked", ".gitignore")]
        return self.chance.choice(sorted(found) or [SRC / "v.txt"])

    def outside_file(self):
        return self.chance.choice(OUTSIDE) / self.chance.choice(FILES[:4])

    def size(self):
        return self.chance.choice([0, 9, 10, 100, 5000, 9000, 140_000, 210_000])

    def in_place(self, path):
        if path.is_file() and path.stat().st_nlink > 1:
            self.written_links[path.resolve()] = path.stat().st_ino
        return path

    def wrote_unseen(self):
        """A write through a hard link raises no event if that name is excluded, or has gone before anyone looks."""
        return any(self.rules.could_exclude(path) or inode_at(path) != inode for path,
                   inode in self.written_links.items())

    def write(self, path, mode):
        is_new = not path.exists()
        with open(self.in_place(path), mode) as file:
            inode, start = os.fstat(file.fileno()).st_ino, file.tell()
            if is_new:
                self.labels[inode] = new_label(self.chance)
            end = min(start + self.size(), LARGEST_FILE)
            file.write(marked(self.labels[inode], start, end, self.chance.randrange(8)))
        if self.rules.ages and self.chance.random() < 0.6:
            self.set_age(path)

    def set_age(self, path):
        """Every age is far from the limits, so that none crosses one during a run."""
        os.utime(self.in_place(path), (1, time.time() - self.chance.choice([0, 10, 20, 1000]) * DAY))

    def truncate(self, path):
        facts = path.stat()
        takes_holes = self.labels[facts.st_ino].startswith(b"H") and facts.st_size >= LABEL_SIZE
        os.truncate(self.in_place(path), self.size() if takes_holes else 0)

    def replace(self, path):
        self.write(Path("draft"), "wb")
        os.rename("draft", path)

    def link(self, target, path):
        os.symlink(target, "draft-link")
        try:
            os.rename("draft-link", path)
        finally:
            Path("draft-link").unlink(missing_ok=True)

    def link_to_file(self, target):
        if target.name != "x.log":  # That may become a directory, and the link a loop.
            self.link(target.absolute(), self.new_file())

    def actions(self):
        yield from [lambda: self.write(self.new_file(), "wb")] * 5
        yield lambda: self.write(self.old_file(), "r+b")
        yield lambda: self.write(self.old_file(), "ab")
        yield lambda: self.truncate(self.old_file())
        yield lambda: self.replace(self.old_file())
        yield lambda: os.remove(self.old_file())
        yield lambda: os.rename(self.old_file(), self.new_file())
        yield lambda: os.link(self.old_file(), self.new_file())
        yield lambda: os.symlink("nowhere/at/all", self.new_file())
        yield lambda: os.chmod(self.old_file(), self.chance.choice([0o600, 0o644, 0o755]))
        yield lambda: self.set_age(self.old_file())
        yield lambda: os.rename(self.directory(1), self.directory(1))
        yield lambda: os.rename(self.directory(1), "away")
        yield lambda: os.rename("away", self.directory(1))
        yield self.remove_directory
        yield from self.rules.actions(self)
        if self.rules.follow:
            yield from [lambda: self.link_to_file(self.old_file())] * 2
            yield lambda: self.link_to_file(self.outside_file())
            yield lambda: self.link(self.chance.choice(OUTSIDE).absolute(), self.new_file("linked"))
            yield lambda: self.write(self.outside_file(), self.chance.choice(["wb", "ab"]))
            yield lambda: self.replace(self.outside_file())
            yield lambda: os.remove(self.outside_file())

    def remove_directory(self):
        path = self.directory(1)
        if not path.is_symlink():
            shutil.rmtree(path)

    def change(self):
        try:
            self.chance.choice(list(self.actions()))()
        except OSError as error:
            if error.errno not in MISFITS:
                raise


def attributes(root, names, rules):
    facts = [os.stat(root / name) for name in names]
    # A followed link is a copy, so it has an inode of its own.
    return [(one.st_mode, one.st_size, one.st_mtime_ns, one.st_ctime_ns, rules.follow or (one.st_ino, one.st_nlink))
            for one in facts]


def read_by_name(name):
    """Where a directory has replaced a file, the kernel says ENOTDIR unasked until it has been told."""
    deadline = time.monotonic() + 1
    while True:
        try:
            return (VIEW / name).read_bytes()
        except NotADirectoryError:
            if "x.log/" not in name or time.monotonic() > deadline:
                raise
            time.sleep(0.001)


def directories(root=VIEW):
    below = [entry for entry in os.scandir(root) if entry.is_dir(follow_symlinks=False)]
    return {os.path.relpath(root, VIEW)}.union(*(directories(entry.path) for entry in below))


def check_plan(rules):
    planned = contents(export(*rules.options()))
    shutil.rmtree("plan")
    shown = [name for name in walk(VIEW / ".splits") if not name.startswith(("lines/", "tar/"))]
    assert {name: (VIEW / ".splits" / name).read_bytes() for name in shown} == planned


def check(rules, chance):
    wanted = rules.naive_filter()
    assert all(map(could_have_been_held, wanted.values()))
    # Opening by name comes first: a listing would refresh what the kernel remembers.
    for name in chance.sample(sorted(wanted), min(5, len(wanted))):
        assert read_by_name(name) == wanted[name], name
    assert contents() == wanted
    assert directories() == {str(parent) for name in wanted for parent in Path(name).parents} | {"."}

    if chance.random() < 0.2:
        check_plan(rules)
    if chance.random() < 0.1:
        run("sync", "view")
        assert attributes(VIEW, wanted, rules) == attributes(SRC, wanted, rules)


def test_the_readers_notice_a_byte_that_a_file_never_held():
    text = marked(b"F0000001", 0, 9000, version=1)
    assert could_have_been_held(text[:5000] + marked(b"F0000001", 5000, 12_000, version=2))
    assert not could_have_been_held(text[:-1] + b"\0")
    assert not could_have_been_held(text[:4096] + text[8192:])
    assert not could_have_been_held(text[:4096] + marked(b"F0000002", 4096, 9000, version=1))


@pytest.mark.parametrize("seed, traits", [
    (1, "alone"),
    (2, "readers"),
    (3, "readers follow ages"),
    (6, "readers links"),
    pytest.param(7, "links", marks=pytest.mark.slow),
    pytest.param(4, "follow", marks=pytest.mark.slow),
    pytest.param(5, "readers ages large", marks=pytest.mark.slow),
])
def test_the_view_equals_a_naive_filter(mount, seed, traits):
    rules = TreeRules(traits) if "links" in traits else Rules(traits)
    changer = Changer(seed, rules)
    if "large" in traits:
        write({f"bulk/{i % 50}/{i}.txt": 0 for i in range(5500)})
        write({f"bulk/{i}/{i}.log": marked(b"F%07d" % i, 0, 100, version=0) for i in range(10)})
    for _ in range(300):
        changer.change()
    wait_for_timestamp_granularity()
    mount(*rules.options())
    write({"../steps": 8})
    steps = Steps()
    reader_count = 2 if "readers" in traits else 0
    reading = [sys.executable, "-B", marked_files.__file__, *traits.split()]
    readers = [subprocess.Popen(reading) for _ in range(reader_count)]
    try:
        for operation in range(1, OPERATIONS + 1):
            steps.advance()
            changer.change()
            if changer.wrote_unseen():
                run("sync", "view")
                changer.written_links.clear()
            steps.advance()
            if operation % 400 == 0:
                wait_for_timestamp_granularity()
            if operation % 400 == 0 or changer.chance.random() < 0.15:
                rules.check(changer.chance)
                changer.written_links.clear()
    finally:
        write({"../done": 0})
        endings = [reader.wait() for reader in readers]
    assert endings == [0] * reader_count
