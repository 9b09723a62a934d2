"""Starting, stopping, and what may become of the source and the mountpoint."""

import os
import signal
import socket
import subprocess

import pytest
from harness import (AS_GUEST, GUEST, SRC, VIEW, contents, fails_with, get_status, has_ended, in_background,
                     mounts_below, repeating, run, run_expecting_error, sh, wait_for_timestamp_granularity, wait_until,
                     walk, write)


@pytest.mark.parametrize("ending", ["kill -INT {}", "kill -TERM {}", "umount view", "fusermount3 -u view"])
def test_the_daemon_answers_at_once_and_ends_cleanly(ending):
    write({"a": "text"})
    done = run("src", "view")
    assert (VIEW / "a").read_text() == "text"
    assert (done.stdout, done.stderr) == (b"", "1 of 1 file (4 B) in 1 split; manifests in view/.splits\n")
    pid = get_status()["pid"]
    assert os.getsid(pid) == pid and os.readlink(f"/proc/{pid}/cwd") == "/"
    sh(ending.format(pid))
    wait_until(lambda: has_ended(pid))
    assert mounts_below(".") == []


def test_a_signal_unmounts_a_view_that_is_in_use(mount):
    write({"a": "text"})
    daemon = mount()
    with open(VIEW / "a"):
        daemon.stop()
        assert mounts_below(".") == []


def test_an_unmount_amid_changes_prints_nothing(mount):
    write({f"{i}": "" for i in range(5000)})
    for _ in range(5):
        daemon = mount()
        sh("ls -l view > /dev/null")
        greeting = daemon.log()
        with repeating("[os.utime(entry) for entry in os.scandir('src')]"):
            before = os.stat(VIEW / "0").st_mtime_ns
            wait_until(lambda: os.stat(VIEW / "0").st_mtime_ns != before)
            sh("umount view")
            assert daemon.process.wait(60) == 0
        assert [line for line in daemon.log().removeprefix(greeting).splitlines() if "overflowed" not in line] == []


def test_the_daemon_logs_to_syslog():
    write({"a\x1b": "\0"})
    sh("mkdir dev; mknod -m 666 dev/null c 1 3; mknod dev/fuse c 10 229")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind("dev/log")
        syslog.settimeout(30)
        sh("""unshare -m sh -c 'mount --bind dev /dev; sievefs src view
                                ! cat view/.splits/lines/*; umount view'""")
        assert b"sievefs[" in syslog.recv(4096)
        assert rb"'./a\033' is binary" in syslog.recv(4096)


def test_an_ordinary_user_mounts_and_recovers():
    write({"a": "text", "big": 1 << 20, "shut/b": "b"})
    sh("chown 65534 view; chmod 700 src/shut")
    for _ in range(2):
        assert "cannot read './shut'" in run("src", "view", prefix=AS_GUEST).stderr
        assert sh(f"{GUEST} cat view/a; {GUEST} cmp view/big src/big") == "text"
        assert "Permission denied" in sh(f"{GUEST} ls view/shut", status=2)
        report = sh(f"{GUEST} sievefs status view", status=1)
        assert "./shut" in report and "passthrough  off" in report
        pid = int(report.split("in process ")[1].split()[0])
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: has_ended(pid))
    sh(f"{GUEST} fusermount3 -u view")


def test_an_unreadable_directory_comes_back(mount):
    write({"shut/b": "b"})
    sh("chown 65534 view; chmod 700 src/shut")
    mount(prefix=AS_GUEST)
    assert sh(f"{GUEST} ls view; chmod 755 src/shut; {GUEST} cat view/shut/b") == "shut\nb"


@pytest.mark.parametrize("at", ["view", "src", "src/inside"])
def test_the_same_command_recovers_from_kill_9(at):
    write({"a": "text"})
    os.makedirs(at, exist_ok=True)
    run("src", at)
    pid = get_status(at)["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: has_ended(pid))
    assert "mount it again" in run_expecting_error("status", at, status=1)
    run("src", at)
    assert contents(at) == {"a": b"text"}
    assert len(mounts_below(".")) == 1
    sh(f"umount {at}")


def test_a_daemon_that_dies_while_it_is_asked_is_named_as_dead():
    run("src", "view")
    pid, connection = get_status()["pid"], os.minor(os.stat(VIEW).st_dev)
    sh("mkdir connections; mount -t fusectl -o ro none connections")
    guardian = int(sh(f"cat /proc/{pid}/task/*/children"))
    os.kill(guardian, signal.SIGKILL)  # It would answer in the daemon's place.
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: has_ended(guardian) and set(sh(f"cut -d' ' -f3 /proc/{pid}/task/*/stat").split()) == {"T"})
    with in_background([["sievefs", "status", "view"]], stderr=subprocess.PIPE) as [asker]:
        wait_until(lambda: sh(f"cat connections/{connection}/waiting") != "0\n")
        os.kill(pid, signal.SIGKILL)
        assert b"its daemon has died; mount it again" in asker.communicate(timeout=30)[1]
    sh("umount view connections")


