"""--help, completion and the docs. unit/option_table_test.cpp ties the manual to the table."""

import os
import re
import shlex

import pytest
from harness import REPOSITORY, run, sh, write

COMMANDS = ["mount", "ls", "explain", "plan", "cat", "status", "sync", "reload", "exec"]
OPTION = r"((?:-\w, )?--[a-z-]+(?: [A-Z=]+)?)"


def help_of(*command):
    return run(*command, "--help").stdout.decode()


def render(page):
    return sh(f"LC_ALL=C MANWIDTH=400 man --warnings -l '{REPOSITORY}/man/{page}'")


def test_help_and_the_manual_have_the_same_options():
    helped = {option for command in COMMANDS
              for option in re.findall(rf"^ +{OPTION}  ?", help_of(command), re.MULTILINE)}
    section = render("sievefs.1").split("\nOPTIONS\n")[1].split("\nCONFIGURATION\n")[0]
    assert helped == set(re.findall(rf"^ {{7}}{OPTION}(?:\n {{14}}| +)", section, re.MULTILINE))
    assert "-o, --options LIST" in helped


@pytest.mark.parametrize("page", ["sievefs.1", "sievefs-plan.5"])
def test_the_manual_renders_without_warnings(page):
    assert render(page).startswith("SIEVEFS")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_examples_work(mount, command):
    write({"../data/2026/app.log": "line\n" * 1000, "../rules.toml": "glob = '*.log'", "../a.jpg": 1})
    if command in ("status", "sync", "reload"):
        mount()
    if command == "cat":
        run("plan", "data", "--splits", "3", "--cut", "lines", "--output", "plan")
    examples = help_of(command).split("Examples:\n")[1].split("\n\n")[0].splitlines()
    assert f"sievefs {command}" in help_of(command) and "sievefs" in examples[0]
    for example in examples:
        if example.startswith("  sievefs data view") and os.path.ismount("view"):
            sh("umount view")
        sh(example)


def test_the_version_is_the_same_everywhere():
    version = run("--version").stdout.decode().removeprefix("sievefs ").strip()
    version, _, commit = version.partition("+g")
    if (REPOSITORY / ".git").exists():
        head = sh(f"git -c safe.directory='*' -C '{REPOSITORY}' rev-parse HEAD")
        assert len(commit) >= 12 and head.startswith(commit.removesuffix("-dirty"))
    assert f"\n## {version}\n" in (REPOSITORY / "CHANGELOG.md").read_text()
    assert (REPOSITORY / "debian/changelog").read_text().startswith(f"sievefs ({version})")


@pytest.mark.parametrize("typed, offered", [
    ("s", ["src", "status", "sync"]),
    ("src v", ["view"]),
    ("src view --imm", ["--immutable"]),
    ("ls src --imm", []),
    ("plan src --o", ["--older", "--options", "--or", "--output"]),
    ("plan src --hadoop ", ["combine", "file"]),
    ("plan src --records f", ["fasta", "fastq"]),
    ("plan src --group s", ["stem"]),
    ("plan src --since r", ["reports"]),
    ("plan src --cut=l", ["lines"]),
    ("ls src --config r", ["reports", "rules.toml"]),
    ("ls src --min-size ", []),
    ("ls src -o ", []),
    ("ls -L s", ["src"]),
])
def test_completion(typed, offered):
    write({"../rules.toml": 0})
    line = f"sievefs {typed}"
    words = shlex.join(line.replace("=", " = ").split(" "))
    assert sorted(sh(f"""set +e; source /usr/share/bash-completion/bash_completion
        source '{REPOSITORY}/completion/sievefs.bash'
        COMP_LINE='{line}' COMP_POINT={len(line)} COMP_WORDS=({words})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _sievefs sievefs 2>/dev/null; echo "${{COMPREPLY[@]}}" """).split()) == offered


def test_each_promise_names_a_test_that_exists():
    tests = "".join(path.read_text() for path in (REPOSITORY / "tests/system").glob("test_*.py"))
    cells = re.findall(r"\| (`[^|]*`) \|$", (REPOSITORY / "docs/semantics.md").read_text(), re.MULTILINE)
    names = re.findall(r"`(\w+)`", "".join(cells))
    assert len(names) > 40
    assert [name for name in names if f"def test_{name}(" not in tests] == []
