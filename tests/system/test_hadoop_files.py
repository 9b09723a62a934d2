"""Compressed files and a job.xml that real Hadoop wrote. See hadoop-oracle/write-fixtures."""

import gzip
import json
import math
import os
import random
import struct
import zlib
from pathlib import Path

import pytest
from harness import (REPOSITORY, SPLIT, SRC, export, fails_with, ls, pieces, plan, run, run_expecting_error, sh,
                     write)
from records import lines_files, texts

FIXTURES = REPOSITORY / "tests/hadoop-oracle/fixtures"
TEXT = (FIXTURES / "lines.txt").read_bytes()
PACKAGE = "org.apache.hadoop.mapreduce.lib.input."
INPUT = "mapreduce.input.fileinputformat."
FORMAT_KEY = "mapreduce.job.inputformat.class"
MIB = 1 << 20
MAX_CHUNK_BYTES = {"lz4": 494, "snappy": 395}  # The fixtures' buffer size of 512, less each codec's overhead.

for_each_suffix = pytest.mark.parametrize("suffix", ["deflate", "lz4", "snappy"])


def read_fixture(name):
    return (FIXTURES / name).read_bytes()


@for_each_suffix
@pytest.mark.parametrize("options", [(), ("--hadoop", "combine"), ("--records", "lines", "--cut", "lines")])
def test_compressed_files_are_decoded(mount, suffix, options):
    lines, empty = read_fixture(f"lines.{suffix}"), read_fixture(f"empty.{suffix}")
    write({f"a.{suffix}": lines, f"empty.{suffix}": empty, f"merged.{suffix.upper()}": empty + lines + empty + lines,
           f"rotated.{suffix}.1": lines, f"zero-length.{suffix}": b""})
    mount(*options)
    assert texts() == [TEXT * 4]


@for_each_suffix
def test_compressed_files_are_never_cut(suffix):
    lines = read_fixture(f"lines.{suffix}")
    write({f"a.{suffix}": lines})
    assert pieces(export("--records", "lines", "--cut", "lines", "--split-size", "500")) == \
        [[(f"a.{suffix}", 0, len(lines))]]


@for_each_suffix
def test_large_file_is_readable_at_any_offset(mount, suffix):
    write({f"a.{suffix}": read_fixture(f"lines.{suffix}") * 3000})
    expected = TEXT * 3000
    mount()
    rng = random.Random(suffix)
    with open(lines_files()[0], "rb") as file:
        assert os.fstat(file.fileno()).st_size == len(expected)
        for offset in [len(expected) - 10, *rng.sample(range(len(expected)), 10)]:
            assert os.pread(file.fileno(), 9000, offset) == expected[offset:offset + 9000]


def find_block_layout(data, max_chunk_bytes):
    """Returns the offset of each block in a .snappy or .lz4 fixture, and of each size field."""
    block_offsets, size_offsets, offset = [], [], 0
    while offset < len(data):
        block_offsets.append(offset)
        size_offsets.append(offset)
        [block_size] = struct.unpack_from(">I", data, offset)
        offset += 4
        for _ in range(math.ceil(block_size / max_chunk_bytes)):
            size_offsets.append(offset)
            offset += 4 + struct.unpack_from(">I", data, offset)[0]
    assert offset == len(data)
    return block_offsets, size_offsets


def assert_all_fail(mount, suffix, cases):
    write({f"{index:04}.{suffix}": case for index, case in enumerate(cases)})
    mount("--split-files", "1", "--records", "lines")
    for case, path in zip(cases, lines_files(), strict=True):
        with fails_with("EINVAL"):
            print(case.hex(), path.read_bytes())
    assert f"cannot decode './0000.{suffix}'" in run("cat", export("--hadoop", "file"), 0, status=1).stderr


def flip_bits(data, offset, mask):
    return data[:offset] + bytes([data[offset] ^ mask]) + data[offset + 1:]


