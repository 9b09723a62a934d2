"""Changes to rule files and markers under a mount: when they apply, and what readers see meanwhile."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from harness import (AS_GUEST, GUEST, SRC, VIEW, fails_with, get_status, ls, run, sh, wait_until, walk,
                     write)
from records import SPLITS

GIT = "git -C src -c user.name=test -c user.email=test@localhost"
ACCEPTED = {"a.c": "a\n", "d/b.c": "b\n", "d/keep.o": "keep\n"}
IGNORED = {".env": "secret\n", "d/.env": "secret\n", "d/x.o": "secret\n", "build/out": "secret\n"}
ROOT_RULES = ".env\n*.o\nbuild/\n"
HIDE_RULE_FILES = ("--exclude", ".gitignore", "--exclude", "rules")

# Each statement checks the state once. A reader process repeats one until the file `done` exists.
READER_CHECKS = [
    "for name in ignored: assert not is_readable(f'view/{name}'), name",
    "assert {name: open(f'view/{name}').read() for name in list_files('view')} == accepted",
    "assert ''.join(open(entry).read() for entry in os.scandir('view/.splits/lines')) == ''.join(accepted.values())",
]
READER_SCRIPT = f"""
import os
accepted, ignored = {ACCEPTED}, {list(IGNORED)}
def is_readable(path):
    try:
        open(path).close()
        return True
    except FileNotFoundError:
        return False
def list_files(root):
    return [os.path.join(directory, name)[len(root) + 1:] for directory, _, names in os.walk(root) for name in names]
check_count = 0
print(flush=True)
while not os.path.exists('done'):
    CHECK
    check_count += 1
