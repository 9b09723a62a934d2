"""The view of a source that stands still, seen by real tools."""

import ctypes
import mmap
import os
import random
import shutil
import stat
import subprocess

import pytest
from harness import (SRC, VIEW, contents, fails_with, get_status, ls, pieces, run, sh, wait_for_timestamp_granularity,
                     walk, write)
from sources import READ_ONLY, on_every_filesystem

both_modes = pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])

ODD_NAMES = [b"a space", b"a\ttab", b"a\nnewline", b"-dash", "café".encode(), b"bad\xff\xfe",
             b"back\\slash", b"esc\x1b[2J", b"cr\r", b"d\n/e", b"x" * 251]


@both_modes
def test_real_tools_agree_with_find_on_a_real_tree(mount, mode):
    mount("--glob", "*.h", "--min-size", "2K", "--skip-links", *mode, source="/usr/include")
    sh("""(cd /usr/include; find . -type f -name '*.h' -size +2047c -print0) | sort -z > list
          rsync -aH -0 --files-from=list /usr/include/ wanted/""")
    for command in (r"find . -type f -printf '%p %s %m %U %G %T@\n'", "find . -type d",
                    "grep -r '^#include <std'", "find . -type f -exec sha256sum {} +"):
        assert sh(f"cd view; {command} | sort") == sh(f"cd wanted; {command} | sort")
    sh("""diff -r view wanted
          mkdir untarred; tar -C view -c . | tar -C untarred -x; diff -r untarred wanted
          rsync -a view/ copied/; diff -r copied wanted
          cat view/.splits/list0/* | cmp - <(LC_ALL=C sort -z list)""")
    assert len(walk()) > 500


@both_modes
@on_every_filesystem
def test_what_is_rejected_does_not_exist(mount, mode):
    write({"kept.log": 1, "rejected.txt": 1, "empty/rejected.txt": 1})
    mount("--glob", "*.log", *mode)
    for name in ("rejected.txt", "empty", "empty/rejected.txt", "empty/../kept.log"):
        with fails_with("ENOENT"):
            os.stat(VIEW / name)
        with fails_with("ENOENT"):
            os.open(VIEW / name, os.O_RDONLY)
    directory = os.open(VIEW, os.O_RDONLY)
    raw = ctypes.create_string_buffer(4096)
    assert ctypes.CDLL(None).getdents64(directory, raw, len(raw)) > 0
    os.close(directory)
    assert b"kept.log\0" in raw.raw and b"..\0" in raw.raw
    assert not any(name in raw.raw for name in (b"rejected", b"empty", b".splits"))


@on_every_filesystem
def test_odd_names_survive_the_view_the_manifests_and_list0(source, mount):
    files = {os.fsdecode(name + b".log"): name for name in ODD_NAMES
             if len(name) < 251 or source.has("names of 255 bytes")}
    write(files)
    names = sorted(files, key=os.fsencode)
    mount("--regex", r"/.*\.log")
    assert contents() == files
    assert ls("--glob", "*.log") == names
    assert [row[0] for row in pieces(VIEW / ".splits")[0]] == names
    assert sh("cd view; xargs -0 cat < .splits/list0/*") == os.fsdecode(b"".join(map(files.get, names)))
    listed = run("ls", "src").stdout
    assert listed == os.fsencode(sh("cut -f1 view/.splits/*.tsv"))
    assert b"./esc\\033[2J.log\n" in listed and b"./back\\\\slash.log\n" in listed


@both_modes
@on_every_filesystem
def test_bytes_are_right_at_every_size_and_offset(source, mount, mode):
    chance = random.Random(1)
    files = {str(size): chance.randbytes(size)
             for size in (0, 1, 4095, 4096, 4097, 131071, 131072, 131073, 5_000_001)}
    write(files)
    source.wait_for_timestamp_granularity()
    mount(*mode)
    for _ in range(2):
        assert contents() == files
    with open(VIEW / "5000001", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        assert mapped[:] == files["5000001"]
        for offset in chance.sample(range(5_100_000), 50):
            assert os.pread(file.fileno(), 9000, offset) == files["5000001"][offset:offset + 9000]


def direct_open_error(path):
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_DIRECT))
    except OSError as error:
        return error.errno
    return None


@both_modes
@on_every_filesystem
def test_direct_io_works_or_is_refused_as_in_the_source(source, mount, mode):
    write({"large": random.Random(1).randbytes(5_000_001)})
    source.wait_for_timestamp_granularity()
    mount(*mode)
    sh("dd if=view/large iflag=direct bs=64K status=none | cmp - src/large")
    mount_passes_through = get_status()["passthrough"]
    with open(VIEW / "large", "rb"):
        allowed = {None, direct_open_error(SRC / "large")} if mount_passes_through else {None}
        assert direct_open_error(VIEW / "large") in allowed


@both_modes
@on_every_filesystem
def test_attributes_are_the_sources(source, mount, mode):
    write({"d/file": "bytes", "d/e/x": 1, "d/f/x.tmp": 1, "old": 1})
    sh("""cd src; chown 12:34 d/file; chmod 2751 d/file; chmod 1775 d
          touch -d '1931-02-03 04:05:06.789' old""")
    if source.has("xattrs"):
        sh("cd src; setfattr -n user.colour -v blue d/file d; setfacl -m u:77:r d/file; setfacl -dm g:5:rx d")
    mount("--exclude", "*.tmp", *mode)
    show = "stat -c '%n %i %s %b %f %u %g %y %z' d d/file old; getfattr -d -m- d d/file; getfacl d d/file"
    assert sh(f"cd view; {show}") == sh(f"cd src; {show}")
    assert ("user.colour" in sh("getfattr -d view/d/file")) == source.has("xattrs")
    assert os.stat(VIEW / "d").st_nlink == 3
    assert os.statvfs(VIEW).f_blocks == os.statvfs(SRC).f_blocks


