"""Permissions that the kernel cannot evaluate for a FUSE file: large ACLs, and unmapped ids."""

import os
import struct
import subprocess

import pytest
from harness import GUEST, SRC, sh, wait_for_timestamp_granularity, write

USER_OBJ, USER, GROUP_OBJ, GROUP, MASK, OTHER = 1, 2, 4, 8, 16, 32
UNDEFINED_ID = 0xffffffff
DENIED = "Permission denied"

for_each_mode = pytest.mark.parametrize("mode", [(), ("--immutable",)], ids=["live", "immutable"])


def set_large_acl(path, other_permissions, users, groups):
    """Sets an ACL of over 521 entries. `users` and `groups` map ids to permissions."""
    users = {**{20_000 + index: 5 for index in range(520)}, **users}
    entries = [(USER_OBJ, 7, UNDEFINED_ID), *((USER, users[uid], uid) for uid in sorted(users)),
               (GROUP_OBJ, 0, UNDEFINED_ID), *((GROUP, groups[gid], gid) for gid in sorted(groups)),
               (MASK, 5, UNDEFINED_ID), (OTHER, other_permissions, UNDEFINED_ID)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    os.setxattr(path, "system.posix_acl_access", value)


def can_read(path, uid, groups):
    group_option = f"--groups={groups}" if groups else "--clear-groups"
    result = subprocess.run(["setpriv", f"--reuid={uid}", f"--regid={uid}", group_option, "cat", path],
                            capture_output=True, text=True, check=False)
    assert result.stdout == "text" or DENIED in result.stderr, result.stderr
    return result.returncode == 0


@for_each_mode
def test_large_acl_grants_and_denies_as_on_source(mount, mode):
    sh("mount -t tmpfs -o mode=755 none src")
    write({"closed": "text", "open": "text", "d/file": "text"})
    sh("chown -R 1234:1234 src/*")
    for name, other_permissions in (("closed", 0), ("open", 5), ("d", 0)):
        set_large_acl(SRC / name, other_permissions, {1001: 5, 1002: 0}, {2001: 5, 2002: 0})
    mount("-o", "allow_other", *mode)
    if not mode:
        wait_for_timestamp_granularity()  # Until then the kernel caches nothing, and the daemon checks too.
    callers = [(0, ""), (1001, ""), (1002, "2001"), (1003, "2001"), (1003, "2002"), (1003, ""), (1001, "2002")]
    for name in ("closed", "open", "d/file"):
        expected = [can_read(f"src/{name}", *caller) for caller in callers]
        assert set(expected) == {True, False}
        assert [can_read(f"view/{name}", *caller) for caller in callers] == expected
    for name in ("open", "d"):
        assert "Argument list too long" in sh(f"getfacl view/{name}", status=1)


@pytest.mark.parametrize("mode", ["", "--immutable"], ids=["live", "immutable"])
def test_unmapped_acl_entries_and_groups_give_access_as_on_source(mode):
    names = ["public", "named-user", "named-group", "denied-group", "own-group", "other-group", "d/file", "e/file"]
    write({name: "text" for name in names})
    sh("""mkdir -m 1777 temporary; chown -R 1234:1234 src; cd src
          chmod 640 named-user named-group own-group other-group; chmod 750 d e; chgrp 4242 own-group d
          setfacl -m u:999:r public; setfacl -m u:999:r,u:65534:r named-user; setfacl -m g:4242:r named-group
          setfacl -m g:4242:--- denied-group""")
    probe = f"for name in {' '.join(names)}; do echo $name $(test -r $name && echo readable) $(cat $name 2>&1); done"
    namespace = f"{GUEST.replace('--clear-groups', '--groups=4242')} unshare -Urm"
    expected = sh(f"{namespace} env -C src sh -c '{probe}'")
    assert expected.count("readable text") == 5 and expected.count(DENIED) == 3
    assert sh(f"TMPDIR=$PWD/temporary {namespace} sievefs exec src {mode} -- sh -c '{probe}' 2> /dev/null") == expected
    listing = sh(f"TMPDIR=$PWD/temporary {namespace} sievefs exec src {mode} -- getfacl own-group 2> /dev/null")
    assert listing == sh(f"{namespace} env -C src getfacl own-group")
