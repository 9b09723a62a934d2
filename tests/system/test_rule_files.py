"""--exclude-from, --files-from and --exclude-if-present."""

import os

import pytest
from harness import SRC, VIEW, fails_with, ls, plan, run, run_expecting_error, sh, walk, write

TREE = {name: 1 for name in ("a.o", "keep.o", "d/b.c", "d/b.o", "d/e/c.c", "build/x", "d/build", "with space")}
SAVED = [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n"),
         lambda text: "\n" + text.replace("\n", "\n \n").rstrip()]


@pytest.fixture(autouse=True)
def tree():
    write(TREE)


@pytest.mark.parametrize("saved", SAVED)
def test_an_exclude_file_has_gitignores_syntax(saved):
    write({"../rules": saved("*.o\n# a comment\n!keep.o\nbuild/\n/d/e\n")})
    assert ls("--exclude-from", "rules") == ["d/b.c", "d/build", "keep.o", "with space"]


def test_a_later_exclude_file_can_undo_an_earlier_one():
    write({"../one": "*.o\n*.c\n", "../two": "!keep.o\n"})
    assert ls("--exclude-from", "one", "--exclude-from", "two", "--glob", "*.?") == ["keep.o"]
    assert run("explain", "src", "d/b.c", "keep.o", "-o", "exclude-from=one,exclude-from=two", status=1).stdout == \
        b"./d/b.c: hidden: excluded by '*.c' (one:2)\n" \
        b"./keep.o: visible in pool part: no rule rejects it; kept by '!keep.o' (two:1)\n"


def test_an_exclude_file_matches_either_normal_form_and_obeys_ignore_case():
    write({"Prive\u0301/a": 1, "\u00c9t\u00e9": 1, "../rules": "Priv\u00e9\ne\u0301te\u0301\n"})
    assert [sorted(set(ls("--exclude-from", "rules", *case)) - set(TREE)) for case in ((), ("--ignore-case",))] == \
        [["\u00c9t\u00e9"], []]


@pytest.mark.parametrize("saved", [*SAVED, lambda text: text.replace("\n", "\0")])
def test_a_list_names_files_and_directories_in_any_usual_way(saved):
    write({"../list": saved(f"a.o\n./d//e/\n{SRC.absolute()}/with space\na.o\n")})
    done = run("ls", "src", "--files-from", "list")
    assert (done.stdout, done.stderr) == (b"./a.o\n./d/e/c.c\n./with space\n", "")
    assert run("ls", "src", "--files-from", "-", input=open("list", "rb").read()).stdout == done.stdout


def test_a_list_is_a_test_like_any_other():
    write({"../one": "d\n", "../two": "a.o\n", "../all": ".\n", "../none": "", "../pools.toml":
           "[[pool]]\nname = 'listed'\nfiles-from = ['one', 'two']\n[[pool]]\nname = 'others'\n"})
    assert ls("--files-from", "one", "--files-from", "two", "--glob", "*.o") == ["a.o", "d/b.o"]
    assert (ls("--files-from", "all"), ls("--files-from", "none")) == (ls(), [])
    assert [split["files"] for split in plan("--config", "pools.toml")["splits"]] == [5, 3]
    assert run("explain", "src", "d/b.c", "a.o", "--files-from", "one", status=1).stdout.decode().splitlines() == [
        "./d/b.c: visible in pool part: no rule rejects it; listed at one:1",
        "./a.o: hidden: is not listed in --files-from 'one' (command line)"]


def test_a_listed_path_that_the_source_lacks_gets_a_notice():
    write({"../list": "build/x\nsrc/a.o\na.o\nd/none\n"})
    assert run("ls", "src", "--files-from", "list", "--exclude", "build").stderr == \
        "sievefs: the source lacks 2 listed paths, such as './src/a.o' (list:2); those behind symlinks need --follow\n"


@pytest.mark.parametrize("option, text, cause", [
    ("--files-from", b"a.o\n/etc/passwd\n", "rules:2: '/etc/passwd' lies outside the source"),
    ("--files-from", b"d/../../x\n", "rules:1: 'd/../../x' has a '..'"),
    *((option, text, "save the file as UTF-8") for option in ("--files-from", "--exclude-from")
      for text in ("a.o\n".encode("utf-16"), b"a.o\rkeep.o\r")),
    ("--exclude-from", b"a\n- *.o\n", "rules:2: '- *.o' is in rsync's syntax"),
    ("--exclude-from", b"*.{c,o}\n", "braces are plain text here"),
    ("--exclude-from", b"./d\n", "write '/d'"),
    ("--files-from", 1025 << 20, "over the limit of 1.0 GiB"),
    ("--exclude-from", 17 << 20, "over the limit of 16.0 MiB"),
])
def test_a_bad_file_is_refused_with_the_cause(option, text, cause):
    write({"../rules": text})
    assert cause in run_expecting_error("ls", "src", option, "rules")


def test_an_exclude_file_with_the_sources_own_path_is_refused():
    write({"../rules": f"{SRC.absolute()}/d\n"})
    assert "write '/d'" in run_expecting_error("ls", "src", "--exclude-from", "rules")


def test_a_file_of_rules_may_be_a_link_that_is_turned(mount):
    write({"one": "a.o\n", "two": "keep.o\n"})
    os.symlink("one", SRC / "list")
    mount("--files-from", "src/list")
    sh("ln -sfn two src/list; sievefs reload view")
    assert walk() == ["keep.o"]


def test_a_marker_excludes_its_directory_while_it_is_there(mount):
    write({"build/CACHEDIR.TAG": 1})
    mount("--exclude-if-present", ".nobackup", "--exclude-if-present", "CACHEDIR.TAG", "--keep-empty-dirs")
    assert "build" not in os.listdir(VIEW)
    assert b"below './build': excluded by --exclude-if-present 'CACHEDIR.TAG'" in \
        run("explain", "view/build/x", status=1).stdout
    for _ in range(30):
        write({"d/.nobackup": 0})
        with fails_with("ENOENT"):
            (VIEW / "d/e/c.c").read_bytes()
        assert sorted(os.listdir(VIEW)) == ["a.o", "keep.o", "with space"]
        os.remove(SRC / "d/.nobackup")
        run("sync", "view")
        assert (VIEW / "d/e/c.c").read_bytes() == b"\0"
