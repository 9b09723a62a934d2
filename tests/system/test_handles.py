"""File handles, as an NFS server keeps them: each opens its own file or gives ESTALE."""

import ctypes
import errno
import os
import struct

import pytest
from harness import SRC, VIEW, fails_with, run, sh, write
from sources import evict

AT_FDCWD = -100
LARGEST_HANDLE = 128
libc = ctypes.CDLL(None, use_errno=True)
both_modes = pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])


def checked(returned):
    if returned < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return returned


def handle_of(path):
    handle = ctypes.create_string_buffer(struct.pack("I", LARGEST_HANDLE), 8 + LARGEST_HANDLE)
    checked(libc.name_to_handle_at(AT_FDCWD, os.fsencode(path), handle, ctypes.byref(ctypes.c_int()), 0))
    return handle


def open_handle(handle):
    root = os.open(VIEW, os.O_RDONLY)
    try:
        return checked(libc.open_by_handle_at(root, handle, os.O_RDONLY))
    finally:
        os.close(root)


def read_handle(handle):
    with open(open_handle(handle)) as file:
        return file.read()


def text_or_stale(handle):
    try:
        return read_handle(handle)
    except OSError as error:
        assert error.errno == errno.ESTALE
        return None


@both_modes
def test_a_handle_works_after_the_kernel_has_forgotten_its_file(mount, mode):
    write({"a": "a", "d/e/b": "b"})
    mount(*mode)
    [manifest] = (VIEW / ".splits").glob("*.tsv")
    texts = {path: path.read_text() for path in (VIEW / "a", VIEW / "d/e/b", manifest)}
    handles = {path: handle_of(path) for path in texts}
    directory = handle_of(VIEW / "d/e")
    for _ in range(2):
        evict(VIEW)
        assert {path: read_handle(handle) for path, handle in handles.items()} == texts
        evict(VIEW)
        opened = open_handle(directory)
        assert os.listdir(opened) == ["b"] and os.readlink(f"/proc/self/fd/{opened}").endswith("/view/d/e")
        os.close(opened)
        run("sync", "view")


def test_a_handle_follows_a_write_in_place(mount):
    write({"a": "old"})
    mount()
    handle = handle_of(VIEW / "a")
    for text in ("newer", "newest"):
        write({"a": text})
        assert read_handle(handle) == text
        evict(VIEW)


@pytest.mark.parametrize("loss", ["rm src/a.log", "echo new > src/b; mv src/b src/a.log", "mv src/a.log src/a.txt",
                                  ": > src/a.log"])
def test_a_handle_of_a_file_that_is_gone_or_rejected_is_stale(mount, loss):
    write({"a.log": "old"})
    mount("--glob", "*.log", "--min-size", "1")
    handle = handle_of(VIEW / "a.log")
    sh(f"{loss}; echo other > src/other.log; sievefs sync view")
    evict(VIEW)
    with fails_with("ESTALE"):
        read_handle(handle)


@both_modes
def test_a_handle_from_an_earlier_mount_never_opens_another_file(mount, mode):
    names = [f"b{i}" for i in range(20)]
    write({name: name for name in names})
    daemon = mount(*mode)
    handles = {name: handle_of(VIEW / name) for name in names}
    daemon.stop()
    write({f"a{i}": "another" for i in range(20)})
    os.remove(SRC / "b0")
    mount(*mode)
    for _ in range(2):
        assert all(text_or_stale(handle) in (name, None) for name, handle in handles.items())
        sh("cat view/*")