print(check_count)
"""


@contextmanager
def run_readers(prefix=()):
    """Readers that never pause must see exactly ACCEPTED, in the view and in the splits."""
    with ExitStack() as stack:
        readers = [stack.enter_context(subprocess.Popen(
            [*prefix, sys.executable, "-c", READER_SCRIPT.replace("CHECK", check)], stdout=subprocess.PIPE))
            for check in READER_CHECKS]
        try:
            for reader in readers:
                reader.stdout.readline()
            yield
        finally:
            Path("done").touch()
        check_counts = [reader.stdout.read() for reader in readers]
    assert [reader.returncode for reader in readers] == [0] * len(readers)
    assert min(map(int, check_counts)) >= 10


def rewrite_slowly(path, parts):
    """Each pause is longer than the quiet period of 1 s."""
    with open(path, "w") as file:
        for part in parts:
            time.sleep(1.3)
            file.write(part)
            file.flush()


@pytest.mark.slow
def test_readers_see_exactly_the_accepted_files_during_500_git_checkouts(mount):
    sh("mount -t tmpfs none src; git init -q -b main src")
    for branch in ("one", "two"):
        write({".gitignore": f"{branch}\n{ROOT_RULES}", "d/.gitignore": f"!keep.o\n{branch}\n"})
        sh(f"{GIT} checkout -q -b {branch}; {GIT} add .; {GIT} commit -q -m {branch}")
    write(ACCEPTED | IGNORED)
    mount("--gitignore", *HIDE_RULE_FILES)
    with run_readers():
        sh(f"for i in {{1..250}}; do {GIT} checkout -q one; {GIT} checkout -q two; done")


@pytest.mark.parametrize("prefix", [(), AS_GUEST], ids=["owner", "another_user"])
def test_a_gitignore_is_not_read_while_a_writer_has_it_open(mount, prefix):
    write(ACCEPTED | IGNORED | {".gitignore": ROOT_RULES, "d/.gitignore": "!keep.o\n"})
    os.chmod(VIEW, 0o777)
    mount("--gitignore", *HIDE_RULE_FILES, prefix=prefix)
    with run_readers(prefix):
        # Without the last part, this text hides accepted files.
        rewrite_slowly(SRC / ".gitignore", ["*.c\n", f"!*.c\n{ROOT_RULES}"] if not prefix else ["#\n", ROOT_RULES])
    write({".gitignore": f"{ROOT_RULES}a.c\n"})
    assert "No such file" in sh(f"{GUEST if prefix else ''} cat view/a.c", status=1)


@pytest.mark.parametrize("option, text", [("--files-from", "\n".join(ACCEPTED)),
                                          ("--exclude-from", f"{ROOT_RULES}!keep.o\n")], ids=["files", "exclude"])
def test_a_slowly_rewritten_rule_file_does_not_change_a_backup(mount, option, text):
    write(ACCEPTED | IGNORED | {"rules": text})
    mount(option, "src/rules", *HIDE_RULE_FILES)
    sh("rsync -a view/ backup/")
    with run_readers(), open(SRC / "rules", "w") as file:
        for _ in range(5):
            time.sleep(0.2)
            sh("rsync -a --delete view/ backup/")
            assert walk("backup") == list(ACCEPTED)
        file.write(text)


def test_rule_files_are_read_only_at_mount_time_and_by_reload(mount):
    write({"a": 1, "b": 1, "rules": "a\n"})
    mount("--files-from", "src/rules")
    write({"rules": "b\n"})
    run("sync", "view")
    assert walk() == ["a"] and not get_status()["problems"]
    run("reload", "view")
    assert walk() == ["b"]


@pytest.mark.parametrize("option, name", [("--gitignore", "d/.gitignore"), ("--exclude-if-present=SKIP", "d/SKIP")])
def test_a_change_that_hides_less_applies_after_one_second_without_changes(mount, option, name):
    write({"d/secret": 1, name: "secret\n"})
    mount(option)
    for _ in range(6):
        changed_at = time.monotonic()
        write({name: "secret\n"})
        os.remove(SRC / name)
        while time.monotonic() < changed_at + 0.25:
            assert not (VIEW / "d/secret").exists() or time.monotonic() > changed_at + 1
    wait_until((VIEW / "d/secret").exists)
    assert time.monotonic() > changed_at + 1


def test_a_gitignore_that_is_open_for_writing_at_the_first_scan_fails_its_directory(mount):
    write({"d/secret": 1, "other": 1})
    with open(SRC / "d/.gitignore", "w") as file:
        result = run("ls", "src", "--gitignore", status=1)
        assert result.stdout == b"./other\n" and "'./d': a process has the file open for writing" in result.stderr
        mount("--gitignore")
        with fails_with("EBUSY"):
            (VIEW / "d/secret").read_bytes()
        file.write("secret\n")
    assert walk() == ["d/.gitignore", "other"]


def test_the_search_for_a_repository_stops_at_a_mount():
    sh("git init -q src; mkdir src/disk src/plain; mount -t tmpfs none src/disk")
    write({".gitignore": "*\n", "disk/a": 1, "disk/d/b": 1, "plain/a": 1})
    assert "Stopping at filesystem boundary" in sh("LC_ALL=C git -C src/disk/d status", status=128)
    assert [ls("--gitignore", source=f"src/{path}") for path in ("disk", "disk/d", "plain")] == \
        [["a", "d/b"], ["b"], []]


def get_split_paths(member):
    """The files in `.splits` of the split that contains `member`."""
    [name] = [path.stem for path in SPLITS.glob("*.tsv") if member in path.read_text()]
    return [SPLITS / pattern.format(name) for pattern in ("lines/{}", "tar/{}.tar", "{}.tsv", "list0/{}")]


def is_stale(descriptor):
    try:
        os.pread(descriptor, 1, 0)
        return False
    except OSError as error:
        assert "Stale file handle" in str(error)
        return True


RULE_CHANGES = {
    "gitignore": "echo secret > src/.gitignore",
    "ignored_directory": "echo e/ > src/d/.gitignore",
    "marker": "touch src/d/SKIP",
    "reload": "echo secret > rules; sievefs reload view",
}


@pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])
@pytest.mark.parametrize("change", RULE_CHANGES)
def test_a_split_with_a_newly_rejected_file_is_revoked_even_if_it_is_open(mount, change, mode):
    write({"d/e/secret": "secret\n", "public": "public\n", "../rules": ""})
    mount("--gitignore", "--exclude-if-present", "SKIP", "--exclude-from", "rules", "--split-files", "1", *mode)
    revoked, unaffected = get_split_paths("secret"), get_split_paths("public")
    with ExitStack() as stack:
        files = [stack.enter_context(open(path, "rb", buffering=0)) for path in revoked + unaffected]
        assert all(file.read() for file in files)  # The kernel now has their pages.
        sh(RULE_CHANGES[change] + ("; sievefs sync view" if mode and change != "reload" else ""))
        for file in files[:len(revoked)]:
            wait_until(lambda: is_stale(file.fileno()), seconds=0 if mode or change == "reload" else 5)
        assert not any(path.exists() for path in revoked)
        assert not any(is_stale(file.fileno()) for file in files[len(revoked):])
    assert unaffected[0].read_text() == "public\n"


@pytest.mark.parametrize("change", ["gitignore", "marker"])
def test_a_noted_split_name_stops_working_at_the_next_open(mount, change):
    write({"d/secret": "secret\n"})
    mount("--gitignore", "--exclude-if-present", "SKIP", "--exclude", ".gitignore")
    for _ in range(10):
        [path] = (SPLITS / "lines").iterdir()
        assert path.read_text() == "secret\n"
        rule_file = SRC / (".gitignore" if change == "gitignore" else "d/SKIP")
        rule_file.write_text("secret\n")
        with fails_with("ENOENT"):
            path.read_text()
        rule_file.unlink()
        run("sync", "view")


def test_deleting_or_renaming_a_member_does_not_revoke_its_split(mount):
    write({"d/deleted": "a\n", "renamed": "b\n"})
    mount("--gitignore")
    manifest = get_split_paths("renamed")[2]
    expected = manifest.read_text()
    sh("rm -r src/d; mv src/renamed src/other; echo unrelated > src/.gitignore; sievefs sync view")
    assert "other" in get_split_paths("other")[2].read_text()
    assert manifest.read_text() == expected