def test_bad_places_are_refused(mount):
    write({"../file": 1})
    assert "'nowhere': No such file or directory; give a directory" in run_expecting_error("nowhere", "view")
    assert "'file': Not a directory" in run_expecting_error("file", "view")
    assert "'nowhere': No such file or directory; create it" in run_expecting_error("src", "nowhere")
    assert "'file': Not a directory" in run_expecting_error("src", "file")
    assert "write access" in run_expecting_error("src", "view", prefix=AS_GUEST, status=1)
    assert "not the mountpoint of a view" in run_expecting_error("sync", "src", status=1)
    assert mounts_below(".") == []
    mount()
    assert "busy with a fuse.sievefs mount; unmount" in run_expecting_error("src", "view")
    assert len(mounts_below(".")) == 1


@pytest.mark.parametrize("hide", ["mount -t tmpfs none /dev", "mount --bind /dev/null /dev/fuse"])
def test_a_missing_fuse_device_is_named(hide):
    message = run_expecting_error("src", "view", status=1, prefix=("unshare", "-m", "sh", "-c", f'{hide}; "$@"', "-"))
    assert "/dev/fuse" in message and "modprobe fuse" in message


def test_mounting_over_the_source(mount):
    write({"a.log": "a", "b.txt": "b"})
    beneath = os.open(SRC, os.O_RDONLY)
    mount("--glob", "*.log", at="src")
    os.mknod("new.log", dir_fd=beneath)
    os.close(beneath)
    run("sync", "src")
    assert contents(SRC) == {"a.log": b"a", "new.log": b""}


def test_mounting_inside_the_source(mount):
    write({"a": "a", "d/view/covered": "c"})
    mount(at="src/d/view")
    write({"d/b": "b"})
    run("sync", "src/d/view")
    assert contents("src/d/view") == {"a": b"a", "d/b": b"b"}


@pytest.mark.parametrize("removal", ["rm -r src", "mv src elsewhere"])
def test_a_deleted_source_gives_errors_until_it_is_back(mount, removal):
    write({"d/a": "a", "../backup/d/a": "a"})
    os.chown(SRC, 4242, 4242)  # For anyone else, the kernel asks for the root's ACL on every path.
    wait_for_timestamp_granularity()
    mount()
    assert walk() == ["d/a"]
    sh(removal)
    for path in (VIEW, VIEW / "d", VIEW / ".splits"):
        with fails_with("ESTALE"):
            os.listdir(path)
    sh("rsync -a --delete view/ backup/", status=23)
    assert walk("backup") == ["d/a"]
    assert get_status(expected=1)["problems"] == ["the source has been deleted or unmounted"]
    write({"b": "b"})
    assert contents() == {"b": b"b"}


@pytest.mark.parametrize("at, shown", [("src", "late"), ("src/d/disk", "d/disk/late")])
def test_a_disk_mounted_later_appears(mount, at, shown):
    os.makedirs(at, exist_ok=True)
    mount()
    assert walk() == []
    sh(f"mount -t tmpfs none {at}; touch {at}/late")
    wait_until(lambda: os.path.exists(VIEW / shown))
    assert walk() == [shown]


def test_an_unmounted_source_is_not_an_empty_one(mount):
    sh("mount -t tmpfs none src; touch src/a")
    mount()
    sh("umount -l src")
    wait_until(lambda: not os.path.exists(VIEW / "a"))
    with fails_with("ESTALE"):
        os.listdir(VIEW)


def test_df_and_findmnt_show_the_source(mount):
    os.mkdir("a, b")
    mount(source="a, b")
    assert sh("findmnt -no FSTYPE view; findmnt -no SOURCE view") == f"fuse.sievefs\n{os.getcwd()}/a, b\n"
    assert f"{os.getcwd()}/a, b" in sh("df view")
