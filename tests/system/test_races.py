"""Readers that run while the source changes."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from harness import SRC, VIEW, repeating, sh, write

READER = """
import os, sys
reads = 0
while not os.path.exists("done"):
    fd = os.open("view/file", os.O_RDONLY)
    size = os.fstat(fd).st_size
    text = b"".join(iter(lambda: os.read(fd, 65536), b""))
    os.close(fd)
    word = text[:8]
    assert len(text) == size == 8 * (1 + int(word) * 7919 % 20000), (word, len(text), size)
    assert text == word * (size // 8)
    assert os.stat("view/file").st_size % 8 == 0
    reads += 1
print(reads)
"""


@contextmanager
def meanwhile(action):
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            action()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


def test_readers_racing_atomic_replacements_get_one_whole_version(mount):
    def publish(version):
        write({"draft": b"%08d" % version * (1 + version * 7919 % 20000)})
        os.rename(SRC / "draft", SRC / "file")

    sh("mount -t tmpfs none src")
    publish(0)
    mount("--glob", "file")
    readers = [subprocess.Popen([sys.executable, "-c", READER], stdout=subprocess.PIPE) for _ in range(3)]
    for version in range(10_000):
        publish(version)
    write({"../done": 0})
    for reader in readers:
        reads = reader.communicate()[0]
        assert reader.returncode == 0 and int(reads) > 10


def test_paging_returns_each_survivor_once(mount):
    sh("mount -t tmpfs none src")
    for i in range(100_000):
        os.mknod(f"src/{i:06}")
    mount()
    for doomed in (1, 2):  # The second time, from the kernel's copy.
        os.listdir(VIEW)
        seen = []
        for count, entry in enumerate(os.scandir(VIEW)):
            seen.append(entry.name)
            if count % 20 == 0 and count < 100_000:
                os.remove(f"src/{(count * 7 + doomed) % 100_000:06}")
                os.mknod(f"src/{count * 13 % 100_000:06}-new{doomed}")
        survivors = {name for name in os.listdir(SRC) if "-" not in name}
        assert sorted(name for name in seen if name in survivors) == sorted(survivors)


def test_a_swapped_in_symlink_never_yields_outside_bytes(mount):
    write({"../secret/file": "secret", "d/file": "public", "file": "public"})
    sh("ln -s ../secret src/d.link; ln -s ../secret/file src/file.link")
    mount("--skip-links")

    def swap():
        for name in ("src/d", "src/file"):
            os.rename(name, f"{name}.real")
            os.rename(f"{name}.link", name)
            os.rename(name, f"{name}.link")
            os.rename(f"{name}.real", name)

    seen = set()
    with meanwhile(swap):
        for _ in range(3000):
            for name in ("d/file", "file"):
                with suppress(OSError):
                    seen.add((VIEW / name).read_text())
    assert seen == {"public"}


def test_a_job_gets_each_file_once_while_files_are_added(mount):
    originals = [f"{i:04}" for i in range(0, 2000, 2)]
    write({name: name + "\n" for name in originals})
    mount("--split-files", "37")
    names = sorted(os.listdir(VIEW / ".splits/lines"))
    read = []
    for i, name in enumerate(names):
        write({f"{2 * i + 1:04}": "new\n"})
        assert name not in os.listdir(VIEW / ".splits/lines")
        read += (VIEW / ".splits/lines" / name).read_text().split()
    assert read == originals


@pytest.mark.parametrize("other_readers", [0, 3])
def test_an_open_shows_every_append_to_a_file_that_never_rests(mount, other_readers):
    write({"log": ""})
    mount()
    with (repeating("os.utime('src/log')"), repeating("open('view/log', 'rb').read()", other_readers),
          open(SRC / "log", "ab", buffering=0) as log):
        for count in range(1, 2000):
            log.write(b"line\n")
            with open(VIEW / "log", "rb", buffering=0) as shown:
                assert shown.read(1 << 16).count(b"line\n") == count
