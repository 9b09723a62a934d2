"""The commands in the docs and the examples, run as they stand."""

import configparser
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from harness import GUEST, REPOSITORY, SPLIT, code_block, contents, pieces, repeating, sh, walk, write

HERE = Path(".")
FILMS = {"a/Film.MKV": 60 << 20, "a/Sample.mkv": 60 << 20, "a/trailer.mp4": 1 << 20, "a/Film.nfo": 9,
         "incomplete/b.mp4": 60 << 20}


def follow(heading):
    """What the recipe prints as its result."""
    return subprocess.check_output(["bash", "-e", "-c", code_block("docs/recipes.md", heading)],
                                   stdin=subprocess.DEVNULL, text=True, timeout=200,
                                   env=os.environ | {"PARALLEL_SHELL": "bash"})


def test_a_media_library():
    write(FILMS, Path("media"))
    follow("A media library")
    assert sh(f"{GUEST} find view -type f -readable") == "view/a/Film.MKV\n"


def test_a_filtered_backup():
    write({"p/main.c": "code", "p/main.o": 1, "p/.git/HEAD": 1, "disk.img": 101 << 20,
           "p/.gitignore": "*.o", "cache/.nobackup": 1}, Path("projects"))
    write({"backup/deleted": 1}, HERE)
    follow("A filtered backup")
    assert contents("backup") == {"p/main.c": b"code", "p/.gitignore": b"*.o"}


@pytest.mark.parametrize("mishap", ["rmdir projects", "true", "touch projects/a; export TMPDIR=/none"])
def test_a_backup_survives_a_view_that_fails_or_is_empty(mishap):
    write({"backup/precious": "x"}, HERE)
    recipe = code_block("docs/recipes.md", "A filtered backup")
    assert sh(f"set +e; mkdir projects; {mishap}\n{recipe}\necho status $?").split()[-1] != "0"
    assert contents("backup") == {"precious": b"x"}


