"""Work stays in proportion to what was asked. It is counted, not timed."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SRC, VIEW, ls, sh, wait_until, write

BACKING = Path("backing")


@contextmanager
def counting_looks(daemon):
    """Gives a list that ends up with the number of times that the daemon asked about a source file."""
    counted = []
    with subprocess.Popen(["strace", "-f", "-c", "-U", "calls", "-o", "calls", "-e", "trace=%%stat,getdents64",
                           "-p", str(daemon.process.pid)], stderr=subprocess.PIPE, text=True) as tracer:
        assert "attached" in tracer.stderr.readline()
        try:
            yield counted
        finally:
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()
    counted.append(int((Path("calls").read_text().split() or [0, "total"])[-2]))


@pytest.mark.slow
@pytest.mark.parametrize("files", [480, 4800])
def test_a_rejected_file_that_comes_and_goes_costs_no_rescan(mount, files):
    sh("mount -t tmpfs none src")
    write({f"{i % 40}/{i}.log": 1 for i in range(files)})
    daemon = mount("--glob", "*.log")
    with counting_looks(daemon) as looks:
        for i in range(40):
            write({"scratch.tmp": "x"})
            os.remove(SRC / "scratch.tmp")
            assert len(os.listdir(VIEW / str(i))) == files // 40
    assert looks[0] < 2 * files + 1000


@pytest.mark.slow
def test_touching_many_hard_links_costs_about_as_much_as_touching_many_files(mount):
    count = 8000
    sh("mount -t tmpfs none src")
    write({f"files/{i}": 1 for i in range(count)} | {"links/0": 1, "unrelated": "text"})
    for i in range(1, count):
        os.link(SRC / "links/0", SRC / f"links/{i}")
    daemon = mount()

    def cost_of_touching(folder):
        before = daemon.processor_seconds()
        sh(f"touch -d @1000 src/{folder}/*")
        assert (VIEW / "unrelated").read_text() == "text"
        wait_until(lambda: os.stat(VIEW / f"{folder}/{count - 1}").st_mtime == 1000)
        return daemon.processor_seconds() - before

    usual = cost_of_touching("files")
    assert cost_of_touching("links") < 10 * usual + 0.5
    wait_until(lambda: sh("stat -c %Y view/links/* | sort -u") == "1000\n")


@pytest.mark.slow
def test_listing_the_splits_costs_one_scan_at_most_when_watches_have_run_out(mount):
    directories = 300
    sh("mount -t tmpfs none src")
    write({f"{i}/a": "a" for i in range(directories)})
    # The limit belongs to a user namespace of our own.
    limited = ("unshare", "-Urm", "sh", "-c", 'echo 8 > /proc/sys/user/max_inotify_watches; exec "$@"', "-")
    daemon = mount("--split-files", "10", "--rescan", "1h", prefix=limited)
    inside = f"nsenter -U -m -w -t {daemon.process.pid}"
    with counting_looks(daemon) as one_scan:
        sh(f"{inside} sievefs sync view")
    with counting_looks(daemon) as looks:
        assert sh(f"{inside} ls -l view/.splits").count(".tsv") == directories // 10
    assert looks[0] < 1.5 * one_scan[0]


def test_one_scan_thread_means_one_even_in_a_large_directory(mirror):
    write({f"d/{i}": 0 for i in range(6000)}, BACKING)
    disk = mirror()
    disk.count("stat", "/d/*")
    assert len(ls("--scan-threads", "1", "--max-size", "1")) == 6000
    assert disk.report().threads == 1
