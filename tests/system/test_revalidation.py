"""Changes that raise no inotify event, in live and immutable views."""

import ctypes
import mmap
import os
import platform
import struct
import time

import pytest
from harness import SRC, VIEW, contents, fails_with, run, sh, wait_for_timestamp_granularity, walk, write
from records import SPLITS
from test_work import counting_looks

# io_setup, io_submit and io_destroy.
AIO_SYSCALLS = {"x86_64": (206, 209, 207), "aarch64": (0, 2, 1)}


def write_with_aio(descriptor, data):
    setup, submit, destroy = AIO_SYSCALLS[platform.machine()]
    syscall = ctypes.CDLL(None).syscall
    context, buffer = ctypes.c_ulong(), ctypes.create_string_buffer(data)
    pwrite_command = 1
    request = ctypes.create_string_buffer(
        struct.pack("=QIIHhIQQq16x", 0, 0, 0, pwrite_command, 0, descriptor, ctypes.addressof(buffer), len(data), 0))
    assert syscall(setup, 1, ctypes.byref(context)) == 0
    assert syscall(submit, context, ctypes.c_long(1), ctypes.byref(ctypes.c_void_p(ctypes.addressof(request)))) == 1
    assert syscall(destroy, context) == 0  # It waits for the write.


def test_rsync_copies_writes_that_raise_no_event(mount):
    write({name: "old" for name in ("mapped", "d/aio", "d/e/linked", "d/unchanged")})
    os.link(SRC / "d/e/linked", "outside")
    with (open(SRC / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping,
          open(SRC / "d/aio", "r+b") as aio_file,
          open(os.open(SRC / "d", os.O_TMPFILE | os.O_WRONLY, 0o644), "wb", buffering=0) as temporary):
        temporary.write(b"old")
        sh(f"ln -L /proc/{os.getpid()}/fd/{temporary.fileno()} src/d/temporary")
        wait_for_timestamp_granularity()
        mount()
        sh("rsync -a view/ backup/")
        mapping[:] = b"new"
        write_with_aio(aio_file.fileno(), b"new")
        temporary.write(b" and new")
        sh("echo new > outside")
        time.sleep(1.1)
        sh("rsync -a view/ backup/")
        assert contents("backup") == {"mapped": b"new", "d/aio": b"new", "d/e/linked": b"new\n",
                                      "d/temporary": b"old and new", "d/unchanged": b"old"}


def test_a_listing_applies_size_limits_to_writes_that_raise_no_event(mount):
    write({"grows": "x", "hidden/d/deep": "x", "shrinks": "large", "../outside/target": "large"})
    sh("ln src/grows src/hidden/d/deep src/shrinks outside/target .; ln -s ../outside/target src/followed")
    wait_for_timestamp_granularity()
    mount("--min-size", "5", "--follow")
    assert walk() == ["followed", "shrinks"] and (VIEW / "followed").stat().st_size == 5
    sh("echo larger | tee grows deep target; echo > shrinks")
    time.sleep(1.1)
    assert walk() == ["followed", "grows", "hidden/d/deep"] and (VIEW / "followed").stat().st_size == 7


def test_only_opening_a_directory_revalidates_its_files(mount):
    file_count = 300
    write({f"d/{index}": "x" for index in range(file_count)})
    daemon = mount()
    time.sleep(1.1)
    with counting_looks(daemon) as calls_for_open:
        assert (VIEW / "d/0").read_text() == "x"
    with counting_looks(daemon) as calls_for_listings:
        for _ in range(20):
            os.close(os.open(VIEW / "d", os.O_RDONLY))
    assert calls_for_open[0] < file_count / 10 and file_count <= calls_for_listings[0] < 5 * file_count


@pytest.mark.parametrize("empty_file_count", [2, 1200])
@pytest.mark.parametrize("lists_first", [False, True])
def test_an_empty_file_that_changes_under_an_immutable_view_is_stale(mount, empty_file_count, lists_first):
    write({str(index): "" for index in range(empty_file_count)} | {"full": "text"})
    mount("--immutable")
    assert (VIEW / "full").read_text() == "text"
    if lists_first:
        sh("ls -l view")
    write({"0": "elephant"})
    with fails_with("ESTALE"):
        (VIEW / "0").read_text()
    assert "Stale file handle" in sh("LC_ALL=C cat view/0", status=1)
    assert (VIEW / "1").read_text() == ""
    run("sync", "view")
    assert (VIEW / "0").read_text() == "elephant"


def test_each_reader_of_an_immutable_splits_directory_keeps_its_own_listing(mount):
    write({f"{index:04}": "x" for index in range(3000)})
    mount("--immutable", "--split-files", "1")
    with os.scandir(SPLITS / "list0") as first_reader:
        names = [next(first_reader).name]
        expected = os.listdir(SPLITS / "list0")
        sh("rm src/00*; sievefs sync view")
        assert len(os.listdir(SPLITS / "list0")) == 2900
        names += [entry.name for entry in first_reader]
    assert names == expected