RECIPES = re.findall(r"^## (.*)", (REPOSITORY / "docs/recipes.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize("heading", RECIPES)
def test_nothing_in_a_recipe_runs_after_sievefs_has_failed(heading):
    """It is pasted into a shell that does not stop at errors, with no source."""
    traps = "".join(f"{tool}() {{ echo {tool} >> ran; }}\n"
                    for tool in ("parallel", "python3", "awk", "make", "xargs", "fusermount3", "cd"))
    output = sh(f"set +e\n{traps}{code_block('docs/recipes.md', heading)}\ntrue")
    assert output.count("sievefs: ") == 1 and not Path("ran").exists()


def make_live_logs(folder):
    """3,000 errors. Gives a writer that adds none, and is often in mid-line."""
    write({name: "ok\nERROR\n" * 500 for name in ("app.log", *(f"app.log.{i}" for i in range(1, 6)))}, Path(folder))
    sh(f"cd {folder}; gzip app.log.2; zstd -q --rm app.log.3; xz app.log.4; gzip app.log.5; mv app.log.5.gz app.log.5")
    return repeating(f"f = open('{folder}/app.log', 'a'); f.write('o'); f.flush(); f.write('k\\n'); f.close()")


def test_live_logs():
    with make_live_logs("logs"):
        assert follow("Live logs in parallel") == "3000\n"


def test_the_readmes_example():
    session = (REPOSITORY / "README.md").read_text().split("```console\n")[1].split("```")[0]
    *commands, count, unmount, search = re.findall(r"^\$ (.*)", session, re.MULTILINE)
    write_photos(200)
    with make_live_logs("logs"):
        assert ".cls\n" in sh("\n".join(commands))
        assert sum(map(int, sh(count.replace("parallel", "parallel --will-cite")).split())) == 3000
        sh(unmount)
    write({".gitignore": "*.o", "a.c": "TODO", "a.o": "TODO"}, Path("project"))
    assert sh(search) == "a.c:TODO\n"


def write_photos(count):
    write({f"{kind}/{i}.{suffix}": "x" for kind in ("cats", "dogs") for i in range(count) for suffix in ("cls", "jpg")},
          Path("photos"))


def write_program(name, body):
    write({name: f"#!/bin/bash\n{body}\n"}, HERE)
    os.chmod(name, 0o755)


def test_a_training_set():
    write_photos(500)
    write({"train.py": "import sys, tarfile\nfor shard in sys.argv[1:]: print(*tarfile.open(shard).getnames())"}, HERE)
    names = follow("A training set with a held-out share").split()
    assert [name.replace(".cls", ".jpg") for name in names[::2]] == names[1::2]
    assert 930 < len(set(names)) / 2 < 970 and {name[:4] for name in names[:40]} == {"cats", "dogs"}


def test_paired_reads():
    pairs = [[f"run {i % 2}/s{i}_L001_R{read}_001.fastq.gz" for read in (1, 2)] for i in range(8)]
    write({name: 100 * i + len(name) for i, pair in enumerate(pairs) for name in pair}, Path("reads"))
    write_program("align", 'test -f "$2" && echo "$1+$2"')
    assert sorted(follow("Paired reads on a cluster").splitlines()) == sorted(f"./{one}+./{two}" for one, two in pairs)


def test_a_daily_run():
    write_program("load", 'test ! -e broken && cat "$1"')
    write({"logs/1.log": "a\nb"}, HERE)
    assert [follow("A daily run over what is new") for _ in range(2)] == ["a\n", ""]
    sh("echo >> logs/1.log; echo c > logs/0.log; touch -d @5 logs/0.log; touch broken")
    sh(code_block("docs/recipes.md", "A daily run over what is new"), status=1)
    os.remove("broken")
    assert follow("A daily run over what is new") == "c\nb\n"


def test_make_redoes_only_what_has_changed():
    write_program("work", "echo >> runs; wc -l")
    write({f"{i:04}": "line\n" for i in range(2000)}, Path("corpus"))
    follow("Redoing only what has changed")
    assert Path("runs").stat().st_size >= 20
    sh("rm runs; echo more >> corpus/0700")
    follow("Redoing only what has changed")
    assert Path("runs").stat().st_size == 1 and sum(map(int, Path("total").read_text().split())) == 2001


def test_images():
    write({name: name for name in ("a.JPG", "d/b c.png", "-e.jpg", "f.jpg", "g.jpg", "h.xmp")}, Path("photos"))
    assert sorted(follow("Images in parallel").splitlines()) == \
        sorted(sh("cd photos; find . -type f ! -name '*.xmp' -exec sha256sum {} +").splitlines())


def test_csvs():
    amounts = random.Random(1).choices(range(100), k=300_000)
    write({"tables/large.csv": "id,amount\n" + "".join(f"{i},{n}\n" for i, n in enumerate(amounts)),
           "tables/excel.csv": "\ufeffid,amount\r\n1,7\r\n2,8"}, HERE)
    assert int(follow("CSVs with headers")) == sum(amounts) + 15
    assert len(Path("sums").read_text().split()) == 3


def test_coming_from_hadoop():
    write({"input/a.txt": "a\n" * 1500, "input/b.txt": "b\n" * 1500, "input/c.txt": "c\n" * 1500,
           "input/_d.txt": 3000, "input/e.txt": 2500,
           "job.xml": f'<configuration><property name="{SPLIT}maxsize" value="4000"/></configuration>'}, HERE)
    assert follow("Coming from Hadoop") == "a\n" * 1500 + "b\n" * 1500
    assert pieces(Path("plan")) == [[("a.txt", 0, 3000), ("b.txt", 0, 3000)], [("c.txt", 0, 3000)]]


@pytest.mark.parametrize("example", ["srv-films.mount", "fstab"])
def test_the_boot_examples(program, example):
    """systemd checks or generates the units, and mount(8) runs as systemd would run it."""
    write(FILMS, Path("srv/media"))
    sh(f"mkdir srv/films units; cp '{REPOSITORY}'/examples/srv-films.* units")
    if example == "fstab":
        sh(f"rm units/*; SYSTEMD_FSTAB='{REPOSITORY}/examples/fstab' SYSTEMD_PROC_CMDLINE= "
           "/lib/systemd/system-generators/systemd-fstab-generator $PWD/units $PWD/units $PWD/units")
    else:
        assert "srv-films" not in sh("systemd-analyze verify units/*")
    unit = configparser.ConfigParser(strict=False)
    unit.read("units/srv-films.mount")
    assert unit["Unit"]["RequiresMountsFor"] == unit["Mount"]["What"]
    command = "mount '{what}' '{where}' -t '{type}' -o '{options}'".format(**unit["Mount"])
    shown = sh(f"""unshare -m sh -ec "mount --bind srv /srv; mount --bind {program.parent} /usr/local/sbin
                   {command}; {GUEST} find /srv/films -type f; umount /srv/films" """)
    assert sorted(re.findall("^/srv/films/(.*)", shown, re.MULTILINE)) == \
        [name for name in walk("srv/media") if FILMS[name] > 50 << 20]
