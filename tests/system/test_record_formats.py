"""SAM, VCF, interleaved FASTQ, FASTA suffixes, --record-start, documents and binary files."""

import gzip
import json
import random
import re
import subprocess

import pytest
from harness import SPLIT, SRC, export, get_status, pieces, run, run_expecting_error, split_names, write
from records import lines_files, texts

TIMESTAMP_REGEX = r"\d{4}-\d\d-\d\d "


def generate_sam(contig_count, record_count):
    header = "@HD\tVN:1.6\tSO:unsorted\n" + "".join(f"@SQ\tSN:chr{i}\tLN:100000\n" for i in range(contig_count))
    records = [f'read{i}\t0\tchr{i % contig_count}\t{i + 1}\t60\t4M\t*\t0\t0\tACGT\t"@,I\n'
               for i in range(record_count)]
    return header + '@CO\t"an open quote\n', records


def generate_vcf(contig_count, record_count):
    header = "##fileformat=VCFv4.2\n" + "".join(f"##contig=<ID=chr{i},length=100000>\n" for i in range(contig_count))
    header += '##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth, total">\n'
    records = [f"chr{i % contig_count}\t{i + 1}\t.\tA\tC\t30\t.\tDP={i}\n" for i in range(record_count)]
    return header + "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", records


FORMATS = {"sam": (generate_sam, ("samtools", "view", "-")), "vcf": (generate_vcf, ("bcftools", "view", "-H", "-"))}


def parse_with_tool(suffix, text):
    result = subprocess.run(FORMATS[suffix][1], input=text, capture_output=True, check=True)
    assert result.stderr == b""
    return result.stdout.decode().splitlines(keepends=True)


def read_splits(directory):
    return [run("cat", directory, name).stdout for name in split_names(directory)]


def read_incremental_plans(path, text, sizes, *options):
    """Grows `path` to each of `sizes`, and returns the splits that a plan with --since gives at each size."""
    split_texts, since = [], ()
    for index, size in enumerate(sizes):
        with open(SRC / path, "ab") as file:
            file.write(text[file.tell():size].encode())
        directory = export("--append-only", *since, *options, to=f"plan{index}")
        since = ("--since", directory)
        split_texts += filter(None, read_splits(directory))
    return split_texts


@pytest.mark.parametrize("options", [(), ("--header",)])
@pytest.mark.parametrize("suffix", FORMATS)
def test_samtools_and_bcftools_accept_every_split(mount, suffix, options):
    header, records = FORMATS[suffix][0](40, 400)
    write({f"a.{suffix}": header + "".join(records[:300]), f"b.{suffix}": header,
           f"c.{suffix}.gz": gzip.compress((header + "".join(records[300:])).encode())})
    packing = ("--cut", "lines", "--split-size", 1500, *options)
    mount(*packing)
    split_texts = texts()
    assert len(split_texts) > 6 and split_texts == read_splits(export(*packing))
    assert [record for text in split_texts for record in parse_with_tool(suffix, text)] == records


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_sam_or_vcf_header_can_exceed_one_mebibyte(suffix):
    header, records = FORMATS[suffix][0](50_000, 10)
    write({"a.txt": header + "".join(records)})
    split_texts = read_splits(export("--records", suffix, "--cut", "lines", "--split-size", len(header) + 100))
    assert len(header) > 1 << 20 and len(split_texts) == 2
    assert [record for text in split_texts for record in parse_with_tool(suffix, text)] == records


@pytest.mark.parametrize("suffix", FORMATS)
def test_incremental_plans_of_sam_and_vcf_are_valid(suffix):
    header, records = FORMATS[suffix][0](3, 30)
    text = header + "".join(records)
    sizes = [5, header.index("\n") + 1, len(header), len(header) + 3, len(header) + 200, len(text)]
    split_texts = read_incremental_plans(f"a.{suffix}", text, sizes)
    assert [record for text in split_texts for record in parse_with_tool(suffix, text)] == records


def test_sam_files_with_different_headers_need_separate_splits():
    samples = [generate_sam(contig_count, 5) for contig_count in (1, 2)]
    write({f"{i}.sam": header + "".join(records) for i, (header, records) in enumerate(samples)})
    assert "--split-files 1 or --partition '(.*)'" in run_expecting_error("cat", export(), 0, status=1)
    split_texts = read_splits(export("--partition", "(.*)", to="partitioned"))
    assert [parse_with_tool("sam", text) for text in split_texts] == [records for _, records in samples]


