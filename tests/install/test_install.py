"""Installing the last commit as docs/install.md says, into an overlay that is then dropped."""

import os
import subprocess
import tempfile

import pytest
from harness import GUEST, REPOSITORY, code_block, sh, write

OVERLAY = """
mount -t tmpfs none layers
for top in usr var etc; do
  mkdir layers/$top layers/$top.work
  mount -t overlay none -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
done
rm -f /etc/dpkg/dpkg.cfg.d/*  # Slim images drop man pages.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
sudo() { "$@"; }
"""

# The package would only strip it again, and it takes long to compile.
WITHOUT_DEBUG_INFO = {"DEB_CXXFLAGS_STRIP": "-g", "DEB_BUILD_OPTIONS": "nostrip"}

USE = f"""
sievefs src view --glob '*.log' && ls view && umount view
mount -t fuse.sievefs src view -o 'regex=/a{{1,3}}.txt' && ls view && umount view
chown 65534 view
{GUEST} sh -c 'sievefs src view --glob "*.log" && cat view/* && fusermount3 -u view'
command -v sievefs
man -w sievefs sievefs-plan | xargs -n 1 basename -s .gz
source /usr/share/bash-completion/bash_completion; __load_completion sievefs; complete -p sievefs
"""


@pytest.fixture(scope="module", params=[("From a Debian package", "/usr"), ("With meson", "/usr/local")],
                ids=["deb", "meson"])
def built(request):
    """Runs the steps that need no root in a fresh clone; gives that, the rest, and the prefix."""
    heading, prefix = request.param
    steps = code_block("docs/install.md", heading).splitlines()
    environment = os.environ | WITHOUT_DEBUG_INFO
    if os.environ.get("CI"):
        # With the very flags of the build that CI has just tested, ccache has every object already.
        steps = [f"{step} --werror" if step.startswith("meson setup") else step for step in steps]
        steps.insert(0, "sed -i 's/--buildtype=release/& --werror/' debian/rules")
        # debhelper gives the build a home of its own.
        environment |= {"DEB_CXXFLAGS_SET": "", "DEB_CPPFLAGS_SET": "", "CCACHE_DIR": sh("ccache -k cache_dir").strip()}
    with tempfile.TemporaryDirectory(prefix="sievefs-clone-") as folder:
        sh(f"cd {folder}; export GIT_CONFIG_GLOBAL=$PWD/config; git config --global safe.directory '*'; "
           f"git clone -q '{REPOSITORY.as_uri()}' sievefs")
        subprocess.run(["bash", "-e", "-c", "\n".join(step for step in steps if not step.startswith("sudo"))],
                       cwd=f"{folder}/sievefs", env=environment, check=True, timeout=2400)
        yield f"{folder}/sievefs", steps[-1], prefix


def test_the_installed_program_mounts_for_root_and_for_an_ordinary_user(built):
    clone, install, prefix = built
    write({"a.log": "text\n", "aa.txt": 1,
           "../script": f"mkdir layers {OVERLAY} (cd {clone}; {install}) >&2; rm -r {clone} {USE}"})
    assert sh("unshare -m bash -e script 2>log || cat log").splitlines() == [
        "a.log", "aa.txt", "text", f"{prefix}/bin/sievefs", "sievefs.1", "sievefs-plan.5",
        "complete -F _sievefs sievefs"]
