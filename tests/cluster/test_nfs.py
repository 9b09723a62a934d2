"""Real NFS. Its server and its client are a Linux kernel that runs as a process, with no network."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import GUEST, write

FILES = 300
BOOT = """#!/bin/bash
export PATH=/run:/usr/sbin:/usr/bin
mount -t proc none /proc
mount -t tmpfs none /run
mount -t tmpfs none /var/lib/nfs
mkdir /run/lib /run/src /run/view /run/backing /var/lib/nfs/v4recovery
ln -s /usr/lib/uml/modules /run/lib/modules
modprobe -d /run -a fuse nfsd nfsv3 nfsv4
ip link set lo up

cd "$(dirname "$0")"
exec > printed 2>&1
mount -t tmpfs -o mode=755 none /run/backing
cp -r seed/. /run/backing
cp sievefs script /run
cd /run
(
  touch /var/lib/nfs/{etab,rmtab}
  mount -t nfsd none /proc/fs/nfsd
  rpcbind
  exportfs -o no_root_squash,no_subtree_check,fsid=0 127.0.0.1:/run/backing
  rpc.mountd
  rpc.nfsd --grace-time 10 --lease-time 10
) > /dev/null 2>&1
sleep 2
bash script
sync
echo o > /proc/sysrq-trigger
sleep 60
"""
HELPERS = r"""
connect() { mount -t nfs -o "nolock,vers=$1" "127.0.0.1:$([[ $1 == 4* ]] && echo / || echo /run/backing)" src; }
so_far() { awk '/^\t *[A-Z_]+: / { sum += $2 } END { print sum }' /proc/self/mountstats; }
requests() { local before=$(so_far); eval "$1" > /dev/null; echo $(($(so_far) - before)); }
"""
each_way_to_mount = pytest.mark.parametrize("version", ["3", "3,nocto", "3,noatime", "4.2", "4.2,nocto", "4.2,noatime"])


def run_in_guest(script):
    """The lines that a script prints. It finds the files in `backing`, and `connect VERSION` shows them at `src`."""
    write({f"d{i % 3}/{i:03}.log": f"{i:03}\n" * 1000 for i in range(FILES)}, Path("seed"))
    write({"boot": BOOT, "script": HELPERS + script}, Path())
    os.chmod("boot", 0o755)
    shutil.copy(shutil.which("sievefs"), ".")
    subprocess.run(["linux.uml", "mem=1G", "rootfstype=hostfs", "rw", f"init={Path.cwd()}/boot", "con=null",
                    f"uml_dir={Path.cwd()}"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL, start_new_session=True, timeout=250, check=True)
    return Path("printed").read_text().splitlines()


@pytest.mark.parametrize("version, most", [("3", 1.05), ("4.2", 1.05), ("4.2,noatime", 1.4)])
def test_the_requests_for_a_split(version, most):
    printed = run_in_guest(f"""
        connect {version}; find src -ls > /dev/null
        requests 'find src -type f | xargs cat'
        for kind in lines tar; do
          umount -l src; connect {version},nosharecache; sievefs src view 2> /dev/null
          requests "cat view/.splits/$kind/* > $kind"
          umount view
        done
        cat backing/*/* | cmp - lines; tar xOf tar | cmp - lines""")
    bare, lines, tar = map(int, printed)
    print(bare, lines, tar)
    assert bare >= 2 * FILES and FILES <= lines <= most * bare and FILES <= tar <= most * bare


@each_way_to_mount
def test_a_member_that_the_far_side_rewrites_is_refused(version):
    printed = run_in_guest(f"""
        connect {version},actimeo=600; sievefs src view --rescan 1h --split-files 100 2> /dev/null
        splits=(view/.splits/tar/*)
        printf x | dd of=backing/d0/150.log conv=notrunc status=none
        echo more >> backing/d1/151.log
        truncate -s 12 backing/d2/152.log
        for split in "${{splits[@]}}"; do cat "$split" 2>&1 > /dev/null | grep -o Stale; done
        cat view/.splits/lines/* > lines; cat backing/*/* | cmp - lines""")
    assert printed == ["Stale"] * 3


@each_way_to_mount
def test_a_member_that_is_rewritten_between_its_open_and_its_read_is_refused(version):
    """NFS 4 sends no close, and so gets no attributes, while another process has the file open."""
    printed = run_in_guest(f"""
        connect {version},actimeo=600
        for name in d0/000.log d0/003.log; do
          [[ $name == d0/000.log ]] || exec 3< src/$name
          rm -rf plan calls; sievefs plan src --glob /$name --output plan 2> /dev/null
          strace -fo calls -P /run/src/$name -e inject=pread64:delay_enter=2s:when=1 sievefs cat plan 0 > bytes 2> log &
          until grep -qs pread64 calls; do sleep 0.1; done
          printf x | dd of=backing/$name conv=notrunc status=none
          wait $!; echo $? $(wc -c < bytes) $(grep -o 'has changed' log)
        done""")
    assert printed == ["1 0 has changed"] * 2


def test_a_view_is_exact_at_open_and_silent_when_idle():
    printed = run_in_guest("""
        connect 3; sievefs src view --rescan 1s 2> /dev/null
        diff -r backing view
        echo rewritten > backing/d0/000.log; cat view/d0/000.log
        mkdir backing/made; echo new > backing/made/new.log; sleep 1.2; ls view/made
        sleep 1; requests 'sleep 4'""")
    assert printed == ["rewritten", "new.log", "0"]


def test_a_guest_makes_no_round_trip_where_the_kernel_caches_the_roots_acl():
    printed = run_in_guest(f"""
        sievefs backing view -o allow_other 2> /dev/null
        {GUEST} bash -c 'for i in {{1..2000}}; do [[ -f view/d0/000.log ]] || echo missing; done
                         grep ^voluntary /proc/$$/status | cut -f2'
        setfacl -m u:65534:- backing; sleep 0.2
        {GUEST} cat view/d0/000.log 2>&1 | grep -o denied""")
    assert int(printed[0]) < 200 and printed[1:] == ["denied"]