@pytest.mark.parametrize("suffix", ["lz4", "snappy"])
def test_truncated_block_or_damaged_size_is_an_error(mount, suffix):
    data = read_fixture(f"lines.{suffix}")
    block_offsets, size_offsets = find_block_layout(data, MAX_CHUNK_BYTES[suffix])
    assert len(size_offsets) > 2 * len(block_offsets) > 6
    lengths = {*range(1, len(data), 61), *(offset + delta for offset in size_offsets for delta in range(4))}
    cases = [data[:length] for length in sorted(lengths - set(block_offsets))]
    cases += [flip_bits(data, offset + index, mask)
              for offset in size_offsets for index in range(4) for mask in (0x01, 0x80)]
    assert_all_fail(mount, suffix, [*cases, data + b"junk\n", b"X" * 16 + data[16:]])


def test_truncated_or_damaged_deflate_file_is_an_error(mount):
    data = read_fixture("lines.deflate")
    offsets = [*range(4), *range(4, len(data) - 6, 23), *range(len(data) - 4, len(data))]
    cases = [data[:offset] for offset in offsets[1:]] + [flip_bits(data, offset, 0x10) for offset in offsets]
    assert_all_fail(mount, "deflate", [*cases, data + b"junk\n", data + b"\0"])


@pytest.mark.parametrize("name, data, cause", [
    ("a.deflate", zlib.compress(TEXT)[2:-4], "lacks the zlib header"),
    ("a.snappy", b"\xff\x06\0\0sNaPpY" + bytes(20), "not in Hadoop's block format"),
    ("a.snappy", b"plain text\n", "not in Hadoop's block format"),
], ids=["raw-deflate", "framed-snappy", "text"])
def test_other_format_with_the_same_suffix_is_named(name, data, cause):
    write({name: data})
    assert cause in run_expecting_error("cat", export("--hadoop", "file"), 0, status=1)


def test_magic_number_and_plain_text_override_the_suffix(mount):
    write({"a.snappy": gzip.compress(b"a\n"), "b.lz4": "b\n", "c.lz4": "c\n".encode("utf-16")})
    sh("echo d | lz4 > src/d.lz4")
    mount()
    assert texts() == [b"a\nb\nc\nd\n"]


def write_job_file(properties=None, input_format="TextInputFormat"):
    """Writes Hadoop's job.xml for `src`, with `properties` appended. Returns the options that read it."""
    text = gzip.decompress(read_fixture("job.xml.gz")).decode().replace("/data/input", str(SRC.absolute()))
    text = text.replace(f"{PACKAGE}TextInputFormat", PACKAGE + input_format if input_format else "")
    added = "".join(f"<property><name>{name}</name><value>{value}</value></property>\n"
                    for name, value in (properties or {}).items())
    Path("job.xml").write_text(text.replace("</configuration>", f"{added}</configuration>"))
    return "--conf", "job.xml"


@pytest.mark.parametrize("input_format, properties, expected_mib", [
    ("TextInputFormat", {}, [32, 32, 32, 4] * 2),
    ("KeyValueTextInputFormat", {}, [32, 32, 32, 4] * 2),
    (None, {}, [32, 32, 32, 4] * 2),
    (None, {f"{SPLIT}maxsize": 30 * MIB}, [30, 30, 30, 10] * 2),
    ("TextInputFormat", {f"{SPLIT}minsize": "0x4000000"}, [64, 36] * 2),
    ("CombineTextInputFormat", {}, [200]),
    ("CombineTextInputFormat", {f"{SPLIT}maxsize": "0X4000000"}, [100, 100]),
])
def test_job_file_selects_the_packer(input_format, properties, expected_mib):
    write({"a": 100 * MIB, "b": 100 * MIB, "_SUCCESS": 1})
    result = run("plan", "src", "--json", *write_job_file(properties, input_format))
    assert [split["bytes"] / MIB for split in json.loads(result.stdout)["splits"]] == expected_mib
    assert "ignored" not in result.stderr


