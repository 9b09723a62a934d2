"""--append-only --since follows a file by its content."""

import bz2
import gzip
import lzma
import os
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from chains import Chain, append
from harness import REPOSITORY, SRC, export, run, run_expecting_error, sh, split_names, wait_until, walk, write
from records import SPLITS, texts

SMALL = "1\n2\n"
LARGE = "".join(f"record {i}\n" for i in range(20_000))
SIZES = pytest.mark.parametrize("text", [SMALL, LARGE], ids=["small", "large"])


def start_chain(files, *options):
    write(files)
    chain = Chain("--append-only", *options)
    chain.next()
    return chain


@SIZES
@pytest.mark.parametrize("before, change", [
    ("", "mv a.log a.log.1"),
    ("", "mkdir archive; mv a.log archive/"),
    ("mv a.log a.log.part", "mv a.log.part a.log"),
    ("gzip a.log", "gunzip a.log.gz"),
    ("gzip a.log", "zcat a.log.gz | zstd > a.log.zst; rm a.log.gz"),
    ("gzip a.log", "zcat a.log.gz | xz > a.log.1.xz; rm a.log.gz"),
    ("gzip a.log", "touch a.log.gz"),
    ("gzip a.log", "mv a.log.gz a.log.2.gz"),
])
def test_a_moved_or_recompressed_file_gives_no_record_again(text, before, change):
    write({"a.log": text})
    sh(f"cd src; {before}")
    chain = start_chain({})
    sh(f"cd src; {change}")
    assert chain.next() == [] and chain.next() == []


@SIZES
@pytest.mark.parametrize("change", ["mv a.log b", "gzip a.log", "bzip2 a.log; mkdir old; mv a.log.bz2 old",
                                    "cp a.log a.log.1; : > a.log"])
def test_records_that_were_appended_before_a_rotation_come_once(mount, text, change):
    chain = start_chain({"a.log": text})
    append("a.log", "3\n4\n")
    sh(f"cd src; {change}")
    mount("--append-only", "--since", chain.latest)
    assert b"".join(texts()) == b"3\n4\n"
    assert run("cat", SPLITS, *split_names(SPLITS)).stdout == b"3\n4\n"
    assert chain.read_next_records() == "3\n4\n"
    assert chain.next() == []


def test_a_compressed_table_resumes_under_its_header():
    chain = start_chain({"a.csv": 'id,text\n1,"a\nb"\n2,"c\n'}, "--header")
    append("a.csv", 'd"\n')
    sh("gzip src/a.csv")
    assert chain.read_next_records() == 'id,text\n2,"c\nd"\n'


def test_a_compressed_file_that_gains_a_stream_gives_its_new_records():
    chain = start_chain({"a.gz": gzip.compress(b"one\n")})
    sh("echo two | gzip >> src/a.gz")
    assert chain.read_next_records() == "two\n"


def test_a_file_can_move_to_another_pool():
    chain = start_chain({"a.log": SMALL}, "--pool", "live", "--glob", "*.log", "--pool", "archive")
    sh("echo 3 >> src/a.log; gzip src/a.log")
    assert chain.read_next_records() == "3\n"


@SIZES
def test_a_compressed_file_with_other_records_of_the_same_length_is_new(text):
    chain = start_chain({"a.log": text})
    other = text.replace("2", "7")
    os.remove(SRC / "a.log")
    write({"a.log.gz": gzip.compress(other.encode())})
    assert chain.read_next_records() == other


@pytest.mark.parametrize("padding", [1000, 100_000])
@pytest.mark.parametrize("change, name", [("rm a.log", "b.log"), ("mv a.log a.log.1", "a.log")])
def test_files_that_differ_only_in_the_middle_are_different_files(padding, change, name):
    def make_text(middle):
        return "idle\n" * padding + middle + "idle\n" * padding

    chain = start_chain({"a.log": make_text("old\n")})
    sh(f"cd src; {change}")
    write({name: make_text("new\n") + "more\n"})
    assert chain.read_next_records() == make_text("new\n") + "more\n"


def test_a_long_text_identifies_a_file_under_any_name():
    chain = start_chain({"a.log": LARGE})
    sh("echo 3 | cat src/a.log - | xz > src/unrelated; rm src/a.log")
    assert chain.read_next_records() == "3\n"


def test_a_short_text_does_not_identify_a_deleted_file():
    chain = start_chain({"web/job1.log": "starting\nready\n", "kept.log": "x\n"})
    sh("rm src/web/job1.log; sleep 0.02")
    write({"db/job2.log": "starting\nready\ndone\n"})
    assert "'./db/job2.log' starts with all that was held of './web/job1.log'" in chain.get_next_error()
    chain.next("--exclude", "db")
    assert chain.read_next_records() == "starting\nready\ndone\n"


