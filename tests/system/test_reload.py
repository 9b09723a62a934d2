"""`sievefs reload`, SIGHUP, and `explain` on a mount."""

import os
import signal
import time

import pytest
from harness import (AS_GUEST, SRC, VIEW, contents, fails_with, get_status, pieces, repeating, run, run_expecting_error,
                     sh, split_names, wait_for_timestamp_granularity, wait_until, walk, write)
from records import SPLITS


def configure(text):
    write({"../rules.toml": text})


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
def test_a_reload_that_narrows_the_rules_under_running_readers(mount, mode):
    write({f"{i % 5}/{i}.{kind}": f"{kind}\n" for i in range(200) for kind in ("log", "key")})
    configure("split-files = 1\nstable = true")
    wait_for_timestamp_granularity()
    mount("--config", "rules.toml", *mode)
    assert len(contents()) == 400
    by_path = {split[0][0]: name for name, split in zip(split_names(SPLITS), pieces(SPLITS))}
    earlier = [SPLITS / form.format(by_path["0/0.key"]) for form in ("{}.tsv", "list0/{}", "lines/{}", "tar/{}.tar")]
    assert all(path.read_bytes() for path in earlier)
    reading = ("assert [open(path).read() for path in [f'view/{i % 5}/{i}.log' for i in range(200)] + "
               f"['{SPLITS}/lines/{by_path['0/0.log']}']] == ['log\\n'] * 201")
    pooled = "glob = '*.log'\npool = [{name = 'a', glob = '1*'}, {name = 'b'}]"
    with repeating(reading, 2), open(os.open(earlier[2], os.O_RDONLY | os.O_DIRECT), "rb") as held:
        for rules in ["exclude = '*.key'", ""] * 5 + [pooled]:
            configure(rules)
            run("reload", "view")
            assert os.path.exists(VIEW / "0/0.key") == (rules == "") and len(walk()) == (200 if rules else 400)
            assert not any(path.exists() for path in earlier)
        with fails_with("ESTALE"):
            held.read()
    assert [len(split) for split in pieces(SPLITS)] == [111, 89]


def test_an_open_split_keeps_its_attributes_when_it_can_no_longer_be_found(mount):
    write({"a.key": "key\n"})
    configure("")
    mount("--config", "rules.toml")
    [split] = (SPLITS / "lines").iterdir()
    held = os.open(split, os.O_RDONLY)  # Python's own open would ask for them at once.
    try:
        configure("exclude = '*.key'")
        run("reload", "view")
        assert not split.exists() and os.fstat(held).st_size == 4
    finally:
        os.close(held)


@pytest.mark.parametrize("text, cause", [("regex = '('", "missing )"), ("glob = ", "rules.toml:1"),
                                         ("follow = true", "mount it again"),
                                         ("splits-dir = 'x'", "mount it again"), ("since = 'none'", "there is no")])
def test_bad_rules_leave_the_old_ones_in_force(mount, text, cause):
    write({"a.log": 1, "b": 1})
    configure("glob = '*.log'")
    mount("--config", "rules.toml")
    configure(text)
    message = run_expecting_error("reload", "view")
    assert "the old rules stay in force" in message and cause in message
    assert walk() == ["a.log"] and cause in get_status(expected=1)["problems"][0]
    configure("")
    run("reload", "view")
    assert walk() == ["a.log", "b"] and get_status()["rules"] == []


@pytest.mark.parametrize("start",
                         ["sievefs src view --exclude-from rules", "cd src; sievefs . . --exclude-from ../rules"])
def test_sighup_reloads_a_daemon_from_where_it_was_started(start):
    at = "view" if "view" in start else "src"
    write({"a": 1, "b": 1, "c": 1, "../rules": "a\n"})
    sh(f"printf 'a\\nb\\n' | ({start} --files-from - --config <(echo 'max-size = 5'))")
    assert walk(at) == ["b"]
    write({"../rules": "b\n"})
    os.kill(get_status(at)["pid"], signal.SIGHUP)
    wait_until(lambda: os.listdir(at) == ["a"])
    sh(f"umount {at}")


def test_a_view_that_covers_and_hides_its_config_reloads(mount):
    write({"a": 1, "b": 1, "d/rules.toml": "exclude = 'd'"})
    mount("--config", "src/d/rules.toml", at="src")
    run("reload", "src")
    assert walk(SRC) == ["a", "b"]


def test_a_daemon_finds_its_earlier_plan_again():
    write({"a": 1})
    run("plan", "src", "--output", "earlier")
    write({"b": 1})
    run("src", "view", "--since", "earlier")
    run("reload", "view")
    assert pieces(SPLITS) == [[("b", 0, 1)]]
    sh("umount view")


def test_a_reload_can_bring_an_age_and_new_depths(mount):
    write({"d/e/a": 1})
    configure("max-depth = 1")
    mount("--config", "rules.toml")
    os.utime(SRC / "d/e/a", (0, time.time() - 3600 + 4))
    configure("older = '1h'")
    run("reload", "view")
    wait_until(lambda: os.path.exists(VIEW / "d/e/a"))
    configure("max-depth = 2\nkeep-empty-dirs = true")
    run("reload", "view")
    assert os.listdir(VIEW / "d/e") == []


def test_only_the_mounting_user_may_reload(mount):
    mount("-o", "allow_other")
    assert "only the user who mounted it" in run_expecting_error("reload", "view", prefix=AS_GUEST, status=1)
    assert "only its owner and root" in run_expecting_error("explain", "view/a", prefix=AS_GUEST, status=1)


def test_explain_on_a_mount_goes_by_the_rules_in_force(mount):
    write({"d/a.log": 1, "d/b.tmp": 1})
    configure("exclude = '*.tmp'\ngroup = 'dir'")
    mount("--config", "rules.toml")
    configure("")
    wanted = b"./d/a.log: visible in pool part: no rule rejects it; group '/d'\n" \
             b"./d/b.tmp: hidden: excluded by exclude '*.tmp' (rules.toml:1)\n"
    for words, folder in ((["view", "d/a.log", "./d/b.tmp"], "."), (["view/d/a.log", VIEW.absolute() / "d/b.tmp"], "."),
                          (["a.log", "b.tmp"], "view/d"), (["a.log", "../d/b.tmp"], "view/d")):
        assert run("explain", *words, status=1, cwd=folder).stdout == wanted
    assert b"a directory with 1 accepted file" in run("explain", "view").stdout
    os.symlink("d", SRC / "alias")
    assert run("explain", "view", "view/alias/a.log", SRC.absolute() / "d/b.tmp", status=1).stdout == wanted
    assert "not in the view" in run_expecting_error("explain", "view/d", "src")