def test_edited_default_value_is_used():
    write({"a": 100 * MIB})
    options = write_job_file()
    sh("sed -i 's,split.minsize</name><value>0,split.minsize</name><value>64M,' job.xml")
    assert len(plan(*options)["splits"]) == 2


def test_default_thread_count_does_not_serialize_the_scan():
    write({f"{index}/a": 1 for index in range(20)})

    def count_threads(*options):
        run("ls", "src", *options, prefix=("strace", "-f", "-o", "trace", "-e", "trace=clone,clone3"),
            env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
        return Path("trace").read_text().count("CLONE_THREAD")

    assert count_threads(*write_job_file()) == count_threads()
    assert count_threads(*write_job_file({f"{INPUT}list-status.num-threads": "0x8"})) == \
        count_threads("--scan-threads", 8) > count_threads("--scan-threads", 1)


@pytest.mark.parametrize("key, value, override", [
    (FORMAT_KEY, f"{PACKAGE}NLineInputFormat", ("--hadoop", "file")),
    ("mapred.input.format.class", "org.apache.hadoop.mapred.TextInputFormat", ("--hadoop", "file")),
    ("mapreduce.input.pathFilter.class", "com.example.Filter", ("--glob", "a")),
    ("mapred.input.pathFilter.class", "com.example.Filter", ("-D", "filter.name=/a")),
    ("mapreduce.input.linerecordreader.line.maxlength", "100", None),
])
def test_unimplemented_key_is_an_error_unless_overridden(key, value, override):
    write({"a": 1})
    options = write_job_file({key: value}, input_format=None)
    message = run_expecting_error("ls", "src", *options)
    assert "job.xml:" in message and key in message
    if override:
        result = run("ls", "src", *options, *override)
        assert result.stdout == b"./a\n" and f"{key} '{value}'" in result.stderr and "is ignored" in result.stderr


def test_hadoop_option_overrides_the_input_format_with_a_notice():
    write({"a": 1, "b": 1})
    result = run("plan", "src", "--json", *write_job_file(), "--hadoop", "combine")
    assert len(json.loads(result.stdout)["splits"]) == 1 and FORMAT_KEY in result.stderr
    assert run("ls", "src", *write_job_file(), "--hadoop", "file").stderr == ""


@pytest.mark.parametrize("value, is_source", [
    ("file://{cwd}/src/", True), ("src", True), (r"file:{cwd}/a\,link", True), ("file:{cwd}/view", False),
    ("hdfs://namenode{cwd}/src", False), ("file:{cwd}/src,file:{cwd}/view", False), ("${{root}}/src", False)])
def test_input_directory_other_than_source_gets_a_notice(value, is_source):
    write({"a": 1})
    os.symlink("src", "a,link")
    result = run("ls", "src", *write_job_file({f"{INPUT}inputdir": value.format(cwd=os.getcwd())}))
    assert result.stdout == b"./a\n"
    assert result.stderr == "" if is_source else f"{INPUT}inputdir" in result.stderr


def test_subdirectories_are_ignored_on_request():
    write({"a": 1, "d/b": 1})
    properties = {f"{INPUT}input.dir.nonrecursive.ignore.subdirs": "true"}
    assert ls(*write_job_file(properties)) == ["a"]
    assert ls(*write_job_file(properties | {f"{INPUT}input.dir.recursive": "true"})) == ["a", "d/b"]


def test_sizes_may_be_hexadecimal():
    write({"a": 16, "b": 17, "c": 300 * MIB})
    assert plan("-D", f"{SPLIT}maxsize=0x8000000") == plan("-D", f"{SPLIT}maxsize=+134217728")
    assert ls("-D", "filter.min.size=0x10") == ["b", "c"]
    for value in ("0x", "0x1g", "-0x10", "0x10000000000000000"):
        assert f"'{value}' is not a size" in run_expecting_error("ls", "src", "-D", f"{SPLIT}maxsize={value}")