@pytest.mark.parametrize("options", ["", "extension .log", "addextension .log", "compress"])
def test_a_quiet_log_expires_without_an_error(options):
    chain = start_chain({"b.log": "one\n"})
    Path("rotate.conf").write_text(f"{SRC.absolute()}/b.log {{\nrotate 1\ncreate\n{options}\n}}\n")
    for text in ("", "", "two\n", "three\n", ""):
        append("b.log", text)
        sh("logrotate --force --state state rotate.conf")
        assert chain.read_next_records() == text


def test_an_edited_file_with_a_numbered_name_is_an_error():
    chain = start_chain({"part-0001.csv": SMALL})
    sh("sed -i 1d src/part-0001.csv")
    assert "'./part-0001.csv' has been truncated or replaced" in chain.get_next_error()


def test_tables_of_only_a_header_are_never_ambiguous():
    chain = start_chain({"b.csv": "id,v\n", "b.csv.1": "id,v\n"}, "--header")
    sh("echo 1,a >> src/b.csv.1; touch -d @5 src/b.csv")
    assert chain.read_next_records() == "id,v\n1,a\n"


def test_json_lines_with_a_truncated_first_line_may_grow():
    chain = start_chain({"a.jsonl": '{"a":1,"b":\n' + '{"a":1}\n' * 2000})
    append("a.jsonl", "{}\n")
    assert chain.read_next_records() == "{}\n"


def test_rows_after_a_quoted_windows_path_are_not_withheld_silently():
    write({"a.csv": 'id,path,n\n1,"C:\\a, b\\",x\n2,b,y\n3,c,z\n4,d,z\n5,e,z\n'})
    assert "--quote" in run_expecting_error("plan", "src", "--append-only", status=1)
    assert Chain("--append-only", "--quote", '"').read_next_records() == (SRC / "a.csv").read_text()


def test_identical_files_are_each_given_once():
    chain = start_chain({"status-20260101": "ok\n", "status-20260102": "ok\n"})
    for day in range(3, 8):
        write({f"status-2026010{day}": "ok\n"})
        os.utime(SRC / f"status-2026010{day}", (0, day))
        os.remove(SRC / f"status-2026010{day - 2}")
        assert chain.read_next_records() == "ok\n"


def test_each_log_that_starts_with_a_banner_gives_it_once():
    chain = start_chain({"a.log": "banner\n"})
    Path("rotate.conf").write_text(f"{SRC.absolute()}/a.log {{\nrotate 2\ncompress\ncreate\n}}\n")
    for extra in ("", "", "x\n", "", "", "", "y\n", ""):
        append("a.log", extra)
        sh("logrotate --force --state state rotate.conf")
        append("a.log", "banner\n")
        assert sorted(chain.read_next_records().split()) == ["banner", *extra.split()]


@pytest.mark.parametrize("change, message", [
    ("cp a.log a.log.1", "'./a.log.1' is a copy of './a.log'"),
    ("cp -p a.log a.log.1; echo 3 >> a.log", "'./a.log.1' is a copy of './a.log'"),
    ("mkdir old; cp a.log old/a.log.1", "'./old/a.log.1' is a copy of './a.log'"),
    ("mkdir old; echo 3 >> a.log; gzip < a.log > old/a.log.gz", "'./old/a.log.gz' is a copy of './a.log'"),
    ("cp a.log a-20270108.log", "'./a-20270108.log' is a copy of './a.log'"),
    ("gzip -k a.log", "'./a.log.gz' is a copy of './a.log'"),
    ("mv a.log a.log.1; gzip -k a.log.1", "is a copy of './a.log.1"),
    ("sed -i 1d a.log; echo 3 >> a.log", "'./a.log' has been truncated or replaced"),
])
@SIZES
def test_an_ambiguous_file_is_an_error_that_names_it(text, change, message):
    chain = start_chain({"a.log": text})
    sh(f"cd src; {change}")
    assert message in chain.get_next_error()


def test_a_line_that_was_held_unfinished_and_then_continues_is_an_error():
    chain = start_chain({"a.log.gz": gzip.compress(b"1\n2")})
    sh("gunzip src/a.log.gz")
    assert chain.next() == []
    append("a.log", "3\n")
    assert "'./a.log' continues a line" in chain.get_next_error()


@pytest.mark.parametrize("change, tail", [("printf 3 >> src/a.log", "3\n"), ("touch -d @5 src/a.log", "")])
def test_the_last_plan_of_a_chain_gives_only_the_unfinished_tail(change, tail):
    write({"a.log": SMALL})
    chain = Chain()
    chain.next("--append-only")
    sh(change)
    assert chain.next("--append-only") == []
    assert chain.read_next_records() == tail


