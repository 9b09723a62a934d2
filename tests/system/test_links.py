"""Symlinks: in the view, in `ls` and in splits."""

import os
from pathlib import Path

import pytest
from harness import (AS_GUEST, SRC, VIEW, export, fails_with, get_status, ls, pieces, plan, run, run_expecting_error,
                     sh, walk, write)
from records import SPLITS, texts


def link(links):
    """In a text, '@' stands for the working directory."""
    for name, text in links.items():
        (SRC / name).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(text.replace("@", os.getcwd()), SRC / "draft")
        os.rename(SRC / "draft", SRC / name)


WAYS = {"relative": "d/{}", "absolute": "@/src/d/{}", "climbing": "../src/d/{}", "chained": "relative",
        "chained-absolute": "@/src/absolute", "through": "alias/{}", "outside": "@/hop", "d/neighbour": "{}"}


def link_every_way(target):
    link({"alias": "d"} | {name: text.format(target) for name, text in WAYS.items()})
    sh(f"ln -sfn $PWD/src/d/{target} hop")


def test_a_link_shows_as_it_is(mount):
    texts = {"a": "d/file", "d/loop": "loop", "dangling": os.fsdecode(b"\xff\n/x"), "long": "x" * 4000, "root": "/"}
    write({"d/file": "text"})
    link(texts)
    sh("chown -h 5:6 src/a; setfattr -h -n trusted.note -v x src/a")
    mount()
    assert {name: os.readlink(VIEW / name) for name in texts} == texts and (VIEW / "a").read_text() == "text"
    assert walk() == ls() == sorted([*texts, "d/file"]) and get_status()["links"] == 5
    assert sh("cd view; stat -c '%i %s %a %u %g %y' a; getfattr -hdm - a") == \
        sh("cd src; stat -c '%i %s %a %u %g %y' a; getfattr -hdm - a")
    link({"a": "elsewhere"})
    assert os.readlink(VIEW / "a") == "elsewhere"


@pytest.mark.parametrize("option", [("--skip-links",), ("-o", "nosymfollow")])
def test_links_can_be_skipped(mount, option):
    write({"file": 1})
    link({"a": "file"})
    assert "1 symlink skipped" in mount(*option).log()
    assert walk() == ls(*option) == ["file"]


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
@pytest.mark.parametrize("target, shown", [("open", True), ("secret", False), ("none", True)])
def test_a_link_is_hidden_while_what_it_leads_to_is(mount, mode, target, shown):
    write({"d/open": "open", "d/secret": "secret"})
    link_every_way(target)
    mount("--exclude", "secret", *mode)
    assert walk() == ls("--exclude", "secret") == sorted(["alias", "d/open", *(WAYS if shown else [])])
    for name in WAYS:
        assert target != "open" or (VIEW / name).read_text() == "open"
        printed = run("explain", "src", name, "--exclude", "secret", status=int(not shown)).stdout
        assert shown or b"hidden: it leads to './" in printed


def test_no_link_opens_a_rejected_file_while_links_and_targets_change(mount):
    write({"d/open": "open", "d/secret": "secret", "d/ignored": "secret", ".gitignore": ""})
    mount("--exclude", "secret", "--max-size", "100", "--gitignore")

    def expect(text):
        for name in WAYS:
            if text is None:
                with fails_with("ENOENT"):
                    (VIEW / name).read_text()
            else:
                assert (VIEW / name).read_text() == text, name

    for _ in range(30):
        link_every_way("open")
        expect("open")
        for change, undoing in (("seq 99 >> d/open", "printf open > d/open"),
                                ("echo open >> .gitignore", ": > .gitignore; sievefs sync ../view"),
                                ("mv d/open d/was; ln -s secret d/open", "mv d/was d/open"),
                                ("mv d e; mkdir d; seq 99 > d/open; cp -P e/neighbour d", "rm -r d; mv e d")):
            sh(f"cd src; {change}")
            expect(None)
            sh(f"cd src; {undoing}")
            expect("open")
        link_every_way("secret")
        expect(None)


@pytest.mark.parametrize("text", ["@/src/d", "@/src", "@", "/", "..", "../src/d", "@/hop", "@/bound/d"])
def test_under_any_rule_no_link_leads_round_the_view_to_a_directory(mount, text):
    write({"d/open": 1, "d/secret": 1})
    sh("ln -s src hop; mkdir bound; mount --bind src bound")
    link({"a": text, "inner": "d", "d/up": "..", "other": "/usr"})
    assert "a" in ls()
    assert "the view lacks 1 symlink, such as './a'" in mount("--exclude", "secret").log()
    assert walk() == ["d/open", "d/up", "inner", "other"]
    assert b"round the view" in run("explain", "view/a", status=1).stdout


