"""The syntax of exclude files, path lists, markers, globs and regexes."""

import os
import random
import re
from itertools import product
from pathlib import Path

import pytest
from harness import SRC, ls, plan, run, run_expecting_error, sh, walk, write

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


@pytest.mark.parametrize("line, fix", [
    *((line, "relative to the source") for line in (
        "~/.cache/", "!~/keep", "~alice/.cache", "$HOME/x", "${HOME}/x", "/home/$USER", r"%APPDATA%\x")),
    *((line, "quotes match literally") for line in ('"a b/*"', "'*.o'", '"a b"/*', 'd/"a b"', '!"a b" ')),
    *((line, "write '/' between directories") for line in (
        r"a\*.lock", r"bin\Debug", "obj\\", r"a\.cache", r"C:\Users\a", "a\\\u00e9")),
    *((line, "whitespace") for line in ("  *.o", "\t*.o", "*.o\t")),
    ("*.o  # objects", "on its own line"),
    ("a[bc", "unclosed '['"),
    ("!./a", "write '!/a'"),
    ("*.o\r\r", "lone CR"),
    ("# comment\r*.o\r", "lone CR"),
])
def test_exclude_line_in_foreign_syntax_is_rejected_with_the_fix(line, fix):
    write({"../rules": f"# first\n{line}\n"})
    message = run_expecting_error("ls", "src", "--exclude-from", "rules")
    assert "rules:2: " in message and fix in message


def test_exclude_lines_of_common_templates_match_as_in_git():
    matches = {
        "Icon[\r]": "Icon\r", "d/Icon\r\r": "d/Icon\r", "~$*": "~$a.doc", "*~": "a~", "~tmp/": "~tmp/a",
        "$RECYCLE.BIN/": "$RECYCLE.BIN/a", "$tf/": "$tf/a", "*$py.class": "a$py.class", r"\#*\#": "#a#",
        r".\#*": ".#a", r"*\.log": "a.log", r"\~/x": "~/x", r"\$HOME/x": "$HOME/x", r'\"q"': '"q"', "it's": "it's",
        "a[*].lock": "a*.lock", r"b\\c": r"b\c", r"\ lead": " lead", r"trail\ ": "trail ", r"a \# b": "a # b",
        r"\[1]": "[1]", r"x[\w]": "xw", r"\{a,b}": "{a,b}"}
    write({name: 1 for name in [*matches.values(), "Icon", "a.lock"]})
    write({"../rules": "  # an indented comment\n# ~/.cache and \"$HOME\\x\"\n" + "\n".join(matches) + "\n"})
    sh("git init -q src")
    listed_by_git = sh("git -C src ls-files -oz --exclude-from ../rules").split("\0")[:-1]
    assert ls("--exclude-from", "rules", "--exclude", ".git") == listed_by_git == ["Icon", "a.lock"]


def test_marker_with_a_signature_is_rejected_with_the_fix():
    message = run_expecting_error("ls", "src", "--exclude-if-present", "CACHEDIR.TAG:Signature: 8a477f59")
    assert "give only the file name, 'CACHEDIR.TAG'" in message