def test_plans_of_an_empty_source_do_not_count_as_absences():
    chain = start_chain({"a.log": SMALL})
    sh("mv src/a.log .")
    for _ in range(9):
        assert chain.next() == []
    assert (chain.latest / "history").read_text().split("\t")[6:] == ["0\n"]
    sh("mv a.log src")
    assert chain.next() == []


@pytest.mark.parametrize("plan_count, days, is_forgotten", [(9, 29, False), (6, 31, False), (7, 31, True)])
def test_a_missing_file_is_forgotten_after_both_seven_plans_and_30_days(plan_count, days, is_forgotten):
    chain = start_chain({"a.log": SMALL, "b.log": "b\n"})
    sh("mv src/a.log .")
    for _ in range(plan_count):
        chain.next()
    chain.age_history(days)
    chain.next()
    sh("mv a.log src")
    assert chain.read_next_records() == (SMALL if is_forgotten else "")


def test_a_chain_can_start_from_a_mount(mount):
    write({"a.log.gz": gzip.compress(SMALL.encode())})
    mount("--append-only")
    sh(f"mkdir copy; rsync -a --chmod=u+w --exclude lines --exclude tar {SPLITS}/ copy; gunzip src/a.log.gz")
    assert split_names(export("--append-only", "--since", "copy")) == []


def test_a_growing_file_is_not_read_again_from_its_start():
    chain = start_chain({"a.log": LARGE * 20, "a.log.1.gz": gzip.compress(random.randbytes(1 << 20).hex().encode())})
    sh("echo more >> src/a.log; mv src/a.log.1.gz src/a.log.2.gz")
    sh(f"strace -f -qq -e trace=pread64,preadv2 -o calls env ASAN_OPTIONS=detect_leaks=0 "
       f"sievefs plan src --append-only --since {chain.latest} --output next")
    assert 0 < sum(map(int, re.findall(r"= (\d+)$", Path("calls").read_text(), re.MULTILINE))) < 500_000
    assert run("cat", "next", 0).stdout == b"more\n"


def restore_stored_chain(name):
    """Release 0.2.0 made the stored plan from these files: the first of a chain, with cuts, or the second."""
    write({"a.log": LARGE, "a.log.1": "old 1\n", "b.log": "b\n",
           "a.log.2.gz": bytes.fromhex("1f8b0800000000000203cbcf495130e20200bb1d0e9506000000")})
    for index, path in enumerate(walk(SRC)):
        os.utime(SRC / path, (0, 1767225600 + index))
    chain = Chain("--append-only")
    chain.latest = Path(shutil.copytree(REPOSITORY / "tests/stored" / name, "earlier"))
    sh("sed -i s:/srv/data:$PWD/src: earlier/plan.json")
    return chain


@pytest.mark.parametrize("name", ["plan-2-rotation-first", "plan-2-rotation-second"])
def test_a_chain_of_release_0_2_continues_through_a_rotation(name):
    chain = restore_stored_chain(name)
    sh("""cd src; echo late >> a.log; echo c >> b.log; mv a.log.2.gz a.log.3.gz; gzip < a.log.1 > a.log.2.gz
          gzip < a.log > a.log.1.gz; rm a.log.1; echo new > a.log""")
    assert sorted(chain.read_next_records().split()) == ["c", "late", "new"]
    sh("gunzip src/*.gz")
    assert chain.next() == []


def test_a_file_that_release_0_2_held_compressed_cannot_be_followed_by_the_very_next_plan():
    chain = restore_stored_chain("plan-2-rotation-second")
    sh("gunzip src/a.log.2.gz")
    assert "'./a.log.2' has changed, but the earlier plan has no hash of it" in chain.get_next_error()


@pytest.mark.parametrize("options", ["create", "nocreate", "create compress", "create compress delaycompress",
                                     "nocreate compress delaycompress", "create dateext", "create dateext compress"])
def test_logrotate_gives_each_line_once(options):
    """The writer runs throughout. As a daemon does, it reopens its log when postrotate tells it to."""
    Path("writer.py").write_text("""
import itertools, os, time
log = None
for number in itertools.count():
    if os.path.exists("stop"):
        break
    if log is None or os.path.exists("reopen"):
        log = open("src/a.log", "ab", buffering=0)
        if os.path.exists("reopen"):
            os.remove("reopen")
    log.write(b"line %d " % number)
    time.sleep(0.0002)
    log.write(b"of the log\\n")
print(number)
""")
    here = Path.cwd()
    chain, lines = Chain("--append-only", "--cut", "lines", "--split-size", "4K"), []
    with subprocess.Popen([sys.executable, "writer.py"], stdout=subprocess.PIPE) as writer:
        try:
            for round_number in range(20):
                wait_until(lambda: (SRC / "a.log").exists() and (SRC / "a.log").stat().st_size > 0)
                Path("rotate.conf").write_text("\n".join([
                    f"{here}/src/a.log {{", "rotate 4", *options.split(),
                    f"dateformat -%Y%m%d{round_number:02}", "postrotate",
                    f"touch {here}/reopen; while [ -e {here}/reopen ]; do sleep 0.005; done", "endscript", "}", ""]))
                sh("logrotate --force --state state rotate.conf")
                lines += chain.read_next_records().splitlines()
        finally:
            Path("stop").touch()
        line_count = int(writer.stdout.read())
    lines += chain.read_next_records().splitlines()
    assert len(walk(SRC)) >= 5
    assert sorted(lines) == sorted(f"line {number} of the log" for number in range(line_count))


