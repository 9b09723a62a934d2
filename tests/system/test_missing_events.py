"""Sources whose changes raise no events, or too many."""

import os
import subprocess
from pathlib import Path

from harness import SRC, VIEW, contents, get_status, run, sh, wait_for_timestamp_granularity, wait_until, walk, write


def test_a_fuse_source_is_rescanned_and_exact_at_open(mount):
    write({"d/a": "old"}, Path("backing"))
    with subprocess.Popen("exec bindfs -f -o attr_timeout=0,entry_timeout=0 backing src", shell=True) as peer:
        wait_until(lambda: os.path.ismount(SRC))
        wait_for_timestamp_granularity()
        daemon = mount()
        assert contents() == {"d/a": b"old"}
        assert get_status()["watches"] | {"remote": 2, "rescan_seconds": 10} == get_status()["watches"]
        write({"d/a": "newer", "d/by-name": "n", "e/found": "f"}, Path("backing"))
        assert (VIEW / "d/a").read_text() == "newer"
        assert (VIEW / "d/by-name").read_text() == "n"
        wait_until(lambda: "e/found" in walk())
        daemon.stop()
        peer.terminate()


def test_a_source_without_d_type(mount):
    write({"d/a.log": "a", "d/b": "b"}, Path("seed"))
    sh("""ln -s d seed/link; mke2fs -q -t ext2 -O ^filetype -d seed image 2M; mount -o loop image src""")
    mount("--glob", "*.log")
    write({"e/c.log": "c"})
    assert contents() == {"d/a.log": b"a", "e/c.log": b"c"}


def test_exhausted_watches(mount):
    write({f"{i}/a": "a" for i in range(30)})
    # The limit belongs to a user namespace of our own.
    limited = ("unshare", "-Urm", "sh", "-c", 'echo 8 > /proc/sys/user/max_inotify_watches; exec "$@"', "-")
    inside = f"nsenter -U -m -w -t {mount('--rescan', '0.3s', prefix=limited).process.pid}"
    assert "max_user_watches" in sh(f"{inside} sievefs status view", status=1)
    sh(f"{inside} find view")
    write({f"{i}/b": "b" for i in range(30)})
    assert sh(f"{inside} cat view/.splits/plan.json").count('"files": 60') == 2
    sh(f"mkdir src/{{0..29}}/new; {inside} find view")
    write({f"{i}/new/c": "c" for i in range(30)})
    assert sh(f"{inside} find view -type f | wc -l") == "90\n"
    write({f"{i}/a": "grown" for i in range(30)})
    wait_until(lambda: sh(f"{inside} stat -c %s view/{{0..29}}/a | sort -u") == "5\n")


def test_queue_overflow(mount):
    count = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 100
    sh("mount -t tmpfs none src")
    write({"d/old": "old"})
    daemon = mount()
    assert walk() == ["d/old"]
    with daemon.frozen():
        for i in range(count):
            os.mknod(SRC / f"d/{i}")
        os.remove(SRC / "d/old")
    assert walk() == walk(SRC)
    assert get_status()["watches"]["overflows"] == 1
    run("sync", "view")
