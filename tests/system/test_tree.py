"""With no rules the view is the source; empty directories; the mtimes of directories."""

import os
import time

import pytest
from harness import REPOSITORY, SRC, VIEW, run, sh, wait_until, write


def folders():
    return sorted(os.path.relpath(folder, VIEW) for folder, _, _ in os.walk(VIEW))[1:]


@pytest.mark.slow
def test_with_no_rules_a_real_tree_and_its_view_do_not_differ(mount):
    mount(source="/usr/share")
    assert sh("find view -type l | wc -l") == sh("find /usr/share -type l | wc -l") != "0\n"
    assert sh("diff -r --no-dereference /usr/share view") == ""
    assert sh("rsync -naHAX --delete --itemize-changes /usr/share/ view/") == ""


def test_git_works_in_the_view_of_a_clone(mount):
    sh(f"""mkdir first; cp -r '{REPOSITORY}/src' first; cd first; git init -q
           ln -s src/meson.build link; ln -s none dangling
           git add .; git -c user.name=test -c user.email=test@localhost commit -qm first
           git clone -q . ../src; git -C ../src gc -q""")
    mount()
    assert sh("git -C view status --porcelain; git -C view fsck --no-progress") == ""


@pytest.mark.parametrize("options, wanted", [
    ("", "a a/b.mkv fifos full links"),
    ("--skip-links", "a a/b.mkv fifos full links"),
    ("--exclude *.tmp", "a a/b.mkv fifos links"),
    ("--exclude *.tmp --exclude *.mkv --skip-links", "fifos"),
    ("--exclude *.tmp --keep-empty-dirs --exclude a", "fifos full links"),
    ("--glob *.avi", ""),
    ("--glob *.mkv", "a a/b.mkv"),
    ("--glob /a/b.mkv", "a a/b.mkv"),
    ("--min-size 1", "full"),
    ("--max-depth 1", "fifos"),
    ("--older 1d", ""),
])
def test_an_empty_directory_is_judged_as_an_empty_file(mount, options, wanted):
    write({"full/x.tmp": 1})
    sh("cd src; mkdir -p a/b.mkv fifos links; mkfifo fifos/fifo; ln -s none links/link")
    mount(*options.split())
    assert folders() == wanted.split()
    for folder in ("a", "a/b.mkv", "fifos", "full", "links"):
        run("explain", "view", folder, status=int(folder not in wanted.split()))


@pytest.mark.parametrize("depth", [(), ("--max-depth", "2")])
def test_an_empty_directory_comes_and_goes(mount, depth):
    mount("--exclude", "*.tmp", *depth)
    for change, wanted in (("mkdir -p d/e", ["d", "d/e"]), ("touch d/e/a.tmp", []), ("rm d/e/a.tmp", ["d", "d/e"]),
                           ("rmdir d/e", ["d"]), ("rmdir d", [])):
        sh(f"cd src; {change}")
        assert folders() == wanted, change


def test_ages_slide_for_empty_directories_and_links(mount):
    write({"../outside": 1})
    sh("mkdir src/d; ln -s $PWD/outside src/link")
    for path in ("src/d", "outside"):
        os.utime(path, (0, time.time() - 3600 + 5))
    mount("--older", "1h")
    wait_until(lambda: sorted(os.listdir(VIEW)) == ["d", "link"])


@pytest.mark.parametrize("change",
                         ["seq 9 >> d/small", "seq 9 >> d/e/small", ": > d/large", "echo large >> .gitignore"])
def test_a_directorys_mtime_moves_with_its_listing(mount, change):
    write({"d/small": 1, "d/large": 20, "d/e/small": 1, "d/kept": 20, ".gitignore": ""})
    sh("touch -d @1000 src/d")
    mount("--min-size", "10", "--gitignore")
    assert (VIEW / "d").stat().st_mtime == 1000
    sh(f"cd src; {change}")
    wait_until(lambda: (VIEW / "d").stat().st_mtime > 1000)
    assert (SRC / "d").stat().st_mtime == 1000
    sh("touch -d @2000 src/d")
    wait_until(lambda: (VIEW / "d").stat().st_mtime == 2000)
