"""On a FUSE source, the small members of one directory are checked together, by listing it."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import VIEW, fails_with, get_status, in_background, sh, wait_for_timestamp_granularity, wait_until, write

BACKING = Path("backing")
RICH = ("cache", "rich-lists")
KINDS = pytest.mark.parametrize("kind", ["lines", "tar"])
SIZE = 12_000
VICTIM = "d35/0710.log"


def small_files(count=900, per_directory=20):
    files = {f"d{i // per_directory:02}/{i:04}.log": (f"{i}\n" * SIZE)[:SIZE - 1] + "\n" for i in range(count)}
    write(files, BACKING)
    wait_for_timestamp_granularity()
    return files


def split_of(kind):
    [split] = (VIEW / ".splits" / kind).iterdir()
    return split


def text_of(split):
    return sh(f"cat {split}" + (" | tar xOf -" if split.suffix == ".tar" else ""))


def fill_the_cache():
    """Before a mount, this makes it seem that the source's listings bring attributes."""
    sh("stat src/*/* > /dev/null")


def rewrite_behind_the_cache():
    write({VICTIM: "x" * (SIZE - 1) + "\n"}, BACKING)


def assert_fails_for_the_victim(split):
    with fails_with("ESTALE"):
        split.read_bytes()
    assert VICTIM in get_status()["errors"][0]["message"]


