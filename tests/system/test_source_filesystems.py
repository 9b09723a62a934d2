"""Sources that are remounted, misreport their type, have long names or return unusual errors."""

import errno
import os
import subprocess
from pathlib import Path

import pytest
from harness import (REPOSITORY, SRC, VIEW, contents, fails_with, get_status, ls, run, run_with_timeout, sh, wait_until,
                     walk, write)

for_each_mode = pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])


def make_seccomp_prefix(syscall_name, error_number, min_third_argument=0):
    return ["/usr/bin/python3", REPOSITORY / "tests/support/refuse_syscall.py", syscall_name, str(error_number),
            str(min_third_argument)]


def create_disk(mountpoint):
    sh(f"truncate -s 8M image; mkfs.ext4 -q image; mkdir -p {mountpoint}; mount -o loop image {mountpoint}")


def mount_disk_with_another_device(mountpoint, old_device):
    """Mounts `image` again. The spare mounts occupy loop devices until the new device differs."""
    os.mkdir("probe")  # Unlike `mountpoint`, no view can keep it busy.
    for index in range(50):
        sh("mount -o loop image probe")
        if os.stat("probe").st_dev != old_device:
            sh(f"mount --bind probe {mountpoint}; umount probe")
            return
        sh(f"umount probe; mkdir spare{index}; cp image image{index}; mount -o loop image{index} spare{index}")
    pytest.fail(f"every mount of the image had device {old_device}")


def try_walk():
    """Returns the files of the view, or the errno's name if it cannot be listed."""
    try:
        return walk()
    except OSError as error:
        return errno.errorcode[error.errno]


@pytest.mark.parametrize("has_covered_directory", [False, True])
def test_subdirectory_source_recovers_after_remount_with_another_device(mount, has_covered_directory):
    if has_covered_directory:
        os.makedirs("disk/data")
    create_disk("disk")
    write({"data/d/a": "a"}, Path("disk"))
    old_device = os.stat("disk").st_dev
    mount(source="disk/data")
    assert contents() == {"d/a": b"a"}
    wait_until(lambda: sh("umount disk || true") == "")
    wait_until(lambda: try_walk() == "ESTALE", 10)
    mount_disk_with_another_device("disk", old_device)
    wait_until(lambda: try_walk() == ["d/a"], 10)
    write({"data/d/b": "b"}, Path("disk"))
    assert contents() == {"d/a": b"a", "d/b": b"b"} and get_status()["problems"] == []


@pytest.mark.parametrize("setup", ["mount --bind data src", "mount -t tmpfs none src; mount --bind data src"],
                         ids=["same-device", "stacked"])
def test_unmounted_bind_mount_is_not_an_empty_source(mount, setup):
    write({"a": "a"}, Path("data"))
    sh(setup)
    mount()
    sh("umount -l src")
    wait_until(lambda: try_walk() != ["a"])
    assert try_walk() == "ESTALE"
    sh("mount --bind data src")
    wait_until(lambda: try_walk() == ["a"])


def list_inode_numbers():
    return sorted(sh(r"find view -printf '%P %i\n'").splitlines())


def test_submount_keeps_inode_numbers_with_another_device(mount):
    create_disk("src/disk")
    write({"disk/a": "a", "disk/d/b": "b"})
    old_device = os.stat("src/disk").st_dev
    daemon = mount()
    expected = list_inode_numbers()
    daemon.stop()
    sh("umount src/disk")
    mount_disk_with_another_device("src/disk", old_device)
    mount()
    assert os.stat(VIEW / "disk/d/b").st_ino in [int(line.split()[-1]) for line in expected]
    assert list_inode_numbers() == expected


@pytest.mark.slow
def test_btrfs_subvolumes_keep_distinct_inode_numbers_with_other_devices(mount):
    sh("""truncate -s 300M image; mkfs.btrfs -q image; mount -o loop image src; btrfs -q subvolume create src/a
          touch src/a/file; btrfs -q subvolume snapshot src/a src/b""")
    old_device = os.stat("src/a").st_dev
    daemon = mount()
    expected = list_inode_numbers()
    assert len({line.split()[-1] for line in expected}) == len(expected) == 5
    daemon.stop()
    sh("umount src; for i in {1..8}; do mkdir spare$i; mount -t tmpfs none spare$i; done; mount -o loop image src")
    assert os.stat("src/a").st_dev != old_device
    mount()
    assert list_inode_numbers() == expected