@on_every_filesystem
def test_holes_are_the_sources(source, mount):
    source.needs("holes")
    write({"sparse": 1 << 40})
    sh("echo data | dd of=src/sparse bs=1M seek=5000 conv=notrunc status=none")
    mount()
    with open(VIEW / "sparse", "rb") as file:
        assert os.lseek(file.fileno(), 0, os.SEEK_DATA) == 5000 << 20


@on_every_filesystem
def test_programs_run(mount):
    shutil.copy("/bin/echo", SRC)
    mount()
    assert subprocess.check_output([VIEW / "echo", "hello"]) == b"hello\n"


@on_every_filesystem
def test_writes_are_refused_and_the_source_is_left_alone(source, mount):
    write({"d/file": "bytes"})
    sh("touch -d 2020-01-01 src/d/file src/d")
    show = "stat -c '%x %y %z' src/d src/d/file"
    source.finish()
    before = sh(show)
    mount("-o", "rw,suid,dev")
    assert contents() == {"d/file": b"bytes"}
    for change in (lambda: open(VIEW / "d/file", "a"), lambda: open(VIEW / "new", "w"),
                   lambda: os.remove(VIEW / "d/file"), lambda: os.mkdir(VIEW / "e"),
                   lambda: os.chmod(VIEW / "d", 0), lambda: os.rename(VIEW / "d", VIEW / "e"),
                   lambda: os.setxattr(VIEW / "d", "user.a", b"")):
        with fails_with("EROFS"):
            change()
    assert sh(show) == before
    assert {"ro", "nosuid", "nodev", "default_permissions"} <= set(sh("findmnt -no OPTIONS view").strip().split(","))
    sh("mount -i -o remount,rw view")
    if source.kind not in READ_ONLY:  # The kernel opens the files of an immutable view without asking.
        with fails_with("EROFS"):
            open(VIEW / "d/file", "a")


@on_every_filesystem
def test_tools_see_hard_links(source, mount):
    source.needs("one inode number for hard links")
    write({"a": b"x" * 100_000})
    sh("mkdir src/d; ln src/a src/d/b")
    mount()
    assert os.stat(VIEW / "a").st_ino == os.stat(VIEW / "d/b").st_ino == os.stat(SRC / "a").st_ino
    assert sh("du -s view | cut -f1") == sh("du -s src | cut -f1")
    assert " link to " in sh("tar -C view -c . | tar -tv")
    sh("rsync -aH view/ copy/")
    assert os.path.samefile("copy/a", "copy/d/b")


def test_two_filesystems_never_share_an_inode_number(mount):
    sh("cd src; for disk in a b; do mkdir $disk; mount -t tmpfs none $disk; touch $disk/{1..50}; done")
    assert os.stat(SRC / "a/1").st_ino == os.stat(SRC / "b/1").st_ino
    mount()
    numbers = sh(r"find view -printf '%i\n'").split()
    assert len(set(numbers)) == len(numbers) == 103


@on_every_filesystem
def test_empty_directories_show_on_request(mount):
    write({"a/b/rejected": 1, "excluded/x": 1})
    mount("--glob", "*.log", "--keep-empty-dirs", "--exclude", "excluded")
    assert sh("find view") == "view\nview/a\nview/a/b\n"


@on_every_filesystem
def test_followed_links_are_copies_of_their_targets(mount):
    write({"d/file": "inside", "../outside/far": "outside"})
    sh("""cd src; ln -s d/file link; ln -s ../outside out; ln -s .. d/up; ln -s nowhere dangling
          ln -s self self; ln -s ../view into-view""")
    mount("-L", "--skip-links")
    assert contents() == {"d/file": b"inside", "link": b"inside", "out/far": b"outside"}
    assert stat.S_ISREG(os.lstat(VIEW / "link").st_mode)
    assert not os.path.samefile(VIEW / "link", VIEW / "d/file")
    assert sh("sievefs cat view/.splits view/.splits/*.tsv") == "inside\ninside\noutside\n"


@on_every_filesystem
def test_paths_deeper_than_path_max_work(source, mount):
    source.needs("long paths")
    descend = "for i in {1..40}; do mkdir -p $1; cd -P $1; done".replace("$1", "d" * 200)
    sh(f"cd src; {descend}; echo deep > file")
    mount()
    assert sh("find view -type f -execdir cat {} +".replace("find", "PATH=/bin find")) == "deep\n"
    assert len(ls()[0]) > 8000
    assert sh("cat view/.splits/lines/*") == "deep\n"
    sh(f"cd src; {descend}; echo more > other")
    assert get_status()["files"] == 2


@both_modes
@pytest.mark.slow
def test_many_files_are_read_with_few_descriptors(mount, mode):
    write({f"{i % 50}/{i}": "x" for i in range(50_000)})
    wait_for_timestamp_granularity()
    mount(*mode, prefix=("prlimit", "--nofile=256"))
    assert sh("ulimit -n 256; find view -type f -print0 | xargs -0 -P 4 cat | wc -c") == "50000\n"
    assert sh("cat view/.splits/lines/* | wc -l") == "50000\n"
