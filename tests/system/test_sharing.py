"""With allow_other, a guest gets no more than the source gives them."""

import os
import stat
from pathlib import Path

import pytest
from harness import (AS_GUEST, GUEST, contents, repeating, run_with_timeout, sh, wait_for_timestamp_granularity,
                     wait_until, write)

DENIED = "Permission denied"


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
def test_a_guest_is_refused_what_the_source_refuses(mount, mode):
    write({name: "text\n" for name in ("public", "private", "denied", "granted", "shut/public")})
    sh("""cd src; chmod 600 private granted; chmod 700 shut
          setfacl -m u:65534:--- denied; setfacl -m u:65534:r granted
          setfattr -n trusted.mark -v x public""")
    wait_for_timestamp_granularity()
    mount("-o", "allow_other", *mode)
    assert len(contents()) == 5 and contents("view/.splits")
    assert sh(f"{GUEST} cat view/public view/granted") == "text\n" * 2
    manifest = sh("ls view/.splits/*.tsv").strip()
    for command in ("cat view/private", "cat view/denied", "cat view/shut/public", "stat view/shut/public",
                    f"cat {manifest}", "cat view/.splits/plan.json", "find view/.splits"):
        assert DENIED in sh(f"{GUEST} {command}", status=1)
    assert "trusted" not in sh(f"{GUEST} getfattr -m- view/public")
    assert "only its owner" in sh(f"{GUEST} sievefs status view", status=1)


@pytest.mark.parametrize("revoke", ["chmod 600 src/$i/file", "chmod 700 src/$i", "chmod 700 src",
                                    "setfacl -m u:65534:--- src/$i/file", "setfacl -m u:65534:--- src/$i"])
def test_permission_that_is_withdrawn_ends_at_once(mount, revoke):
    write({f"{i}/file": "text" for i in range(10)})
    wait_for_timestamp_granularity()
    mount("-o", "allow_other")
    output = sh(f"""for i in {{0..9}}; do
                      chmod 755 src; sievefs sync view; {GUEST} cat view/$i/file >/dev/null
                      {revoke}; ! {GUEST} cat view/$i/file
                    done""")
    assert output.count(DENIED) == 10 and "text" not in output


def guest_opens(path):
    os.setresgid(-1, 65534, -1)
    os.setresuid(-1, 65534, -1)
    try:
        os.close(os.open(path, os.O_RDONLY))
    except PermissionError:
        return False
    finally:
        os.setresuid(-1, 0, -1)
        os.setresgid(-1, 0, -1)
    return True


@pytest.mark.parametrize("mode", [0o700, 0o750])
@pytest.mark.parametrize("path", ["src", "src/d", "src/d/file"])
def test_permission_ends_at_once_even_in_a_busy_source(mount, path, mode):
    write({"d/file": "text"})
    os.chown(path, 0, 4242)
    mount("-o", "allow_other")
    with repeating(f"os.utime('{path}')"):
        for _ in range(200):
            os.chmod(path, 0o755)
            wait_until(lambda: guest_opens("view/d/file"))
            os.chmod(path, mode)
            assert not guest_opens("view/d/file")


@pytest.mark.parametrize("grant, credentials", [
    ("chgrp -R 4242 src/d; chmod -R g+rX src/d", "--groups=4242"),
    ("setfacl -R -m u:65534:rX src/d", "--clear-groups"),
    ("chown -R 65534 src/d", "--clear-groups"),
    ("true", "--clear-groups --inh-caps=+dac_read_search --ambient-caps=+dac_read_search"),
])
def test_permission_of_any_kind_holds_for_files_that_just_changed(mount, grant, credentials):
    write({"d/file": "text"})
    mount("-o", "allow_other")
    sh(f"chmod -R go= src/d; {grant}; sievefs sync view")
    assert sh(f"setpriv --reuid=65534 --regid=65534 {credentials} grep -r text view") == "view/d/file:text\n"


def test_a_guest_may_run_a_new_program_that_they_may_not_read(mount):
    mount("-o", "allow_other")
    sh("install -m 711 /bin/echo src")
    assert sh(f"{GUEST} env view/echo text") == "text\n"
    assert DENIED in sh(f"{GUEST} cat view/echo", status=1)


def test_a_first_visitor_is_let_in_while_the_root_changes(mount):
    write({"file": "text"})
    for _ in range(30):
        daemon = mount("-o", "allow_other")
        os.utime("src")
        assert stat.S_IMODE(os.stat("view").st_mode) == 0o755
        daemon.stop()


def test_without_allow_other_a_guest_gets_nothing(mount):
    write({"public": "text"})
    mount()
    assert DENIED in sh(f"{GUEST} cat view/public", status=1)


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
def test_with_allow_root_a_third_user_gets_nothing_that_root_has_cached(mount, mode):
    write({"d/public": "text"})
    os.chown("src", 65534, 65534)  # The kernel lets a directory's owner through without asking for its ACL.
    wait_for_timestamp_granularity()
    mount("-o", "allow_root", *mode)
    assert contents() == contents() == {"d/public": b"text"}
    for command in ("ls view", "ls view/d", "cat view/d/public", "stat view/d/public", "stat view/d"):
        assert DENIED in sh(f"! {GUEST} {command}")


@pytest.mark.parametrize("mode", [(), ("--immutable",)])
def test_one_who_mounts_anothers_files_gets_what_the_source_allows(mount, mode):
    write({name: "text\n" for name in ("public", "private", "denied", "granted", "open/a")})
    sh("""cd src; chmod 600 private granted; install /bin/echo program; chown 65534 ../view
          setfacl -m u:65534:--- denied; setfacl -m u:65534:r granted""")
    wait_for_timestamp_granularity()
    mount(*mode, prefix=AS_GUEST)
    probe = """for f in public private denied granted program open; do
                 for how in r w x; do test -$how $f && echo $f $how; done; head -c4 $f 2> /dev/null | wc -c
               done; (cd open && cat a); ./program runs; getfacl granted"""
    write({"probe": probe}, Path("."))
    assert sh(f"{GUEST} env -C view sh < probe") == sh(f"{GUEST} env -C src sh < probe")
    assert DENIED in sh(f"{GUEST} cat view/denied", status=1)
    sh(f"{GUEST} sh -c 'cd view/.splits && test -r plan.json && ! test -w plan.json && ! test -x plan.json'")
    if not mode:
        sh("setfacl -m u:65534:r src/private; setfacl -m u:65534:--- src/public")
        assert sh(f"{GUEST} cat view/private") == "text\n"
        assert DENIED in sh(f"{GUEST} cat view/public", status=1)


@pytest.mark.parametrize("user", [(), AS_GUEST], ids=["root", "ordinary"])
def test_one_who_mounts_anothers_files_walks_cached_paths_without_the_daemon(mount, user):
    write({"d/file": "text"})
    sh("chown -R 1234 src; chown 65534 view")
    wait_for_timestamp_granularity()
    daemon = mount(prefix=user)
    command = f"{' '.join(user)} stat -c %s view/d/file"
    sh(command)
    with daemon.frozen():
        assert run_with_timeout(command) == "4\n"