CODECS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


class Logs:
    """Changes the source at random, and knows every record that has been completed."""

    def __init__(self, rng, has_short_files):
        self.has_short_files = has_short_files
        self.rng, self.counter, self.texts, self.records = rng, 0, {}, []
        self.banner = "".join(f"banner line {i:03}\n" for i in range(70))

    def make_name(self):
        self.counter += 1
        return f"{self.rng.choice('xyz')}/log{self.counter}x"

    def add_text(self, name, text):
        start = self.texts[name].rfind("\n") + 1
        self.texts[name] += text
        self.records += self.texts[name][start:].split("\n")[:-1]
        append(name, text)

    def create(self, name):
        self.texts[name] = ""
        self.add_text(name, self.rng.choice(["", self.banner]))
        if not self.has_short_files:
            self.append_records(name, 500)

    def append_records(self, name, count=None):
        count = count or self.rng.choice([1, 1, 5, 100, 6000])
        text = "".join(f"record {self.counter + i}\n" for i in range(count))
        self.counter += count
        self.add_text(name, text + self.rng.choice(["", f"tail {self.counter} "]))

    def finish(self, name):
        if self.texts[name] and not self.texts[name].endswith("\n"):
            self.add_text(name, "end\n")

    def rename(self, name, new_name):
        os.renames(SRC / name, SRC / new_name)
        self.texts[new_name] = self.texts.pop(name)

    def recode(self, name):
        self.finish(name)
        suffix = self.rng.choice(list(CODECS))
        new_name = re.sub(r"\.(gz|bz2|xz)$", "", name) + suffix
        text = self.texts[new_name] = self.texts.pop(name)
        os.remove(SRC / name)
        write({new_name: CODECS[suffix](text.encode())})

    def rotate(self, name, copies):
        self.finish(name)
        self.counter += 1
        rotated = f"{name}.{self.counter}"
        if copies:
            shutil.copyfile(SRC / name, SRC / rotated)
            os.truncate(SRC / name, 0)
            self.texts[rotated] = self.texts[name]
        else:
            self.rename(name, rotated)
        self.create(name)

    def change(self):
        action = self.rng.choice(["create", "append", "append", "append", "move", "recode", "rotate", "copytruncate",
                                  "touch"])
        plain = [name for name in self.texts if not name.endswith((".gz", ".bz2", ".xz"))]
        if action == "create" or not plain:
            self.create(self.make_name())
        elif action == "append":
            self.append_records(self.rng.choice(plain))
        elif action in ("rotate", "copytruncate"):
            self.rotate(self.rng.choice(plain), action == "copytruncate")
        elif action == "move":
            name = self.rng.choice(list(self.texts))
            self.rename(name, self.make_name() + ("" if name in plain else Path(name).suffix))
        elif action == "recode":
            self.recode(self.rng.choice(list(self.texts)))
        else:
            os.utime(SRC / self.rng.choice(list(self.texts)), ns=(0, time.time_ns()))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("SIEVEFS_ROTATION_SEEDS", 18))))
def test_random_changes_give_each_record_once_or_an_error_that_names_the_file(seed):
    write({"anchor": ""})  # os.renames() would otherwise remove the source.
    logs, found, since = Logs(random.Random(seed), has_short_files=seed % 3 == 0), [], ()
    packing = ("--cut", "lines", "--split-size", "30K") if seed % 2 else ()
    for round_number in range(25):
        for _ in range(logs.rng.randrange(1, 6)):
            logs.change()
        output = Path(f"plan{round_number}")
        done = subprocess.run(["sievefs", "plan", "src", "--append-only", "--output", output, *packing, *since],
                              capture_output=True, text=True, check=False)
        if done.returncode != 0:
            # Only a file whose held text is short, or just the common banner, can be ambiguous.
            named = re.match(r"sievefs: '\./([^']*)' (is a copy of|starts with all that was held)", done.stderr)
            assert logs.has_short_files and named and named[1] in logs.texts, done.stderr
            return
        if names := split_names(output):
            found += run("cat", output, *names).stdout.decode().splitlines()
        assert sorted(found) == sorted(logs.records), f"round {round_number}"
        since = ("--since", output)
