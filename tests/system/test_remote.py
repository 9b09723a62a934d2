"""A source that is a round trip away: what is fetched ahead, and what is asked only on demand."""

import gzip
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import (GUEST, VIEW, export, fails_with, get_status, in_background, run, run_with_timeout, sh,
                     wait_for_timestamp_granularity, wait_until, write)

BACKING = Path("backing")
LIVE_AND_IMMUTABLE = pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])
INTERVAL = 0.5
RESCAN = ("--rescan", f"{INTERVAL}s")


def small_files(count, size=3000):
    files = {f"d{i // 20:02}/{i:04}.log": (f"{i}\n" * size)[:size - 1].encode() + b"\n" for i in range(count)}
    write(files, BACKING)
    return files


def wait_an_interval():
    time.sleep(INTERVAL + 0.05)


@pytest.mark.parametrize("cut", [(), ("--cut", "lines", "--split-size", "1500K")], ids=["whole", "cut"])
@LIVE_AND_IMMUTABLE
def test_fetched_splits_equal_local_ones_at_any_offset(mirror, mount, mode, cut):
    chance = random.Random(1)
    for i in range(300):
        size = chance.choice([0, 1, 40, 9000, 9000, 70_000] if i % 50 else [1 << 20, (1 << 20) + 1, 3_500_000])
        text = b"id,text\n" + chance.randbytes(size // 2).hex("\n", 30).encode()[:max(size - 8, 0)] if size else b""
        write({f"{i % 7}/{i}.csv.gz": gzip.compress(text, 1)} if i % 3 == 0 else {f"{i % 7}/{i}.csv": text}, BACKING)
    options = ("--header", "--shuffle", "1", *cut)
    os.mkdir("near")
    mount(*options, source="backing", at="near")
    mirror("cache", "rich-lists").delay(0.001)
    mount(*mode, *options)
    plan = export(*options)
    for kind, flags in (("lines", ()), ("tar", ("--tar",))):
        names = sorted(os.listdir(f"near/.splits/{kind}"))
        assert sorted(os.listdir(f"view/.splits/{kind}")) == names
        for name in names:
            wanted = Path(f"near/.splits/{kind}/{name}").read_bytes()
            with open(f"view/.splits/{kind}/{name}", "rb", buffering=0) as file:
                for offset in (chance.randrange(len(wanted) + 1) for _ in range(8)):
                    assert os.pread(file.fileno(), 300_000, offset) == wanted[offset:offset + 300_000]
            assert Path(f"view/.splits/{kind}/{name}").read_bytes() == wanted
            assert run("cat", *flags, plan, name.removesuffix(".tar")).stdout == wanted


@pytest.mark.parametrize("command", ["cat view/.splits/lines/*", "cat view/.splits/tar/*", "sievefs cat plan 0",
                                     "sievefs cat --tar plan 0", "find view -type f | xargs cat"])
@LIVE_AND_IMMUTABLE
def test_each_file_is_opened_once_and_many_at_a_time(mirror, mount, mode, command):
    files = small_files(200)
    wait_for_timestamp_granularity()
    disk = mirror("cache", "rich-lists", "slow-reads")
    mount(*mode)
    export()
    disk.count("open", "*")
    assert sh(command + (" | tar xOf -" if "tar" in command else "")).encode() == b"".join(files.values())
    report = disk.report()
    assert report.calls == len(files) and report.threads > 4


def test_a_large_member_is_not_opened_for_each_read(mirror, mount):
    write({"a": os.urandom(20 << 20), "b": os.urandom(9 << 20)}, BACKING)
    disk = mirror("cache")
    mount()
    disk.count("open", "*")
    assert sh("cat view/.splits/tar/* | tar xOf - | cksum") == sh("cat backing/a backing/b | cksum")
    assert disk.report().calls <= 8


def test_a_reader_who_takes_one_block_costs_little(mirror, mount):
    small_files(2000, 10_000)
    disk = mirror("cache", "rich-lists")
    mount()
    disk.count("open", "*")
    sh("head -c 512 view/.splits/tar/* > /dev/null; sleep 0.5")
    assert 0 < disk.report().calls < 100


@pytest.mark.parametrize("kind", ["lines", "tar"])
@pytest.mark.parametrize("fault", ["rewritten", "unreadable"])
def test_a_member_that_is_fetched_ahead_still_fails_by_name(mirror, mount, kind, fault):
    small_files(400)
    disk = mirror("cache", "rich-lists")
    mount()
    [split] = (VIEW / ".splits" / kind).iterdir()
    if fault == "rewritten":
        write({"d15/0300.log": "x" * 2999 + "\n"}, BACKING)  # The source's cache knows nothing of it.
    else:
        disk.fail("read", "*/0300.log")
    with fails_with("ESTALE" if fault == "rewritten" else "EIO"):
        split.read_bytes()
    assert "d15/0300.log" in get_status()["errors"][0]["message"]


@pytest.mark.parametrize("kind", ["lines", "tar"])
@pytest.mark.parametrize("successor", ["true", "mkdir", "ln -s 0001.log"], ids=["nothing", "directory", "link"])
@pytest.mark.parametrize("pages", [(), ("keep-pages",)], ids=["fetched", "kept"])
def test_a_member_that_has_gone_behind_the_cache_is_stale(mirror, mount, kind, successor, pages):
    small_files(10)
    mirror("cache", *pages)
    mount("--skip-links")
    [split] = (VIEW / ".splits" / kind).iterdir()
    sh(f"cat src/d00/0005.log; cd backing/d00; rm 0005.log; {successor} 0005.log")
    with fails_with("ESTALE"):
        split.read_bytes()
    assert "d00/0005.log" in get_status()["errors"][0]["message"]


def test_a_stuck_member_holds_up_only_the_readers_of_its_split(mirror, mount):
    small_files(1200, 100)
    disk = mirror("cache", "rich-lists")
    mount("--split-files", "600")
    first, second = sorted((VIEW / ".splits/tar").iterdir())
    disk.stall("read", "/d0[1-9]/*")  # More than the fetcher has threads.
    with in_background([["cksum", first]], stdout=subprocess.DEVNULL) as [stuck]:
        wait_until(lambda: disk.report().held > 0)
        assert run_with_timeout(f"tar tf {second} | wc -l") == "600\n"
        disk.heal()
        assert stuck.wait(60) == 0


@pytest.mark.parametrize("change", ["rewrite", "replace", "remove"])
def test_a_file_that_was_fetched_ahead_is_still_exact_at_open(mirror, mount, change):
    names = list(small_files(40))
    wait_for_timestamp_granularity()
    disk = mirror("cache", "rich-lists")
    mount()
    disk.count("read", f"/{names[10]}")
    for name in names[:10]:
        (VIEW / name).read_bytes()
    wait_until(lambda: disk.report().calls == 1)
    if change != "rewrite":
        os.remove(BACKING / names[10])
    if change == "remove":
        with fails_with("ENOENT"):
            (VIEW / names[10]).read_bytes()
    else:
        write({names[10]: "y" * 3000}, BACKING)
        assert (VIEW / names[10]).read_text() == "y" * 3000


@LIVE_AND_IMMUTABLE
def test_what_was_fetched_in_vain_is_let_go(mirror, mount, mode):
    write({f"{i:02}": 1 << 21 for i in range(30)}, BACKING)
    wait_for_timestamp_granularity()
    mirror("cache")
    mount(*mode)
    sh("cat view/0[0-5] > /dev/null; head -c 3M view/.splits/tar/* > /dev/null")
    wait_until(lambda: sh("umount src 2> /dev/null && echo free || true") == "free\n")


@pytest.mark.parametrize("at", ["src", "src/far"])
def test_a_view_that_nobody_uses_sends_the_source_nothing(mirror, mount, at):
    small_files(60)
    write({"excludes": "*.tmp\n"}, BACKING)
    disk = mirror(at=at)
    mount(*RESCAN, *(("--exclude-from", "src/excludes", "--newer", "3s") if at == "src" else ()))
    sh("find view > /dev/null; sleep 0.5")
    disk.count("*", "*")
    time.sleep(4)
    assert disk.report().calls == 0
    sh("find view > /dev/null")
    assert disk.report().calls > 0


@pytest.mark.parametrize("quirks", [(), ("cache",), ("cache", "rich-lists")], ids=str)
def test_a_listing_shows_what_the_far_side_did_an_interval_before(mirror, mount, quirks):
    write({"shown/a.log": 1, "hidden/deep/x.tmp": 1, "emptied/b.log": 1, "long/way/down/c.log": 1,
           "to/y.tmp": 1}, BACKING)
    os.symlink("../to/target.log", BACKING / "shown/link.log")
    mirror(*quirks)
    mount("--glob", "*.log", *RESCAN)
    assert sorted(os.listdir(VIEW)) == ["emptied", "long", "shown"]
    write({"to/target.log": 1}, BACKING)
    wait_an_interval()
    assert sorted(os.listdir(VIEW / "shown")) == ["a.log", "link.log"]
    write({"hidden/deep/new.log": 1, "made/d.log": 1}, BACKING)
    os.remove(BACKING / "emptied/b.log")
    os.remove(BACKING / "long/way/down/c.log")
    wait_an_interval()
    assert sorted(os.listdir(VIEW)) == ["hidden", "made", "shown", "to"]
    write({"shown/e.log": 1}, BACKING)
    shutil.rmtree(BACKING / "made")
    wait_an_interval()
    assert sh("cut -f1 view/.splits/*.tsv").split() == \
        ["./hidden/deep/new.log", "./shown/a.log", "./shown/e.log", "./to/target.log"]


def test_a_name_and_its_attributes_are_checked_without_a_listing(mirror, mount):
    write({"d/grows.log": 1, "d/goes.log": 1, "hidden/deep/x.tmp": 1}, BACKING)
    wait_for_timestamp_granularity()
    disk = mirror()
    mount("--glob", "*.log", *RESCAN)
    sh("ls -lR view")
    write({"d/grows.log": 7, "hidden/deep/new.log": "new"}, BACKING)
    os.remove(BACKING / "d/goes.log")
    wait_an_interval()
    disk.count("list", "/d")
    assert (VIEW / "d/grows.log").stat().st_size == 7
    assert not (VIEW / "d/goes.log").exists()
    assert disk.report().calls == 0
    assert (VIEW / "hidden/deep/new.log").read_text() == "new"


@pytest.mark.parametrize("path", ["", "d", "d/file"])
def test_permission_that_the_far_side_withdraws_ends_an_interval_later(mirror, mount, path):
    write({"d/file": "text"}, BACKING)
    wait_for_timestamp_granularity()
    mirror()
    mount("-o", "allow_other", *RESCAN)
    assert sh(f"{GUEST} cat view/d/file") == "text"
    os.chmod(BACKING / path, 0o700)
    wait_for_timestamp_granularity()
    assert "Permission denied" in sh(f"{GUEST} cat view/d/file", status=1)


def test_status_answers_while_all_of_a_remote_source_is_stuck(mirror, mount):
    write({"d/file": "text"}, BACKING)
    wait_for_timestamp_granularity()
    disk = mirror()
    mount(*RESCAN)
    assert "files" in run_with_timeout("sievefs status view")
    disk.stall("*", "*")
    wait_an_interval()
    assert "files" in run_with_timeout("sievefs status view || [[ $? == 1 ]]")


def test_listing_one_directory_does_not_list_the_tree(mirror, mount):
    small_files(400)
    disk = mirror()
    mount("--glob", "*.log", *RESCAN)
    wait_an_interval()
    disk.count("list", "*")
    assert len(os.listdir(VIEW)) == 20
    assert disk.report().calls == 1


@pytest.mark.parametrize("rule, name, text", [("--gitignore", ".gitignore", "*.txt\n"),
                                              ("--exclude-if-present=SKIP", "SKIP", "")])
def test_rules_made_on_the_far_side_hold_for_those_who_never_list(mirror, mount, rule, name, text):
    write({"top/d/a.txt": "a", "top/d/b.txt": "b", "other": 1}, BACKING)
    mirror()
    mount(rule, *RESCAN)
    inside = os.open(VIEW / "top/d", os.O_PATH)
    assert os.stat("a.txt", dir_fd=inside).st_size == 1
    write({f"top/{name}": text}, BACKING)
    wait_an_interval()
    assert not os.access("a.txt", os.F_OK, dir_fd=inside) and not (VIEW / "top/d/b.txt").exists()
    os.close(inside)


def grow_behind_the_cache(files):
    sh("ls -lR src")
    for name in files:
        files[name] += b"more\n"
    write(files, BACKING)
    return b"".join(files.values())


@pytest.mark.parametrize("options", [(), ("--append-only",)], ids=["whole", "growing"])
def test_a_plan_does_not_go_by_the_sources_cache(mirror, mount, options):
    files = small_files(900, 20)
    mirror("cache")
    wanted = grow_behind_the_cache(files)
    assert run("cat", export(*options), 0).stdout == wanted
    if options:
        wanted = grow_behind_the_cache(files)
    mount(*options, *RESCAN)
    assert sh("cat view/.splits/lines/*").encode() == wanted
    wanted = grow_behind_the_cache(files)
    wait_an_interval()
    assert sh("ls -R view > /dev/null; cat view/.splits/lines/*").encode() == wanted


def test_after_a_split_has_failed_the_next_plan_is_exact(mirror, mount):
    files = small_files(900, 20)
    mirror("cache")
    mount("--rescan", "1h")
    wanted = grow_behind_the_cache(files)
    assert "Stale" in sh("cat view/.splits/tar/* 2>&1 > /dev/null", status=1)
    assert sh("cat view/.splits/lines/*").encode() == wanted
