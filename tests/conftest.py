"""Fixtures for the tests that run the real program, as root, through real mounts."""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "sources")
from harness import Mount, mounts_below, sh  # noqa: E402
from sources import Mirror, Source  # noqa: E402

TIME_LIMIT = int(os.environ.get("SIEVEFS_TEST_SECONDS", 300))
CLONE_NEWNS = 0x20000


def pytest_configure():
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        raise pytest.UsageError("the tests need a mount namespace of their own; run scripts/test")
    sh("mount --make-rprivate /")
    os.umask(0o022)


@pytest.fixture(scope="session", autouse=True)
def program():
    """Puts the program on PATH, in a place that every user can reach."""
    with tempfile.TemporaryDirectory(prefix="sievefs-program-") as folder:
        os.chmod(folder, 0o755)
        built = os.environ["SIEVEFS"]
        shutil.copy(built, folder)
        for library in re.findall(r"=> (/(?!lib|usr/)\S*libfuse\S+)", sh(f"ldd '{built}'")):
            shutil.copy(library, folder)
            os.environ["LD_LIBRARY_PATH"] = folder
        os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
        # Some containers keep the device for root. This is seen only in our namespace.
        sh(f"mkdir {folder}/dev && mount -t tmpfs none {folder}/dev && "
           f"mknod -m 666 {folder}/dev/fuse c 10 229 && mount --bind {folder}/dev/fuse /dev/fuse")
        yield Path(folder) / "sievefs"
        sh(f"umount -l {folder}/dev")


@pytest.fixture(autouse=True)
def scratch(monkeypatch):
    """The working directory, with an empty `src` and `view`. A hung mount in it is aborted."""
    folder = Path(tempfile.mkdtemp(prefix="sievefs-test-")).resolve()
    folder.chmod(0o755)
    for name in ("src", "view", "reports"):
        (folder / name).mkdir()
    (folder / "reports").chmod(0o777)
    monkeypatch.chdir(folder)
    for sanitizer in ("ASAN", "UBSAN", "TSAN"):
        monkeypatch.setenv(f"{sanitizer}_OPTIONS", f"log_path={folder}/reports/{sanitizer}")

    def unmount_all():
        for path in reversed(mounts_below(folder)):
            subprocess.run(["umount", "--force", "--lazy", "--no-canonicalize", path], check=False)

    watchdog = threading.Timer(TIME_LIMIT, unmount_all)
    watchdog.start()
    yield folder
    timed_out = watchdog.finished.is_set()
    watchdog.cancel()
    unmount_all()
    reports = [report.read_text() for report in (folder / "reports").iterdir()]
    os.chdir("/")
    sh(f"rm -rf --one-file-system {folder}")
    print(*reports)
    assert not timed_out and not reports


@pytest.fixture
def mirrors(scratch):
    """The mirrors that the test has started."""
    started = []
    yield started
    for one in started:
        one.stop()


@pytest.fixture
def mirror(mirrors):
    """Mounts a FUSE mirror, by default of `backing` at `src`."""
    def start(*quirks, folder="backing", at="src"):
        mirrors.append(Mirror(quirks, folder, at))
        return mirrors[-1]
    return start


@pytest.fixture
def source(request, mirror):
    """Puts `src` on each filesystem in turn; see `on_every_filesystem`."""
    return Source(request.param, mirror)


@pytest.fixture
def mount(request, mirrors):
    """Mounts in the foreground; at the end, each daemon must exit 0."""
    started = []

    def start(*options, **where):
        if "source" in request.fixturenames:
            request.getfixturevalue("source").finish()
        started.append(Mount(options, **where))
        return started[-1]

    yield start
    for one in mirrors:
        one.heal()
    for one in reversed(started):
        one.stop()
