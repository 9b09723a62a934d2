"""--gitignore, against git itself."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import AS_GUEST, SRC, VIEW, fails_with, ls, run, sh, walk, write

TREES = 2000
NAMES = ["a", "b", "ab", "B", "a.o", "b.o", "a.c.o", ".h", "a b", "a ", "#a", "!a", "[a]", "a*", "é", "a\\", "-", "]"]
WILD = ["*", "*", "**", "***", "?", "??", "*.o", "a*", "*b*", "*.*.o", "*a**b", "[ab]", "[!a]", "[^a-b]*", "[a-]",
        "[]]", "[b-a]", "[[:upper:]]", "[[:alpha:]-b]*", "[[:bad:]]", "[[:a]", "[a", "\\#a", "\\!a", "a\\ ", "\\[a]",
        "a\\*", "a\\\\", "[a/b]", "[\\]a]", "*[.]o", "", "."]


def untracked(folder):
    listed = subprocess.check_output(["git", "-C", folder, "ls-files", "-oz", "--exclude-standard"], env={
        "PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})
    return sorted(os.fsdecode(listed).split("\0")[:-1], key=os.fsencode)


def random_rules(chance):
    def line():
        pattern = "/".join(chance.choice(chance.choice([NAMES, WILD]))
                           for _ in range(chance.choice([1, 1, 1, 2, 2, 3])))
        return "".join([chance.choice(["", "", "!"]), chance.choice(["", "", "/"]), pattern,
                        chance.choice(["", "", "", "/", "  "]), chance.choice(["\n", "\n", "\r\n"])])
    text = "".join(line() for _ in range(chance.randrange(7)))
    return chance.choice(["", "", "\ufeff"]) + text[:chance.choice([None, None, -1])]


def random_tree(chance, folder, depth=0):
    folder.mkdir()
    if chance.random() < 0.7:
        (folder / ".gitignore").write_bytes(random_rules(chance).encode())
    for name in chance.sample(NAMES, 5 - depth):
        if depth < 3 and chance.random() < 0.4:
            random_tree(chance, folder / name, depth + 1)
        elif chance.random() < 0.1:
            os.symlink("/usr", folder / name)
        else:
            (folder / name).touch()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
def test_the_accepted_files_are_those_that_git_would_add(seed):
    chance = random.Random(seed)
    sh("mount -t tmpfs none src; git init -q src")
    for number in range(TREES // 10):
        random_tree(chance, SRC / str(number))
    write({".gitignore": "/1*/b\n!a.o\n", ".git/info/exclude": "*.o\n"})
    wanted = untracked(SRC)
    assert ls("--gitignore") == wanted and 0.5 < len(wanted) / len(ls("--exclude", ".git")) < 0.9
    below = [folder for folder, _, _ in os.walk(SRC) if ".git" not in folder]
    for folder in chance.sample(below, 15):
        prefix = os.path.relpath(folder, SRC) + "/"
        assert ls("--gitignore", source=folder) == \
            [path.removeprefix(prefix) for path in wanted if path.startswith(prefix)]


def test_each_repository_has_its_own_rules_wherever_it_keeps_them():
    write({".gitignore": "*.o\n", **{f"{folder}/a.{suffix}": 1 for folder in ("plain", "one") for suffix in "oxy"}})
    sh("""cd src; git init -q one; echo '*.x' > one/.git/info/exclude
          git -C one -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m first
          git -C one worktree add -q ../two; touch two/a.{o,x,y}""")
    assert ls("--gitignore") == [".gitignore", "one/a.o", "one/a.y", "plain/a.x", "plain/a.y", "two/a.o", "two/a.y"]


def test_nothing_above_counts_outside_a_repository_nor_the_users_own_settings(monkeypatch):
    write({"a": 1, "../.gitignore": "a\n", "../home/.config/git/ignore": "a\n"})
    os.symlink("../.gitignore", SRC / ".gitignore")
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    assert ls("--gitignore") == [".gitignore", "a"]


@pytest.mark.parametrize("rules", [".gitignore", "d/.gitignore", ".git/info/exclude"])
def test_an_edit_holds_at_the_next_open(mount, rules):
    write({"d/e/a.o": "a", "d/e/b.c": "b"})
    sh("git init -q src")
    mount("--gitignore")
    for _ in range(50):
        write({rules: "*.o\n"})
        with fails_with("ENOENT"):
            (VIEW / "d/e/a.o").read_text()
        assert os.listdir(VIEW / "d/e") == ["b.c"]
        os.remove(SRC / rules)
        run("sync", "view")
        assert (VIEW / "d/e/a.o").read_text() == "a"


def test_a_directory_arrives_with_its_rules(mount):
    mount("--gitignore")
    for _ in range(50):
        write({".gitignore": "secret\n", "e/secret": 1, "e/open": 1}, Path("d"))
        os.rename("d", SRC / "d")
        with fails_with("ENOENT"):
            (VIEW / "d/e/secret").read_text()
        assert walk() == ["d/.gitignore", "d/e/open"]
        shutil.rmtree(SRC / "d")


def test_explain_names_the_file_and_the_line():
    write({".gitignore": "# objects\n*.o\nbuild/\n", "d/.gitignore": "!keep.o\n", "d/keep.o": 1, "d/a.o": 1,
           "build/a": 1})
    done = run("explain", "src", "d/a.o", "d/keep.o", "build/a", "--gitignore", status=1)
    assert done.stdout.decode().splitlines() == [
        "./d/a.o: hidden: ignored by '*.o' (./.gitignore:2)",
        "./d/keep.o: visible in pool part: no rule rejects it; kept by '!keep.o' (./d/.gitignore:1)",
        "./build/a: hidden: below './build': ignored by 'build/' (./.gitignore:3)"]


@pytest.mark.parametrize("damage, cause", [("chmod 600", "Permission denied"), ("truncate -s 1025K", "File too large")])
def test_rules_that_cannot_be_read_fail_their_directory(damage, cause):
    write({"d/.gitignore": "secret\n", "d/secret": 1, "open": 1})
    sh(f"{damage} src/d/.gitignore")
    done = run("ls", "src", "--gitignore", status=1, prefix=AS_GUEST)
    assert done.stdout == b"./open\n" and ".gitignore" in done.stderr and f"'./d': {cause}" in done.stderr


def test_many_stars_take_little_time():
    write({".gitignore": "*a" * 200 + "*b\n" + "**/a*/" * 100 + "b\n", "/".join(["a" * 100] * 30): 1})
    assert len(ls("--gitignore")) == 2