@pytest.mark.parametrize("option", ["--files-from", "--exclude-from"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["a.o\n", "a.o\r\nb.o\r\n"])
def test_utf16_file_is_rejected_by_name(option, encoding, text):
    write({"a.o": 1, "secret": 1, "../rules": text.encode(encoding)})
    assert "the encoding is UTF-16" in run_expecting_error("ls", "src", option, "rules")


@pytest.mark.parametrize("listed, stored", [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_list_matches_accents_in_either_normal_form(mount, listed, stored):
    expected = [f"{stored}.txt", f"{stored}/d/{listed}", f"whole/{stored}/a"]
    write({name: 1 for name in [*expected, "cafe.txt", f"{stored}/other"]})
    write({"../list": f"{listed}.txt\n{listed}/d/{listed}\nwhole/{listed}\n"})
    assert run("ls", "src", "--files-from", "list").stderr == ""
    mount("--files-from", "list")
    assert walk() == expected


def test_nul_separated_list_matches_exactly():
    write({name: 1 for name in (COMPOSED, DECOMPOSED, "a\tb", r"a\tb", "q", '"q"')})
    write({"../list": f'{DECOMPOSED}\0./a\\tb\0"q"\0'})
    assert ls("--files-from", "list") == ['"q"', r"a\tb", DECOMPOSED]


@pytest.mark.parametrize("command", ["git -C src ls-files -o", "sievefs ls src --exclude .git",
                                     "cd src; find . -type f ! -path './.git/*' ! -name '*[[:cntrl:]]*'"])
def test_output_of_other_commands_is_a_valid_list(command):
    names = [f"{COMPOSED}/{DECOMPOSED}", r"back\slash", r"a\101", 'quo"te', "space ", os.fsdecode(b"latin\xe9")]
    if "find" not in command:
        names += ["tab\tname", "new\nline/a", "Icon\r", "bell\a"]
    write({name: 1 for name in names})
    sh(f"git init -q src; ({command}) > list")
    write({"unlisted": 1, "aA": 1, "space": 1})
    assert ls("--files-from", "list") == sorted(names, key=os.fsencode)
    assert run("ls", "src", "--files-from", "list").stderr == ""


@pytest.mark.parametrize("text, cause", [
    ("d/a \n", "'./d/a' exists, but the line has leading or trailing whitespace"),
    ("\td/a\n", "'./d/a' exists, but the line has leading or trailing whitespace"),
    (".\\d\\a\r\n", "'./d/a' exists, but the line has backslashes"),
    ("Icon\r\n", "the file name ends with a CR"),
    (f"{COMPOSED}\0", "another Unicode normal form"),
    ('"missing\\303\\251"\n', "lacks 1 listed path: './missing\u00e9' (list:1)"),
])
def test_notice_for_a_missing_path_names_the_cause(text, cause):
    write({"d/a": 1, "Icon\r": 1, DECOMPOSED: 1, "../list": text})
    result = run("ls", "src", "--files-from", "list")
    assert result.stdout == b"" and cause in result.stderr


def test_listed_path_in_an_excluded_directory_is_not_reported_missing():
    write({f"d/{DECOMPOSED}": 1, "d/a\tb": 1, "a": 1, "../list": f"a\nd/{DECOMPOSED}\n./d/a\\tb\n"})
    assert run("ls", "src", "--files-from", "list", "--exclude", "d").stderr == ""


def test_alternative_with_both_letter_cases_keeps_both():
    write({name: 1 for name in ("x.c", "x.C", "x.h", "x.k", "x.\u212a")})
    assert ls("--glob", "*.{c,[cC]}") == ls("--regex", r".*\.(c|[cC])") == ls("--regex", r"/x\.c|/x\.(?i:c)") == \
        ["x.C", "x.c"]
    assert ls("--exclude", "*.{[a-k],[cC]}") == ls("--exclude-regex", r".*\.([a-k]|[cC])") == ["x.\u212a"]
    assert ls("--regex", r".*\.(h|[kK])") == ["x.h", "x.k"]
    assert len(plan("--partition", r"/(x)\.(?:c|[cC])", "--glob", "x.[cC]")["splits"]) == 1


def test_alternation_operator_is_literal_in_classes_and_quotes():
    write({"|": 1, "a|b": 1, "(": 1, "a": 1})
    assert ls("--regex", r"/[]|]|/\Qa|b\E") == ls("--regex", r"/\||/[[:alpha:]][[:digit:]|]b") == ["a|b", "|"]


def test_anchored_byte_regex_with_a_common_prefix():
    names = [os.fsdecode(name) for name in (b"\xffa", b"\xffb")]
    write({name: 1 for name in [*names, "\u00ffa"]})
    assert ls("--regex", r"^(?:/\xffa|/\xffb)") == ls("--regex", r"^/\xffa|^/\xffb") == names


def generate_regex(rng, depth=0):
    def generate_atom():
        if depth < 2 and rng.random() < 0.25:
            return f"{rng.choice(['(', '(?:', '(?i:'])}{generate_regex(rng, depth + 1)})"
        return rng.choice(["a", "A", "b", "[aA]", "[bB]", "[ab]", "[^a]", "."]) + rng.choice(["", "", "", "?", "+"])

    return "|".join("".join(generate_atom() for _ in range(rng.choice([1, 1, 2]))) for _ in range(rng.randint(1, 3)))


def test_random_alternations_match_as_in_python():
    names = ["".join(letters) for length in (1, 2, 3) for letters in product("ABab", repeat=length)]
    rng = random.Random(1)
    regexes = [f"/{index}/(?:{generate_regex(rng)})" for index in range(300)]
    sh("mount -t tmpfs none src")
    for index in range(len(regexes)):
        (SRC / str(index)).mkdir()
        for name in names:
            Path(SRC, str(index), name).touch()
    expected = [f"{index}/{name}" for index, regex in enumerate(regexes) for name in names
                if re.fullmatch(regex, f"/{index}/{name}")]
    assert ls(*(f"--regex={regex}" for regex in regexes)) == sorted(expected)