def test_hard_links_in_two_bind_mounts_share_an_inode_number(mount):
    sh("""mkdir disk src/one src/two; mount -t tmpfs none disk; mkdir disk/one disk/two; touch disk/one/a
          ln disk/one/a disk/two/b; mount --bind disk/one src/one; mount --bind disk/two src/two""")
    mount()
    assert os.path.samefile(VIEW / "one/a", VIEW / "two/b")


def test_deleted_open_file_on_submount_keeps_its_inode_number(mount):
    sh("mkdir src/disk; mount -t tmpfs none src/disk; touch src/disk/a")
    mount()
    with open(VIEW / "disk/a") as file:
        expected = os.fstat(file.fileno()).st_ino
        sh("rm src/disk/a; sievefs sync view")
        assert os.fstat(file.fileno()).st_ino == expected


def test_9p_share_with_local_f_type_is_remote(mount):
    """An overlay stands in for the share: its f_type is local, and writes to its upper layer raise no event."""
    write({"a": "a"}, Path("upper"))
    sh("mkdir lower work; mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none src")
    rows = Path("/proc/self/mountinfo").read_text().splitlines(keepends=True)
    Path("mountinfo").write_text("".join(row.replace(" - overlay ", " - 9p ") for row in rows))
    # The daemon finds no view in the substitute mount table, so the test unmounts it.
    daemon = mount(prefix=["sh", "-c", 'mount --bind mountinfo /proc/$$/mountinfo && exec "$@"', "-"])
    try:
        write({"new": "new"}, Path("upper"))
        assert (VIEW / "new").read_text() == "new"
    finally:
        sh(f"umount -l /proc/{daemon.process.pid}/mountinfo; umount view")


@for_each_mode
def test_ntfs_name_of_270_bytes_opens(mount, mode):
    name = "漢" * 90
    sh("truncate -s 8M image; mkntfs -qFQ image; ntfs-3g image src")
    write({f"{name}/{name}": "text\n"})
    mount(*mode)
    assert (VIEW / name / name).read_bytes() == b"text\n"
    assert contents() == {f"{name}/{name}": b"text\n"}
    assert sh("cat view/.splits/lines/*; tar -xOf view/.splits/tar/*") == "text\n" * 2
    with fails_with("ENAMETOOLONG"):
        os.stat(VIEW / ("x" * 256))
    assert get_status()["problems"] == []


@pytest.mark.parametrize("error_number, message", [(524, "Operation not supported"), (521, "Input/output error")])
def test_kernel_internal_errno_from_source_is_an_error(mount, error_number, message):
    """The kernel does not accept these values from a FUSE source, so seccomp injects them."""
    write({"file": 20_000})
    mount(prefix=make_seccomp_prefix("pread64", error_number, 4096))
    assert message in run_with_timeout("! dd if=view/file of=/dev/null iflag=direct bs=8K", 10)


@pytest.mark.parametrize("error_number", [errno.EPERM, errno.ENOSYS])
def test_source_is_read_when_seccomp_refuses_openat2(mount, error_number):
    write({"a": "a", "d/e/b": "b"})
    sh("ln -s d src/directory-link; ln -s a src/file-link")
    prefix = make_seccomp_prefix("openat2", error_number)
    for options in ((), ("--follow",)):
        assert run("ls", "src", *options, prefix=prefix).stdout == run("ls", "src", *options).stdout
    assert "directory-link/e/b" in ls("--follow")

    daemon = mount("--follow", prefix=prefix)
    assert contents() == {"a": b"a", "d/e/b": b"b", "directory-link/e/b": b"b", "file-link": b"a"}
    daemon.stop()

    # The member itself is unchanged, so only the refusal to follow the symlink can fail this split.
    run("plan", "src", "--glob", "b", "--output", "plan")
    assert run("cat", "plan", "0", prefix=prefix).stdout == b"b\n"
    sh("mv src/d moved; ln -s ../moved src/d")
    result = subprocess.run([*prefix, "sievefs", "cat", "plan", "0"], capture_output=True, check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert SRC.joinpath("d/e/b").read_text() == "b"
