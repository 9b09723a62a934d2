"""`sievefs explain`."""

import os

import pytest
from harness import ls, run, run_expecting_error, sh, walk, write

RULES = ("--config", "rules.toml", "--max-depth", "3")


@pytest.fixture(autouse=True)
def tree():
    write({"d/big.log": 2000, "d/small.log": 1, "d/other": 1, ".git/a.log": 2000, "bare/x": 1,
           "1/2/3/deep.log": 2000, "../rules.toml":
           "exclude = '.git'\n[[pool]]\nname = 'logs'\nglob = '*.log'\nmin-size = '1K'\n"})
    sh("ln -s d src/link; mkfifo src/fifo")


@pytest.mark.parametrize("path, verdict", [
    ("d/big.log", "visible in pool logs: matches glob '*.log' (rules.toml:4)"),
    ("d", "visible: a directory with 1 accepted file"),
    ("d/small.log", "hidden: fails min-size '1K' (rules.toml:5)"),
    ("d/other", "hidden: accepted by no pool; --keep-unpooled would keep it"),
    (".git/a.log", "hidden: below './.git': excluded by exclude '.git' (rules.toml:1)"),
    ("1/2/3/deep.log", "hidden: excluded by --max-depth '3' (command line)"),
    ("bare", "hidden: nothing below it is accepted; --keep-empty-dirs would show it"),
    ("link/big.log", "hidden: './link' is a symlink; ask about that, or about the path that it leads to"),
    ("fifo", "hidden: it is a device, a socket or a FIFO"),
    ("d/none", "hidden: it is not in the source"),
])
def test_verdicts(path, verdict):
    done = run("explain", "src", path, *RULES, status=int(verdict.startswith("hidden")))
    assert done.stdout.decode() == f"./{path}: {verdict}\n"


def test_a_path_may_be_typed_in_any_usual_way():
    ways = ["d/big.log", "./d/big.log", "/d/big.log", "src/d/big.log", os.path.abspath("src/d/big.log")]
    assert len(set(run("explain", "src", *ways, *RULES).stdout.splitlines())) == 1
    assert "not below the source" in run_expecting_error("explain", "src", "../x")


def test_it_agrees_with_ls_and_fails_if_any_path_is_hidden():
    lines = run("explain", "src", *walk("src"), *RULES, status=1).stdout.decode().splitlines()
    assert [line[2:].split(":")[0] for line in lines if ": visible" in line] == ls(*RULES)