def test_hadoop_splits_of_a_sam_file_do_not_repeat_its_header():
    header, records = generate_sam(3, 30)
    write({"a.sam": header + "".join(records)})
    assert b"".join(read_splits(export("-D", f"{SPLIT}maxsize=500"))).decode() == header + "".join(records)


@pytest.mark.parametrize("path, header, record, options", [
    ("a.sam", "@HD\tVN:1.6\n", "read\t4\n", ()),
    ("a.csv", "#a,b\n", "x,y\n", ("--header",)),
    ("a.tsv", "", 'x\t"y\n', ()),
])
def test_a_plan_of_version_2_is_read_with_its_original_rules(path, header, record, options):
    write({f"{i}/{path}": header + record for i in range(2)})
    directory = export(*options)
    plan_json = directory / "plan.json"
    plan_json.write_text(json.dumps(json.loads(plan_json.read_text()) | {"version": 2}))
    assert read_splits(directory) == [(header + record + ("" if options else header) + record).encode()]


def generate_pairs(name_format, pair_count):
    rng = random.Random(name_format)
    lengths = [rng.choice([4, 150, 2000]) for _ in range(pair_count)]
    return ["".join(f"@{name_format.format(i, mate)}\n{'A' * length}\n+\n{'@' * length}\n" for mate in (1, 2))
            for i, length in enumerate(lengths)]


def assert_splits_join_whole_records(split_texts, records):
    remaining = iter(records)
    for text in split_texts:
        offset = 0
        while offset < len(text):
            record = next(remaining).encode()
            assert text[offset:offset + len(record)] == record
            offset += len(record)
    assert list(remaining) == []


@pytest.mark.parametrize("name_format", ["read{}/{}", "M1:7:{} {}:N:0:ACGT", "SRR1.{}.{} x", "read{}"])
def test_interleaved_mates_stay_in_one_split(mount, name_format):
    pairs = generate_pairs(name_format, 300)
    write({"a.fastq": "".join(pairs)})
    mount("--cut", "lines", "--split-size", 9000)
    assert len(lines_files()) > 50
    assert_splits_join_whole_records(texts(), pairs)


def test_interleaved_mates_stay_in_one_incremental_plan():
    pairs = generate_pairs("read{}/{}", 6)
    text = "".join(pairs)
    name_offsets = [match.start() for match in re.finditer("@read", text)]
    sizes = [offset + extra for offset in name_offsets[1:7] for extra in (0, 3, 9)]
    assert_splits_join_whole_records(read_incremental_plans("a.fq", text, [*sizes, len(text)]), pairs)


def test_the_last_single_end_read_is_complete():
    text = "".join(f"@SRR1.{i}\nA\n+\nI\n" for i in range(1, 6))
    write({"a.fq": text})
    assert read_splits(export("--append-only")) == [text.encode()]


@pytest.mark.parametrize("suffix", ["ffn", "fas", "frn", "mfa", "fsa", "pep", "cds"])
def test_fasta_is_the_default_for_its_usual_suffixes(suffix):
    records = [f">gene{i}\nACGT\nACGT\nACGT\n" for i in range(6)]
    write({f"a.{suffix}": "".join(records)})
    split_texts = read_splits(export("--cut", "lines", "--split-size", 55))
    assert len(split_texts) == 3
    assert_splits_join_whole_records(split_texts, records)


def generate_log_records(record_count):
    rng = random.Random(1)
    frames = ["\tat Main.run\n", "Caused by: 2026-01-01 is a holiday\n", "\n", "x" * 5000 + "\r\n"]
    return [f"2026-01-01 message {i} {'y' * rng.choice([0, 0, 5000])}\n" + "".join(rng.choices(frames, k=i % 5))
            for i in range(record_count)]


def test_record_start_keeps_stack_traces_whole(mount):
    records = ["a line before the first match\n", *generate_log_records(200)]
    write({"a.log": "".join(records), "b.log.gz": gzip.compress("".join(records).encode())})
    packing = ("--cut", "lines", "--split-size", "20K", "--record-start", TIMESTAMP_REGEX)
    mount(*packing)
    assert len(lines_files()) > 30
    assert_splits_join_whole_records(texts(), records * 2)
    assert get_status()["packing"][0].startswith("pool part: records auto, record-start '")
    directory = export(*packing)
    assert run("cat", "-H", directory, *split_names(directory)).stdout.decode() == \
        "".join(f"./{path}\t{record}" for path in ("a.log", "b.log.gz") for record in records)


