"""Walking and reading through a mount."""

import sys
import time
from dataclasses import replace
from pathlib import Path

import trees
from contenders import (BARE, DEFAULT_PEERS, IMMUTABLE, OURS, PASSTHROUGH, PEERS, TUNED_PEERS, mounted, sievefs)
from race import Bench, Work, best, time_command

EVERYONE = (BARE, OURS, IMMUTABLE, *PEERS)
PEERS_BUT_RCLONE = tuple(peer for peer in PEERS if "rclone" not in peer)
BYTES = "find . -type f -print0 | sort -z | xargs -0 cat | cksum"

WALK = Work("find", r"find . -type f -printf '%s %p\n'")
LONG_LISTING = Work("ls -lR", "ls -lR", WALK.command)
CAT = Work("xargs cat", "find . -type f -print0 | xargs -0 cat", BYTES)
SEARCH = Work("rg", "rg --no-ignore -c ERROR .")
SEQUENTIAL = Work("1 GiB, sequential", "dd if=big.log bs=1M status=none", "cksum big.log")
RANDOM = Work("1 GiB, random 4 KiB", f"""{sys.executable} -c "
import os, random, zlib
random.seed(1)
fd = os.open('big.log', os.O_RDONLY)
print(sum(zlib.crc32(os.pread(fd, 4096, random.getrandbits(18) << 12)[:64]) for _ in range(100000)))
" """)


def small(bench: Bench) -> None:
    """60,000 small files, half accepted."""
    tree = trees.generate(bench.work, trees.small)
    walk = bench.race(tree, WALK, EVERYONE)
    whole = {name: walk.mount[name] + walk.first[name] for name in walk.first}
    bench.faster("first `find -printf %s`", walk.first.get(OURS), best(walk.first, PEERS), "peer", 3.5)
    bench.faster("the same, with the time to mount", whole.get(OURS), best(whole, PEERS), "peer", 2.5)
    bench.within("the same, repeated", walk.again.get(OURS), walk.again.get(BARE), "bare", 1.2)

    listing = bench.race(tree, LONG_LISTING, EVERYONE).first
    bench.faster("first `ls -lR`", listing.get(OURS), best(listing, PEERS), "peer")
    bench.faster("the same", listing.get(OURS), best(listing, PEERS_BUT_RCLONE), "peers that have xattrs", 2)

    for work, immutable_target in ((CAT, 2.5), (SEARCH, 2)):
        result = bench.race(tree, work, EVERYONE)
        first, again = result.first, result.again
        bench.faster(f"first `{work.name}`", first.get(OURS), best(first, PEERS), "peer", 2)
        for peers, whom, target in ((DEFAULT_PEERS, "default peer", 2), (TUNED_PEERS, "tuned peer", 1.2)):
            bench.faster("the same, repeated", again.get(OURS), best(again, peers), whom, target)
        bench.faster(f"`--immutable`: first `{work.name}`", first.get(IMMUTABLE),
                     best(first, PEERS), "peer", immutable_target)
        bench.within("the same, repeated", again.get(IMMUTABLE), again.get(BARE), "bare", 1.2)


def rewalk(bench: Bench) -> None:
    """The same files, walked again after a pause, so that each directory is revalidated."""
    tree = trees.generate(bench.work, trees.small)

    def time_after_pause(directory: Path) -> float:
        time.sleep(2)
        return time_command(WALK.command, directory)

    with mounted(sievefs(OURS, bench.program), tree) as view:
        for directory in (view.path, tree.accepted):
            time_command(WALK.command, directory)
        seconds = bench.compare("find, after a pause", {OURS: lambda: time_after_pause(view.path),
                                                        BARE: lambda: time_after_pause(tree.accepted)})
    bench.within("`find -printf %s`, repeated after a pause of 2 s", seconds[OURS], seconds[BARE], "bare", 2)


def cold(bench: Bench) -> None:
    """The same files, with their pages evicted."""
    tree = trees.generate(bench.work, trees.small)
    first = bench.race(tree, replace(CAT, name="cold xargs cat"), (BARE, OURS, IMMUTABLE), cold=True).first
    bench.faster("first `xargs cat`, pages evicted", first.get(OURS), first.get(BARE), "bare", 1)
    bench.faster("the same, `--immutable`", first.get(IMMUTABLE), first.get(BARE), "bare", 1)


def large(bench: Bench) -> None:
    """One file of 1 GiB."""
    tree = trees.generate(bench.work, trees.large)
    for work in (SEQUENTIAL, RANDOM):
        # rclone reopens the file at each seek, and takes minutes.
        peers = PEERS if work == SEQUENTIAL else PEERS_BUT_RCLONE
        result = bench.race(tree, work, (BARE, OURS, PASSTHROUGH, *peers), memory=2 << 30)
        first, again = result.first, result.again
        bench.within(f"{work.name}, passthrough", first.get(PASSTHROUGH), first.get(BARE), "bare", 1.15)
        bench.faster("the same, without passthrough", first.get(OURS), best(first, PEERS), "peer", 1)
        bench.faster("the same, repeated", again.get(OURS), best(again, DEFAULT_PEERS), "default peer", 3)


def shapes(bench: Bench) -> None:
    """Other trees and other tools."""
    usual = trees.generate(bench.work, trees.small)
    pools = [word for i in range(100) for word in ("--pool", f"p{i}", "--regex", rf".*/f\d+{i:02}\.log")]
    shuffled = "find . -type f | sort | shuf --random-source=/bin/bash | xargs cat"
    for title, tree, work in (
        ("500,000 files in one directory: `find`", trees.generate(bench.work, trees.flat), WALK),
        ("400 levels deep: `xargs cat`", trees.generate(bench.work, trees.deep), CAT),
        ("tiny and huge files: `xargs cat`", trees.generate(bench.work, trees.mixed), CAT),
        ("system headers: `grep -r`", trees.headers(bench.work), Work("", "grep -rc define .")),
        ("100 pools: `find`", replace(usual, rules=tuple(pools)), WALK),
        ("shuffled `xargs cat`", usual, Work("", shuffled, BYTES)),
        ("the first 64 bytes of each", usual, Work("", CAT.command.replace("cat", "head -qc 64"), BYTES)),
        ("16 readers at once", usual, Work("", CAT.command.replace("-0", "-0 -P 16 -n 500"), BYTES)),
        ("`tar`", usual, Work("", "tar -c . | wc -c", BYTES)),
        ("`rsync`", usual, Work("", 'to=$(mktemp -d -p /dev/shm); rsync -a . "$to"; rm -r "$to"', BYTES)),
    ):
        result = bench.race(tree, replace(work, name=title), (BARE, OURS, IMMUTABLE, *PEERS_BUT_RCLONE))
        whole = {name: result.mount[name] + result.first[name] for name in result.first}
        bench.faster(f"{title}, with the time to mount", whole.get(OURS), best(whole, PEERS_BUT_RCLONE), "peer")
        bench.within("the same, repeated", result.again.get(OURS), result.again.get(BARE), "bare")