def test_a_link_is_also_judged_by_where_it_leads_from_the_mountpoint(mount):
    write({"secret": 1, "open": 1}, Path("far/away"))
    sh("cd far/away; ln -s ../far/away/secret a; ln -s ../far/away/open b; ln -s ../far c")
    mount("--exclude", "secret", source="far/away")
    assert walk() == ["b", "open"]


def test_a_view_that_covers_its_source_guards_absolute_links_itself(mount):
    write({"d/open": "open", "d/secret": 1})
    link({"a": "@/src/d"})
    mount("--exclude", "secret", at="src")
    assert os.listdir(SRC / "a") == ["open"]


def test_a_link_does_not_keep_its_own_directory_in_view(mount):
    write({"d/a.txt": 1})
    link({"d/self.txt": ".", "e/other.txt": "../d"})
    mount("--glob", "*.txt")
    assert walk() == ["d/a.txt", "d/self.txt", "e/other.txt"]
    os.remove(SRC / "d/a.txt")
    assert os.listdir(VIEW) == []


def test_a_link_is_judged_by_its_own_path_and_its_files_size():
    write({"large.bin": 100, "../outside": 100, "small.log": 1})
    link({"a.log": "@/outside", "b.log": "small.log", "c.log": "x" * 200, "d.bin": "@/outside"})
    assert ls("--min-size", "10") == ["a.log", "d.bin", "large.bin"]
    assert ls("--glob", "*.log", "--max-size", "10") == ["b.log", "c.log", "small.log"]


def test_splits_hold_the_views_data_once(mount):
    write({"a": "inside\n", "../outside/b": "outside\n", "../outside/c": "through\n"})
    link({"again": "a", "b": "@/outside/b", "b-again": "b", "folder": "../outside", "c": "folder/c",
          "dangling": "none"})
    assert mount().log() == "3 of 3 files (23 B) in 1 split; 4 symlinks skipped; manifests in view/.splits\n"
    assert texts() == [b"inside\noutside\nthrough\n"] and sh(f"tar -xOf {SPLITS}/tar/* b") == "outside\n"
    assert pieces(export()) == pieces(SPLITS)
    sh("echo more >> outside/b")
    assert "'./b' has changed" in run_expecting_error("cat", "plan", 0, status=1)
    assert texts() == [b"inside\noutside\nmore\nthrough\n"]


@pytest.mark.parametrize("owner, is_trusted", [(0, True), (7, True), (8, False)])
def test_only_a_trusted_link_brings_a_file_from_outside(mount, owner, is_trusted):
    write({"../private": "text\n"})
    link({"a": "@/private"})
    sh("chown 7 private")
    export()
    sh(f"chown -h {owner} src/a")
    if is_trusted:
        assert run("cat", "plan", 0).stdout == b"text\n" and plan()["files"] == 1
        return
    run_expecting_error("cat", "plan", 0, status=1)
    message = run_expecting_error("plan", "src", status=1)
    assert all(word in message for word in ("'./a'", "--follow", "--skip-links"))
    assert (plan("--follow")["files"], plan("--skip-links")["files"], plan("--exclude", "a")["files"]) == (1, 0, 0)
    mount()
    assert walk() == ["a"] and "'./a'" in get_status(expected=1)["problems"][0]


def write_annex():
    write({f".git/annex/{i}.jpg": "image" for i in range(3)})
    link({f"{i}.jpg": f".git/annex/{i}.jpg" for i in range(4)})


def test_under_follow_a_dangling_link_is_missing_data(mount):
    write_annex()
    options = ("--follow", "--exclude", ".git")
    assert "the link './3.jpg' dangles" in run_expecting_error("plan", "src", *options, "--output", "plan", status=1)
    assert plan(*options, "--skip-links")["files"] == plan(*options, "--exclude", "3.jpg")["files"] == 3
    mount(*options)
    assert len(walk()) == 3 and "dangles" in get_status(expected=1)["problems"][0]
    write({".git/annex/3.jpg": "image"})
    assert len(pieces(SPLITS)[0]) == 4


def test_links_are_named_when_they_are_why_nothing_is_accepted():
    write_annex()
    os.remove(SRC / "3.jpg")
    assert "no file is accepted; the view lacks 3 symlinks, such as './0.jpg', through which hidden files" in \
        run("ls", "src", "--glob", "/*.jpg").stderr


def test_a_link_may_lead_where_its_reader_cannot_go():
    write({"private/a": 1, "../shut/b": 1})
    link({"a": "private/a", "b": "@/shut/b"})
    sh("chmod 700 shut src/private")
    assert run("ls", "src", "--exclude", "private", prefix=AS_GUEST).stdout == b"./b\n"
