"""Which files are accepted, and into which pool."""

import os
import time

import pytest
from harness import (AS_GUEST, SRC, VIEW, export, ls, pieces, plan, run, run_expecting_error, sh, split_names, walk,
                     write)

TREE = {"a.log": 10, "B.LOG": 1024, "c.txt": 1000, "logs/d.log": 1536, "logs/old/e.log": 0,
        ".git/f.log": 5, "logs/.g.log": 5, "data/logs": 7}


def test_hadoop_filter_keys_are_a_whole_match_and_a_strict_size(mount):
    write({f"awd_{i % 3}/a9{i * 37:06}.txt": 1500 + 53 * i for i in range(436)})
    write({f"awd_2/a999645{i}.txt": size for i, size in enumerate([2499, 2500, 2501, 3100, 4800])})
    daemon = mount("-D", "filter.name=.*a999645.*", "-D", "filter.min.size=2500")
    wanted = [f"awd_2/a999645{i}.txt" for i in (2, 3, 4)]
    assert walk() == wanted
    assert os.listdir(VIEW) == ["awd_2"]
    assert [[row[0] for row in split] for split in pieces(VIEW / ".splits")] == [wanted]
    assert daemon.log() == "3 of 441 files (10.2 KiB) in 1 split; manifests in view/.splits\n"


@pytest.mark.parametrize("options, wanted", [
    ("--glob *.log", ".git/f.log a.log logs/.g.log logs/d.log logs/old/e.log"),
    ("--glob *.log --ignore-case --max-depth 1", "B.LOG a.log"),
    ("--glob logs/*.log", "logs/.g.log logs/d.log"),
    ("--glob logs/**/?.log", "logs/d.log logs/old/e.log"),
    ("--glob [a-c].{log,txt}", "a.log c.txt"),
    (r"--regex /logs/.*\.log --skip-hidden", "logs/d.log logs/old/e.log"),
    (r"--regex /a\.log --glob *.txt", "a.log c.txt"),
    ("--exclude logs --exclude .git", "B.LOG a.log c.txt"),
    ("--exclude logs/ --exclude-regex /[^d].*", "data/logs"),
    ("--exclude-regex /logs --glob *.log", ".git/f.log a.log"),
    ("--min-size 1k", "B.LOG logs/d.log"),
    ("--min-size 1KB --max-size 1KiB", "B.LOG c.txt"),
    ("--min-size 1.5K", "logs/d.log"),
    ("--max-size 0", "logs/old/e.log"),
    ("-D filter.min.size=1024", "logs/d.log"),
    ("-D mapred.input.dir.recursive=false", "B.LOG a.log c.txt"),
])
def test_rules(options, wanted):
    write(TREE)
    assert ls(*options.split()) == wanted.split()


@pytest.mark.parametrize("glob, name", [
    ("Priv\u00e9", "Prive\u0301/a"), ("Prive\u0301*", "Priv\u00e9e"), ("/\u00e9/\u00e9", "e\u0301/\u00e9"),
    ("[w] T", "[w] T"),
    ("caf?", "cafe\u0301"), ("caf[\u00e8\u00e9]", "cafe\u0301"), ("\u00e9*", "e\u0301\udcff"),
    ("[2019-01] *", "[2019-01] Tour/a"), ("{a,b}", "{a,b}"), ("a\\b", "a\\b"), ("{d/,x}", "e/d/a"), ("{d/,x}", "e/x"),
    ("\\!a", "!a"),
])
def test_a_glob_matches_either_normal_form_and_its_own_text(glob, name):
    write({name: 1, "other": 1})
    assert ls("--exclude", glob) == ["other"]


def test_a_glob_that_starts_with_the_sources_own_path_is_refused():
    assert "write '/d'" in run_expecting_error("ls", "src", "--exclude", SRC.absolute() / "d")


def test_rules_that_miss_their_mark_get_a_notice():
    write(TREE)
    assert run("ls", "src", "--glob", "*.log", "--glob", "a*", "--glob", "*.jpeg", "--exclude", "data").stderr == \
        "sievefs: --glob '*.jpeg' (command line) has matched nothing\n"
    assert "--exclude '.git' (command line) applies only to pool b, but matches files of others" in \
        run("ls", "src", *"--pool a --glob *.log --pool b --exclude .git".split()).stderr


@pytest.mark.parametrize("test", ["--glob /2026/**", "--glob 2026/*/*.{a,b}", "--regex /2026/.*", "--glob /*.csv",
                                  r"--regex /[^/]*\.csv", "--files-from list"])
def test_a_directory_in_which_nothing_could_match_is_never_read(test):
    write({"2026/01/x.a": 1, "2025/01/x.a": 1, "top.csv": 1, "../list": "top.csv"})
    sh("chmod 700 src/2025")
    assert len(run("ls", "src", *test.split(), prefix=AS_GUEST).stdout.split()) == 1


@pytest.mark.slow  # Nor does LeakSanitizer work under strace.
def test_ls_asks_for_no_files_attributes_unless_a_rule_needs_them():
    write(TREE | {".gitignore": "*.txt"})
    assert ".log" not in sh("strace -fe trace=statx,newfstatat sievefs ls src --gitignore 2>&1 >/dev/null")


