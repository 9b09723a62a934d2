"""Members that are compressed, in UTF-16, or no text at all."""

import gzip
import mmap
import os
import random
import re
import struct
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import SPLIT, SRC, export, fails_with, get_status, pieces, run, run_expecting_error, sh, write
from records import CODECS, SPLITS, lines_files, texts

for_each_codec = pytest.mark.parametrize("suffix, tool", CODECS.items())


def compress(tool, text):
    return subprocess.check_output(tool.split(), input=text)


def numbers(count):
    return b"".join(b"%d\n" % i for i in range(count))


@for_each_codec
def test_several_streams_and_empty_ones(mount, suffix, tool):
    streams = [b"", b"id\n" + numbers(200_000), b"", b"", b"last", b""]
    write({"a": "id\nplain", f"b.{suffix}": b"".join(compress(tool, text) for text in streams),
           f"c.{suffix}": compress(tool, b""), f"d.{suffix}": b""})
    mount("--header")
    assert texts() == [b"id\nplain\n" + numbers(200_000) + b"last\n"]


@pytest.mark.parametrize("name", ["a.gz.1", "a.bgz", "a.gzip", "a.gz-20260101", "a", "a.xz", "a.zip"])
def test_compression_is_known_by_content(mount, name):
    write({name: gzip.compress(numbers(1000))})
    mount("--cut", "lines", "--split-size", "100")
    assert texts() == [numbers(1000)]


def test_text_with_a_compression_suffix_is_text(mount):
    write({"saved-by-a-browser.gz": numbers(100), "z": "BZh9 is not bzip2\n"})
    mount("--cut", "lines", "--split-size", "100")
    assert len(texts()) > 2 and b"".join(texts()) == numbers(100) + b"BZh9 is not bzip2\n"


@pytest.mark.parametrize("command", [
    "seq 10 | zstd --long=31", "seq 10 | pzstd -q", "seq 10 | lz4 -l", "seq 5 | lz4 -l; seq 6 10 | lz4",
    "seq 10 | gzip; head -c 9999 /dev/zero", "seq 5 | xz; head -c 8 /dev/zero; seq 6 10 | xz",
    r"printf 'P*M\030\001\0\0\0x'; seq 10 | lz4", "seq 10 | iconv -t UTF-16 | gzip",
])
def test_other_forms_that_the_tools_write(mount, command):
    sh(f"({command}) > src/a")
    mount()
    assert texts() == [sh("seq 10").encode()]


def gzip_with_every_field(text):
    header = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\x04\x00AB\0\0" + b"name\0" + b"comment\0"
    return header + struct.pack("<H", zlib.crc32(header) & 0xffff) + gzip.compress(text)[10:]


@pytest.mark.slow
@for_each_codec
def test_damage_or_a_cut_at_any_byte_fails_just_where_the_formats_own_tool_does(mount, suffix, tool):
    whole = compress(tool, numbers(40)) + compress(tool, b"") + compress(tool, b"the last stream\n" * 3)
    if tool == "gzip":
        whole += gzip_with_every_field(b"fields\n")
    cases = [whole[:end] for end in range(1, len(whole) + 1)]
    cases += [whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1:]
              for at in range(len(whole)) for bits in (0x01, 0x40, 0xff)]
    write({f"{i:04}.{suffix}": case for i, case in enumerate(cases)})
    mount("--split-files", "1")
    for case, path in zip(cases, lines_files(), strict=True):
        limit = {"zstd": ["--long=31"]}.get(tool, [])
        theirs = subprocess.run([tool, "-d", *limit], input=case, capture_output=True, check=False)
        if theirs.returncode != 0 or theirs.stderr:
            with fails_with("EINVAL"):
                print(case, theirs, path.read_bytes())
        else:
            assert path.read_bytes() == theirs.stdout, case


@for_each_codec
@pytest.mark.parametrize("damage", ["truncate -s -9 $f", "truncate -s 999 $f", "echo junk >> $f",
                                    "printf X | dd of=$f conv=notrunc status=none",
                                    "printf XXXX | dd of=$f bs=1 seek=9999 conv=notrunc status=none"])
def test_cat_fails_by_name_on_a_corrupt_member(suffix, tool, damage):
    sh(f"f=src/a.{suffix}; seq 200000 | {tool} > $f; {damage}")
    assert f"cannot decode './a.{suffix}'" in run("cat", export(), 0, status=1).stderr


def xz_with_a_huge_dictionary():
    whole = bytearray(compress("xz -T1", b"a\n"))
    whole[16] = 40
    whole[20:24] = struct.pack("<I", zlib.crc32(whole[12:20]))
    return bytes(whole)