@KINDS
@pytest.mark.parametrize("order", [(), ("--shuffle", "1")], ids=["sorted", "shuffled"])
def test_most_members_need_no_check_of_their_own(mirror, mount, kind, order):
    files = small_files(1500)
    disk = mirror(*RICH, "slow-reads")
    mount(*order, "--rescan", "1h")
    split = split_of(kind)
    names = sh("cut -f1 view/.splits/*.tsv").split()
    disk.count("stat", "*.log")
    assert text_of(split) == "".join(files[name.removeprefix("./")] for name in names)
    assert disk.report().calls < (len(files) * 3 // 4 if order and kind == "tar" else len(files) // 2)


@KINDS
@pytest.mark.parametrize("change", ["rewritten", "grown", "replaced", "removed"])
def test_a_listing_shows_a_changed_member(mirror, mount, kind, change):
    files = small_files()
    mirror(*RICH, "slow-reads")
    mount()
    split = split_of(kind)
    if change == "rewritten":
        rewrite_behind_the_cache()
    elif change == "grown":
        write({VICTIM: files[VICTIM] + "more\n"}, BACKING)
    elif change == "replaced":
        sh(f"tr 7 8 < backing/{VICTIM} > twin; touch -r backing/{VICTIM} twin; mv twin backing/{VICTIM}")
    else:
        os.remove(BACKING / VICTIM)
    assert_fails_for_the_victim(split)


@KINDS
@pytest.mark.parametrize("obstacle", ["bare lists", "failing lists", "read-only", "kept pages"])
def test_a_changed_member_shows_where_a_listing_proves_nothing(mirror, mount, kind, obstacle):
    files = small_files()
    quirks = {"failing lists": ["rich-lists"], "kept pages": ["keep-pages"]}.get(obstacle, [])
    disk = mirror("cache", "slow-reads", *quirks)
    fill_the_cache()
    mount("--rescan", "1h")
    if obstacle == "read-only":
        sh("mount -i -o remount,ro src")
    split = split_of(kind)
    if obstacle == "kept pages":
        sh("ls src/*/* | xargs -P32 -n30 cat > /dev/null")
    fill_the_cache()
    if obstacle == "failing lists":
        disk.fail("list", "/d*")
    rewrite_behind_the_cache()
    assert_fails_for_the_victim(split)
    disk.heal()
    files[VICTIM] = (BACKING / VICTIM).read_text()
    assert text_of(split_of(kind)) == "".join(files.values())


def test_a_directory_that_cannot_be_listed_still_gives_its_members(mirror, mount):
    files = small_files()
    disk = mirror(*RICH, "slow-reads")
    mount("--rescan", "1h")
    split = split_of("tar")
    disk.fail("list", "/d*")
    assert text_of(split) == "".join(files.values()) and disk.report().calls > 0


def test_a_member_that_is_rewritten_between_its_open_and_its_read_shows(mirror, mount):
    small_files()
    disk = mirror(*RICH, "slow-reads")
    mount()
    split = split_of("tar")
    disk.stall("read", f"/{VICTIM}")
    with in_background([["cat", split]], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as [reader]:
        wait_until(lambda: disk.report().held == 1)
        rewrite_behind_the_cache()
        disk.heal()
        assert b"Stale" in reader.communicate(timeout=60)[1]


def test_an_older_reply_that_arrives_late_does_not_hide_a_rewrite(mirror, mount):
    small_files()
    disk = mirror(*RICH, "slow-reads", "late-stats")
    mount("--rescan", "1h")
    split = split_of("tar")
    disk.stall("list", "/d35")
    disk.stall("stat", f"/{VICTIM}")
    with in_background([["stat", "--cached=never", f"src/{VICTIM}"]], stdout=subprocess.DEVNULL):
        wait_until(lambda: disk.report().held == 1)
        rewrite_behind_the_cache()
        with in_background([["cat", split]], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as [reader]:
            wait_until(lambda: disk.report().held == 2)
            disk.heal()
            assert b"Stale" in reader.communicate(timeout=60)[1]


@pytest.mark.parametrize("quirks", [(), ("cache",), ("rich-lists",)], ids=str)
def test_a_scan_shows_that_listings_would_bring_nothing(mirror, mount, quirks):
    files = small_files(400)
    disk = mirror(*quirks)
    mount("--rescan", "1h")
    split = split_of("lines")
    disk.count("list", "*")
    assert text_of(split) == "".join(files.values()) and disk.report().calls == 0


def test_listings_that_bring_nothing_are_given_up(mirror, mount):
    files = small_files()
    disk = mirror("cache", "slow-reads")
    fill_the_cache()
    mount("--rescan", "1h")
    lines, tar = split_of("lines"), split_of("tar")
    disk.count("list", "*")
    assert text_of(lines) == "".join(files.values())
    listings = disk.report().calls
    assert text_of(tar) == "".join(files.values()) and disk.report().calls == listings > 0


def test_the_checks_that_follow_a_failed_listing_come_many_at_once(mirror, mount):
    files = small_files(300, 300)
    disk = mirror(*RICH, "slow-reads")
    mount("--rescan", "1h")
    split = split_of("lines")
    disk.fail("list", "*")
    disk.stall("stat", "*.log")
    with in_background([["cat", split]], stdout=subprocess.PIPE) as [reader]:
        wait_until(lambda: disk.report().held > 4)
        disk.heal()
        assert reader.communicate(timeout=60)[0].decode() == "".join(files.values())


def test_a_directory_is_not_listed_for_a_few_of_its_files(mirror, mount):
    files = small_files(300, 10)
    write({f"d{i % 30:02}/{i}.tmp": 0 for i in range(3000)}, BACKING)
    disk = mirror(*RICH, "slow-reads")
    mount("--glob", "*.log", "--rescan", "1h")
    split = split_of("tar")
    disk.count("list", "*")
    assert text_of(split) == "".join(files.values()) and disk.report().calls == 0


@pytest.mark.slow
def test_a_reader_who_waits_long_for_one_member_keeps_those_that_follow(mirror, mount):
    small_files()
    disk = mirror(*RICH, "slow-reads")
    mount("--rescan", "1h")
    split = split_of("tar")
    disk.stall("read", f"/{VICTIM}")
    with in_background([["cat", split]], stdout=subprocess.DEVNULL) as [reader]:
        wait_until(lambda: disk.report().held == 1)
        time.sleep(7)
        disk.heal()
        disk.count("open", "*/07[2-9]?.log")
        before = disk.report().calls
        assert reader.wait(60) == 0 and disk.report().calls == before