def test_times(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Paris")
    midnight = 1767222000  # 2026-01-01 there.
    for name, mtime in {"before": midnight - 1, "at": midnight, "now": time.time() - 100}.items():
        write({name: 1})
        os.utime(SRC / name, (mtime, mtime))
    assert ls("--newer", "2026-01-01") == ["at", "now"]
    assert ls("--older", "2026-01-01") == ["before"]
    assert ls("--older", "2025-12-31T23:00:00.5Z") == ["at", "before"]
    assert ls("--older", f"@{midnight}") == ls("--older", "2026-01-01 00:00") == ["before"]
    for form in ("2026-01-01T00:00", "2026-01-01T00:00:00", "2025-12-31 23:00:00.000000000 +0000"):
        assert ls("--older", form) == ["before"]
    assert "now" in ls("--newer", "2w")
    assert ls("--newer", "2m") == ["now"]
    assert ls("--newer", "90s") == []


def test_a_file_joins_the_first_pool_that_accepts_it():
    write(TREE)
    rules = ("--skip-hidden --max-size 1K --pool big --min-size 1000 --glob *.txt --or --glob *.LOG "
             "--pool logs --glob *.log --or --glob *.txt").split()
    folder = export(*rules, "--keep-unpooled")
    assert [name.split("-")[0] for name in split_names(folder)] == ["big", "logs", "rest"]
    assert [[row[0] for row in split] for split in pieces(folder)] == [
        ["B.LOG", "c.txt"], ["a.log", "logs/old/e.log"], ["data/logs"]]
    assert "data/logs" not in ls(*rules)


def test_a_directory_that_one_pool_excludes_is_read_for_the_others():
    write(TREE)
    found = plan(*"--pool a --glob *.log --exclude logs --pool b --glob *.log".split())
    assert [split["files"] for split in found["splits"]] == [2, 3]


def test_paths_come_in_byte_order():
    names = ["a b", "a-b", "a.b", "a/b", "a/b.c/d", "a0", "é"]
    write({name if name != "a/b" else "a/b-": 1 for name in reversed(names)})
    assert ls() == [name if name != "a/b" else "a/b-" for name in names]


def test_special_files_are_skipped(mount):
    write({"file": 1})
    sh("cd src; mkfifo fifo; mknod null c 1 3")
    mount()
    assert os.listdir(VIEW) == ["file"]


def test_an_unreadable_directory_is_named_and_never_passed_over():
    write({"open/a": 1, "shut/b": 1, "unsearchable/c": 1})
    sh("chmod 700 src/shut; chmod 744 src/unsearchable; chmod 777 .")
    done = run("ls", "src", status=1, prefix=AS_GUEST)
    assert done.stdout == b"./open/a\n"
    assert done.stderr == "".join(f"sievefs: cannot read './{name}': Permission denied\n"
                                  for name in ("shut", "unsearchable"))
    assert "./shut" in run("plan", "src", status=1, prefix=AS_GUEST).stderr
    run("plan", "src", "--output", "plan", status=1, prefix=AS_GUEST)
    assert not os.path.exists("plan")
    run("ls", "src", "--exclude", "{shut,unsearchable}", prefix=AS_GUEST)


def test_when_nothing_is_accepted_the_busiest_rule_is_named():
    write(TREE)
    done = run("ls", "src", "--glob", "*.log", "--min-size", "1G")
    assert done.stdout == b""
    assert "5 paths such as './.git/f.log': fails --min-size '1G' (command line)" in done.stderr


@pytest.mark.parametrize("options, cause, fix", [
    ("--regex (", "missing )", "before a character"),
    ("--regex *.log", "'*.log'", "--glob"),
    ("--regex logs/.*", "'logs/.*'", "/logs/.*"),
    (r"--regex \.txt$", r"'\.txt$'", r".*\.txt"),
    ("--glob [a", "'[a'", "\\"),
    ("--min-size 2,500", "'2,500' is not a size", "2500"),
    ("--min-size -1", "'-1' is not a size", "2500"),
    ("--min-size 2K --max-size 1K", "no file can pass both", "swap"),
    ("--newer yesterday", "'yesterday' is not a time", "2026-01-31"),
    ("--max-depth 0", "depth 0", "at 1"),
    ("--min-sise 1", "unknown option '--min-sise'", "'--min-size'"),
    ("--ignore", "unknown option '--ignore'", "'--ignore-case'"),
    ("--format", "unknown option '--format'", "see `man sievefs`"),
    ("--seed", "unknown option '--seed'", "see `man sievefs`"),
    ("--exclude !keep.o", "negates only in", "--exclude-from"),
    ("--exclude-if-present a/b", "not a file name", "no '/'"),
    ("--glob", "--glob", "give G"),
    ("--glob=", "--glob", "G is empty"),
    ("--glob a.log b.log", "'b.log'", "quote patterns"),
    ("--or", "--or", "--pool NAME"),
    ("--pool a --pool a", "--pool 'a'", "--or"),
    ("--pool a/b", "not a pool name", "letters"),
    ("--pool a --or --glob x", "no test", "give it one"),
    ("--pool rest --keep-unpooled", "'rest'", "another name"),
    ("--splits 2 --split-size 1M", "conflicts", "drop one"),
    ("--splits 0", "--splits", "above 0"),
    ("--cut words", "'words'", "lines"),
    ("--hadoop file --cut lines", "conflicts with --hadoop", "drop one"),
    ("--locations x", "--locations", "--hadoop"),
    ("-D filter.nam=x", "unknown Hadoop key", "'filter.name'"),
    ("-D filter.name", "no value", "filter.name=VALUE"),
    ("-L -o allow_other", "--follow", "drop one"),
    ("--splits-dir a/b", "not a file name", "no '/'"),
    ("--json", "`sievefs mount` has no such option", "--help"),
])
def test_bad_usage_names_the_cause_and_the_fix(options, cause, fix):
    message = run_expecting_error("src", "view", *options.split())
    assert cause in message and fix in message
    assert not os.path.ismount(VIEW)


def test_a_misspelled_command_is_not_taken_for_a_source():
    assert "the nearest is 'plan'" in run_expecting_error("plna", "src")
    assert "the nearest is 'reload'" in run_expecting_error("relaod", "view")