@pytest.mark.parametrize("name, make, cause", [
    ("a.zst", lambda: b"\x28\xb5\x2f\xfd\x00\xb8\x01\0\0", "window is over the limit of 2 GiB"),
    ("a.xz", xz_with_a_huge_dictionary, "window is over the limit of 2 GiB"),
    ("a.br", lambda: b"x", "lacks its codec"),
    ("a", lambda: b"\x1f\x9d\x90abc", "lacks its codec"),
    ("a", lambda: b"\xff\xfea\0b", "ends within a character"),
    ("a", lambda: b"\xff\xfe\x00\xd8a\0", "not valid UTF-16"),
    ("a", lambda: "a\n".encode("utf-32"), "is binary"),
    ("a.tgz", lambda: gzip.compress(subprocess.check_output(["tar", "c", "reports"])), "is binary"),
    ("a.parquet", lambda: b"PAR1\x15\x00\n" * 100, "is binary"),
])
def test_a_member_with_no_records_is_named_everywhere(mount, name, make, cause):
    write({"0": "line\n", name: make()})
    mount("--cut", "lines", "--splits", "1")
    with fails_with("EINVAL"):
        lines_files()[0].read_bytes()
    [problem] = get_status(expected=1)["problems"]
    for message in (problem, run_expecting_error("cat", SPLITS, lines_files()[0], status=1)):
        assert f"'./{name}'" in message and cause in message
    os.remove(SRC / name)
    assert texts() == [b"line\n"] and get_status()["problems"] == []


def test_a_binary_file_is_cut_and_read_only_on_request():
    write({"a": b"x\0\n" * 100})
    assert pieces(export("--cut", "lines", "--split-size", "150")) == [[("a", 0, 300)]]
    assert "list0/" in run_expecting_error("cat", "plan", 0, status=1)
    folder = export("--cut", "lines", "--split-size", "150", "--records", "lines", to="asked")
    assert run("cat", folder, 1).stdout == b"x\0\n" * 50


@pytest.mark.parametrize("options", [("--cut", "lines", "--split-size", "99"), ("-D", f"{SPLIT}maxsize=99")])
def test_utf16_is_decoded(mount, options):
    text = "".join(f"{i} é \U0001f600\r\n" for i in range(9000))
    write({"a": "\ufeffa\n".encode("utf-16-le"), "b": f"\ufeff{text}".encode("utf-16-be"),
           "c": f"\ufeff{text}".encode("utf-16-le")})
    mount(*options[:-1], options[-1].replace("99", "50000"))
    assert b"".join(texts()).decode() == "a\n" + text * 2


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["gzip -1", "zstd", "lz4"])
def test_compressed_members_read_at_any_offset(mount, tool):
    chance = random.Random(tool)
    parts = [chance.randbytes(size).hex("\n", 40).encode() + b"\n" for size in (9, 40 << 20, 700, 131072, 5 << 20)]
    write({str(i): compress(tool, part) if i != 2 else part for i, part in enumerate(parts)})
    whole = b"".join(parts)
    mount()
    [path] = lines_files()
    assert path.stat().st_size == len(whole)

    def read_somewhere(seed):
        chance = random.Random(seed)
        offset, length = chance.randrange(len(whole) + 10), chance.choice([1, 100, 900_000])
        with open(path, "rb") as file:
            return os.pread(file.fileno(), length, offset) == whole[offset:offset + length]

    with ThreadPoolExecutor(4) as readers:
        assert all(readers.map(read_somewhere, range(60)))
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        assert mapped[-5000:] == whole[-5000:] and mapped[:] == whole


def test_a_member_is_sized_once_however_often_it_is_planned(mount):
    write({"a.gz": gzip.compress(random.Random(1).randbytes(4 << 20).hex().encode(), 1), "b": "0\n"})
    daemon = mount()
    size = lines_files()[0].stat().st_size
    before = daemon.bytes_read_once_idle()
    write({"b": "0\n1\n"})
    assert lines_files()[0].stat().st_size == size + 2
    assert daemon.bytes_read() - before < 1 << 20


@pytest.mark.slow
def test_a_member_that_expands_to_20_gb_takes_little_memory(mount):
    block = b"".join(b"%063d\n" % (i % 100) for i in range(1 << 14))
    squeezer = zlib.compressobj(wbits=-15)
    squeezed = squeezer.compress(block) + squeezer.flush(zlib.Z_FULL_FLUSH)
    count, crc = 20_000, 0
    for _ in range(count):
        crc = zlib.crc32(block, crc)
    trailer = struct.pack("<II", crc, count * len(block) % (1 << 32))
    write({"a.gz": gzip.compress(b"")[:10] + squeezed * count + squeezer.flush() + trailer})
    daemon = mount()
    with open(lines_files()[0], "rb") as file:
        assert os.fstat(file.fileno()).st_size == count * len(block) > 20e9
        for blocks in (19_999, 7, 12_345, 4_096):
            assert os.pread(file.fileno(), len(block), blocks * len(block)) == block
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{daemon.process.pid}/status").read_text())
    assert int(peak[1]) < 160_000