def test_record_start_keeps_a_record_in_one_incremental_plan():
    records = generate_log_records(12)
    text = "".join(records)
    line_ends = [match.end() for match in re.finditer("\n", text)]
    sizes = sorted({*line_ends[:12], *(end + 12 for end in line_ends[:6]), len(text)})
    split_texts = read_incremental_plans("a.log", text, sizes, "--record-start", TIMESTAMP_REGEX)
    assert_splits_join_whole_records(split_texts, records[:-1])


OBJECTS = [{"id": i, "text": 'a "b" {['} for i in range(50)]
JSON_LINES = "".join(json.dumps(value) + "\n" for value in OBJECTS)
LONG_OBJECT = json.dumps({"text": "x" * 100_000})
DOCUMENTS = {
    "indented.json": json.dumps(OBJECTS, indent=2),
    "indented.txt": "\ufeff" + json.dumps({"rows": OBJECTS}, indent=2),
    "array.json": "[" + ",\n".join(map(json.dumps, OBJECTS)) + "]\n",
    "long_first_line.geojson": f"[{LONG_OBJECT},\n{LONG_OBJECT}]\n",
    "concatenated.jsonl": "{}\n" + "".join(json.dumps(value, indent=1) + "\n" for value in OBJECTS),
    "commented.json": "{ // settings\n" + '"a": 1,\n' * 50 + "}\n",
    "rows.xml": "<rows><row/>\n" + "<row>\n</row>\n" * 50 + "</rows>\n",
    "declared.dat": '<?xml version="1.0"?>\n<rows>\n' + "<row/>\n" * 50 + "</rows>\n",
    "undeclared": '<rows id="1">\n' + "<row/>\n" * 50 + "</rows>\n",
    "crawl.warc": "WARC/1.0\r\nContent-Length: 4\r\n\r\na\nb\n\r\n\r\n" * 20,
}
LINE_FILES = {
    "lines.json": JSON_LINES,
    "lines.xml": JSON_LINES,
    "lines.jsonl": JSON_LINES,
    "truncated.json": '{"id": 1}\n{"id":\n{"id": 2\n' + JSON_LINES,
    "long_lines.json": f"{LONG_OBJECT}\n" * 3,
    "brackets.log": "[2026-01-01 starting\n" * 50,
    "syslog.log": "<34>1 2026-01-01 started\n" * 50,
}


def test_documents_are_not_cut_and_json_lines_are():
    write(DOCUMENTS | LINE_FILES)

    def get_cut_paths(directory):
        return {path for split in pieces(directory) for path, offset, _ in split if offset > 0}

    packing = ("--cut", "lines", "--split-size", 200)
    assert get_cut_paths(export(*packing)) == set(LINE_FILES)
    assert get_cut_paths(export(*packing, "--append-only", to="growing")) == set(LINE_FILES)
    assert get_cut_paths(export(*packing, "--records", "lines", to="lines")) == {*DOCUMENTS, *LINE_FILES}


@pytest.mark.parametrize("path, content, cause", [
    (".part-0.csv.crc", b"crc\0\0\0\2\0\1\2\3\4", "a checksum file of Hadoop or Spark"),
    ("._part-0.zip", b"\0\5\x16\7\0\2\0\0Mac OS X", "an AppleDouble metadata file"),
    (".DS_Store", b"\0\0\0\1Bud1", "a Finder metadata file"),
])
def test_the_advice_for_a_metadata_file_works(path, content, cause):
    write({path: content, "part-0.csv": "1,a\n"})
    message = run_expecting_error("cat", export(), 0, status=1)
    assert cause in message and "--records lines" not in message
    assert read_splits(export("--exclude", re.search("--exclude '(.*?)'", message)[1], to="excluded")) == [b"1,a\n"]


def test_text_that_is_compressed_twice_is_named_as_such():
    write({"a.log.gz.gz": gzip.compress(gzip.compress(b"line\n"))})
    message = run_expecting_error("cat", export(), 0, status=1)
    assert "is compressed twice" in message and "decompress the file once" in message
    subprocess.run(["gunzip", SRC / "a.log.gz.gz"], check=True)
    assert read_splits(export(to="decompressed")) == [b"line\n"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_text_in_an_undetectable_encoding_is_named_as_such(encoding):
    write({"a.csv": "id,name\n1,a\n".encode(encoding)})
    assert "convert it to UTF-8" in run_expecting_error("cat", export(), 0, status=1)
