"""Inputs for which CPU time could grow quadratically. Each is compared with a plain input of equal size."""

import os
import subprocess

import pytest
from harness import SRC, VIEW, run, sh, wait_until, write

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def mount_tmpfs():
    sh("mount -t tmpfs none src")


def test_making_hard_links_costs_about_as_much_as_making_files(mount):
    count = 8000
    write({"original": "text\n"})
    sh("mkdir src/files src/links")
    daemon = mount()

    def measure_cpu_seconds(directory, create):
        before = daemon.processor_seconds()
        for index in range(count):
            create(SRC / f"{directory}/{index}")
            if index % 10 == 0:
                os.stat(VIEW / f"{directory}/{index}")
        assert len(os.listdir(VIEW / directory)) == count
        return daemon.processor_seconds() - before

    baseline_seconds = measure_cpu_seconds("files", os.mknod)
    assert measure_cpu_seconds("links", lambda path: os.link(SRC / "original", path)) < 5 * baseline_seconds + 0.5
    wait_until(lambda: {os.stat(VIEW / name).st_nlink for name in ("original", "links/0")} == {count + 1})


def test_a_plan_has_the_current_ctime_of_a_file_with_many_hard_links(mount):
    write({"original": "text\n"})
    for index in range(2000):
        os.link(SRC / "original", SRC / str(index))
    mount()
    for index in range(3):
        os.link(SRC / "original", SRC / f"new{index}")
        assert sh("cat view/.splits/lines/*") == "text\n" * (2002 + index)


def make_directory_chain(root, depth):
    root.mkdir()
    descriptor = os.open(root, os.O_PATH)
    for _ in range(depth):
        os.mkdir("d", dir_fd=descriptor)
        parent, descriptor = descriptor, os.open("d", os.O_PATH, dir_fd=descriptor)
        os.close(parent)
    for name, text in ((".gitignore", b"ignored\n"), ("ignored", b""), ("accepted", b"")):
        with open(os.open(name, os.O_CREAT | os.O_WRONLY, dir_fd=descriptor), "wb") as file:
            file.write(text)
    os.close(descriptor)


@pytest.mark.parametrize("options", [(), ("--gitignore",)], ids=str)
def test_a_chain_of_directories_costs_about_as_much_as_a_flat_tree(mount, options):
    count = 6000
    make_directory_chain(SRC / "chain", count)
    write({f"flat/{index}/file": 0 for index in range(count)})

    def measure_cpu_seconds(source):
        process = subprocess.Popen(["sievefs", "ls", source, *options], stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        process.wait()
        daemon = mount(*options, source=source)
        run("sync", "view")
        seconds = usage.ru_utime + usage.ru_stime + daemon.processor_seconds()
        names = set(sh(r"find view -type f -printf '%f\n'").split())
        daemon.stop()
        return seconds, names

    baseline_seconds, _ = measure_cpu_seconds("src/flat")
    seconds, names = measure_cpu_seconds("src/chain")
    assert names == {".gitignore", "accepted"} | (set() if options else {"ignored"})
    assert seconds < 4 * baseline_seconds + 0.5
