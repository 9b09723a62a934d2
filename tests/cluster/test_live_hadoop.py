"""Random cases, put to real Hadoop and to sievefs."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from hadoop_cases import answer, lay_out, translate
from harness import REPOSITORY, SPLIT, export, run, run_expecting_error, write


def random_blocks(chance, file, replicas):
    size = chance.choice([10, 50, 64, 200])
    return [{"path": file["path"], "offset": offset, "length": min(size, file["size"] - offset),
             "replicas": chance.sample(replicas, chance.randint(1, min(3, len(replicas))))}
            for offset in range(0, file["size"], size)]


def random_case(chance):
    has_records = chance.random() < 0.3
    suffixes = ["", ".txt", ".log"] + ([] if has_records else [".gz", ".bz2", ".ZST"])
    paths = {chance.choice(["", "", "d/", "d/e/", "d-/", "_h/"]) + chance.choice("abcxyzé._")
             + f"{chance.randrange(5)}{chance.choice(suffixes)}" for _ in range(chance.randint(1, 25))}
    files = [{"path": path, "size": chance.randrange(chance.choice([1, 30, 200, 900]))}
             for path in sorted(paths)]
    options = ["--plain"] if chance.random() < 0.2 else []
    if has_records:
        options.append("--records")
        for file in files:
            text = b"".join(chance.choices([b"word", b"x", b"\n", b"\r\n", b"\r", b"\xef\xbb\xbf"],
                                           k=file["size"] // 2))
            file |= {"hex": text.hex(), "size": len(text)}
    for key, share, values in [
            (f"{SPLIT}maxsize", 0.85, range(20, 400)), (f"{SPLIT}minsize", 0.2, range(100)),
            (f"{SPLIT}minsize.per.node", 0.4, range(60)), (f"{SPLIT}minsize.per.rack", 0.4, range(20, 120)),
            ("fs.local.block.size", 0.3, range(30, 300)), ("filter.min.size", 0.2, range(40)),
            ("filter.name", 0.2, [r".*[0-3].*", r".*\.txt|/d/.*"])]:
        if chance.random() < share:
            options += ["-D", f"{key}={chance.choice(values)}"]
    if "--plain" not in options:
        options += chance.choice([[], [], ["--pool", r".*\.log"],
                                  ["--pool", "/d/.*", "--or", ".*1.*", "--pool", ".*[a-c].*"]])
    case = {"files": files, "options": options}
    if chance.random() < 0.6:
        racks = chance.randint(1, 5)
        replicas = [f"/rack{chance.randrange(racks)}/node{number}"
                    for number in chance.sample(range(100), chance.choice([1, 3, 8, 30]))]
        case["locations"] = [block for file in files if chance.random() < 0.9
                             for block in random_blocks(chance, file, replicas)]
    return case


def run_oracle(*args, check=True):
    return subprocess.run([REPOSITORY / "tests/hadoop-oracle/run", *args], timeout=200,
                          env=os.environ | {"HADOOP_JARS": os.environ["SPARK_HOME"] + "/jars"},
                          stdout=subprocess.PIPE, check=check)


def get_oracle_splits(*options):
    return [json.loads(line) for line in run_oracle("src", *options).stdout.splitlines()]


@pytest.mark.parametrize("buffer_size", [1000, 256 << 10, 4 << 20])
def test_files_that_hadoop_compressed(buffer_size):
    rng = random.Random(buffer_size)
    short_lines = b"".join(b"%d\n" % rng.randrange(10 ** rng.randint(1, 30)) for _ in range(100_000))
    long_line = rng.randbytes(400_000).hex().encode()
    texts = {"empty": b"", "short": short_lines, "long": b"first\r\n" + long_line + b"\n" + long_line,
             "binary": rng.randbytes(600_000), "repetitive": b"a" * 5_000_000}
    write(texts, Path("plain"))
    suffixes = ("deflate", "lz4", "snappy")
    codec_options = ("-D", f"io.compression.codec.lz4.buffersize={buffer_size}",
                     "-D", f"io.compression.codec.snappy.buffersize={buffer_size}")
    run_oracle("--compress", *codec_options,
               *(path for name in texts for suffix in suffixes for path in (f"plain/{name}", f"src/{name}.{suffix}")))
    expected = get_oracle_splits("--plain", "--records", "-D", f"{SPLIT}maxsize=5000", *codec_options)
    assert len(expected) == len(texts) * len(suffixes)
    directory = export("--hadoop", "file", "-D", f"{SPLIT}maxsize=5000")
    assert answer(directory, lambda name: run("cat", directory, name).stdout) == expected


FORMAT = "mapreduce.job.inputformat.class=org.apache.hadoop.mapreduce.lib.input."


@pytest.mark.parametrize("definitions, split_count", [
    ([f"{FORMAT}TextInputFormat"], 8),
    ([], 8),
    ([f"{SPLIT}maxsize=0x1000000"], 14),
    ([f"{FORMAT}KeyValueTextInputFormat", f"{SPLIT}minsize=0x4000000"], 4),
    ([f"{FORMAT}CombineTextInputFormat"], 1),
    ([f"{FORMAT}CombineTextInputFormat", f"{SPLIT}maxsize=0x4000000"], 2),
    (["mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs=true"], 8),
])
def test_job_file_that_hadoop_wrote(definitions, split_count):
    write({"a": 100 << 20, "b": 100 << 20, "_SUCCESS": 0})
    if any("subdirs" in definition for definition in definitions):
        write({"d/c": 1})
    run_oracle("--write-job", *(arg for definition in definitions for arg in ("-D", definition)), "src", "job.xml")

    def sort_splits(splits):  # Hadoop takes the files in the directory's order.
        return sorted(sorted(tuple(chunk.values()) for chunk in split["chunks"]) for split in splits)

    expected = get_oracle_splits("--job", "job.xml")
    assert len(expected) == split_count
    assert sort_splits(answer(export("--conf", "job.xml"))) == sort_splits(expected)


@pytest.mark.parametrize("seed", range(200))
def test_a_random_case(seed):
    options = lay_out(random_case(random.Random(seed)))
    oracle = run_oracle("src", *options, check=False)
    wanted = [json.loads(line) for line in oracle.stdout.splitlines()]
    if oracle.returncode != 0:
        assert "cannot be larger than" in wanted[-1]["message"]
        assert "cannot be larger than" in run_expecting_error("plan", "src", *translate(options))
    else:
        folder = export(*translate(options))
        assert answer(folder, "--records" in options and (lambda name: run("cat", folder, name).stdout)) == wanted
