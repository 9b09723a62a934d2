"""CSV dialects, detected and stated, against Python's csv module."""

import csv
import gzip
import io
import json
import random

import pytest
from harness import SRC, export, fails_with, get_status, pieces, run, run_expecting_error, split_names, write
from records import lines_files, texts

DIALECT_ADVICE = "--delimiter, --quote and --escape"
ESCAPED_QUOTES = {"escapechar": "\\", "doublequote": False}

# For each dialect: the file's suffix, the parameters for Python's csv module, and the options that state it.
DIALECTS = {
    "rfc4180": ("csv", {}, ("--delimiter", ",")),
    "spark": ("csv", ESCAPED_QUOTES, ("--escape", "\\")),
    "caret": ("csv", {"delimiter": "^"}, ("--delimiter", "^")),
    "tilde": ("csv", {"delimiter": "~"}, ("--delimiter", "~")),
    "control_a": ("csv", {"delimiter": "\x01"}, ("--delimiter", r"\x01")),
    "colon": ("csv", {"delimiter": ":"}, ("--delimiter", ":")),
    "psv": ("psv", {"delimiter": "|"}, ("--delimiter", "|")),
    "single_quotes": ("csv", {"quotechar": "'"}, ("--quote", "'")),
    "single_quotes_escaped": ("csv", {"delimiter": ";", "quotechar": "'", **ESCAPED_QUOTES},
                              ("--quote", "'", "--escape", "\\")),
    "escaped_line_ends": ("tsv", {"delimiter": "\t", "escapechar": "\\", "quoting": csv.QUOTE_NONE},
                          ("--delimiter", "tab", "--quote", "none", "--escape", "\\")),
}
HEADER = ["id", "text", "note"]


def format_row(row, parameters, line_end="\n"):
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end, **parameters).writerow(row)
    return text.getvalue().encode()


def parse_rows(text, parameters):
    return list(csv.reader(io.StringIO(text.decode(), newline=""), strict=True, **parameters))


def generate_rows(rng, parameters):
    """Returns plain rows, and from a random index on, rows that need the dialect's quoting."""
    delimiter = parameters.get("delimiter", ",")
    tokens = ["a", "word", " ", '"', "'", "\\", "\n", "\n", delimiter, f"\n1{delimiter}2{delimiter}"]
    first_use = rng.choice([0, 1, 31, 33, rng.randrange(1500)])
    rows = [[str(i), "plain", "text"] for i in range(first_use)]
    for i in range(first_use, first_use + 150):
        fields = ["".join(rng.choices(tokens, k=rng.choice([0, 1, 3, 8]))) for _ in range(2)]
        rows.append([str(i), *fields])
    return rows


def generate_table(rng, parameters):
    rows = generate_rows(rng, parameters)
    line_end = rng.choice(["\n", "\r\n"])
    return rows, [format_row(row, parameters, line_end) for row in [HEADER, *rows]]


def read_all_splits(directory, *options):
    return run("cat", *options, directory, *split_names(directory)).stdout


@pytest.mark.parametrize("is_stated", [False, True])
@pytest.mark.parametrize("name", DIALECTS)
def test_splits_have_whole_rows_wherever_the_dialect_is_first_used(mount, name, is_stated):
    suffix, parameters, options = DIALECTS[name]
    rng = random.Random(f"{name}{is_stated}")
    expected = []
    for i in range(8):
        rows, lines = generate_table(rng, parameters)
        expected += rows
        write({f"{i}.{suffix}.gz": gzip.compress(b"".join(lines))} if i == 3 else {f"{i}.{suffix}": b"".join(lines)})
    packing = ("--header", "--cut", "lines", "--split-size", 500, *(options if is_stated else ()))
    mount(*packing)
    split_texts = texts()
    split_rows = [parse_rows(text, parameters) for text in split_texts]
    assert all(rows[0] == HEADER for rows in split_rows)
    assert [row for rows in split_rows for row in rows[1:]] == expected
    assert len(split_texts) > sum(map(len, split_texts)) / 1000
    assert parse_rows(read_all_splits(export(*packing)), parameters) == [HEADER, *expected]


@pytest.mark.parametrize("is_stated", [False, True])
@pytest.mark.parametrize("name", DIALECTS)
def test_incremental_plans_resume_at_a_row_in_every_dialect(name, is_stated):
    suffix, parameters, options = DIALECTS[name]
    rng = random.Random(f"{name}{is_stated}")
    expected, lines = generate_table(rng, parameters)
    text = b"".join(lines)
    first_use = len(text) - sum(map(len, lines[-150:]))
    sizes = [rng.randrange(20), *(first_use + rng.randrange(span) for span in (20, 40, 80, 200, 1000, 2000))]
    actual, since = [], ()
    for index, size in enumerate([*sorted(sizes), len(text)]):
        with open(SRC / f"a.{suffix}", "ab") as file:
            file.write(text[file.tell():size])
        directory = export("--header", "--append-only", *since, *(options if is_stated else ()), to=f"plan{index}")
        since = ("--since", directory)
        if split_names(directory):
            actual += parse_rows(read_all_splits(directory), parameters)[1:]
        assert actual == expected[:len(actual)]
    assert actual == expected


@pytest.mark.parametrize("is_stated", [False, True])
@pytest.mark.parametrize("name", [name for name in DIALECTS if name != "colon"])
def test_with_filename_labels_each_row_in_every_dialect(name, is_stated):
    suffix, parameters, options = DIALECTS[name]
    rng = random.Random(f"{name}{is_stated}")
    expected = []
    for i in range(8):
        _, lines = generate_table(rng, parameters)
        path = f"{i}.{suffix}" + ".gz" * (i % 2)
        write({path: (gzip.compress if i % 2 else bytes)(b"".join(lines))})
        expected += [f"./{path}\t".encode() + line for line in lines]
    assert read_all_splits(export(*(options if is_stated else ())), "-H") == b"".join(expected)


@pytest.mark.parametrize("row", [b'1,"a\\",\nb"\n', b"1,'a\nb'\n", b"1,a\\\nb\n", b'1, "a\nb"\n'])
def test_a_dialect_that_is_first_used_after_megabytes_is_detected(row):
    rows = [b'1,"plain"\n' if b'"' in row else b"1,plain\n"] * 200_000 + [row] * 200_000
    write({"a.csv": b"".join(rows)})
    directory = export("--cut", "lines", "--splits", 23)
    assert len(split_names(directory)) == 23
    assert read_all_splits(directory, "-H") == b"".join(b"./a.csv\t" + row for row in rows)


@pytest.mark.parametrize("field", ["'tis", '"a,\'b"', "C:\\dir\\", '"C:\\"', '5" disk', ' "'])
def test_a_character_of_another_dialect_does_not_prevent_cuts(field):
    rows = ["1,plain\n"] * 2000 + [f"2,{field}\n"] + ["3,plain\n"] * 50_000
    write({"a.csv": "".join(rows)})
    directory = export("--cut", "lines", "--split-size", "10K")
    assert max(length for split in pieces(directory) for _, _, length in split) <= 10 << 10
    assert read_all_splits(directory, "-H").decode() == "".join(f"./a.csv\t{row}" for row in rows)


def test_rows_that_depend_on_the_dialect_give_an_error_that_names_the_options():
    write({"a.csv": "1,'tis\n2,dogs'\n3,x\n"})
    assert DIALECT_ADVICE in run_expecting_error("cat", "-H", export(), 0, status=1)
    assert read_all_splits(export("--quote", '"', to="double"), "-H").count(b"./a.csv") == 3
    assert read_all_splits(export("--quote", "'", to="single"), "-H").count(b"./a.csv") == 2
    write({"a.csv": "1,'tis\n2,b\n3,c\n4,d\n"})
    assert DIALECT_ADVICE in run_expecting_error("plan", "src", "--append-only", status=1)
    assert read_all_splits(export("--append-only", "--quote", '"', to="growing")).count(b"\n") == 4


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("delimiter", "|\t^")
def test_a_table_that_ends_inside_quotes_is_an_error_with_any_delimiter(mount, delimiter, compress):
    first, second = (text.replace("|", delimiter).encode() for text in ('id|t\n1|"open\n', "2|b\n"))
    write({"a.csv": compress(first), "b.csv": second})
    message = run("cat", export(), 0, status=1).stderr
    assert "'./a.csv' ends within a quoted field" in message and "--quote none" in message
    assert read_all_splits(export("--quote", "none", to="unquoted")) == first + second
    mount()
    with fails_with("EINVAL"):
        lines_files()[0].read_bytes()


def test_a_cached_decoding_result_is_not_reused_for_another_dialect(mount):
    write({"a.csv.gz": gzip.compress(b'1,"open\n'), "b.csv": "2,b\n", "../options.toml": "records = 'lines'"})
    mount("--config", "options.toml")
    assert texts() == [b'1,"open\n2,b\n']
    write({"../options.toml": "records = 'csv'"})
    run("reload", "view")
    with fails_with("EINVAL"):
        lines_files()[0].read_bytes()


def test_dialect_options_have_every_spelling_and_change_split_names_only_when_set(mount):
    write({"a.txt": "1,%a\nb%\n2,c$\nd\n", "../options.toml": "delimiter = ','\nquote = '%'\nescape = '$'\n"})
    spellings = [("--delimiter", ",", "--quote", "%", "--escape", "$"), ("-o", r"delimiter=\,,quote=%,escape=$"),
                 ("--config", "options.toml")]
    directories = [export(*options, to=f"plan{i}") for i, options in enumerate(spellings)]
    assert len({tuple(split_names(directory)) for directory in directories}) == 1
    assert read_all_splits(directories[0], "-H") == b"./a.txt\t1,%a\nb%\n./a.txt\t2,c$\nd\n"
    [pool] = json.loads((directories[0] / "plan.json").read_text())["pools"]
    assert (pool["delimiter"], pool["quote"], pool["escape"]) == (",", "%", "$")
    default_directory = export()
    assert split_names(default_directory) != split_names(directories[0])
    assert "delimiter" not in (default_directory / "plan.json").read_text()
    mount(*spellings[0])
    assert get_status()["packing"] == ["pool part: records auto, delimiter ',', quote '%', escape '$'"]


@pytest.mark.parametrize("options, expected", [
    (("--delimiter", "||"), "is not one ASCII character"),
    (("--delimiter", "none"), "is not one ASCII character"),
    (("--quote", "§"), "is not one ASCII character"),
    (("--escape", r"\n"), "is not one ASCII character"),
    (("--delimiter", '"'), "they must differ"),
    (("--delimiter", ";", "--escape", ";"), "they must differ"),
    (("--quote", "'", "--records", "fasta"), "conflicts with --records fasta"),
    (("--delimiter", ";", "--hadoop", "file"), "conflicts with --hadoop"),
    (("--record-start", "("), "is not a regex"),
    (("--record-start", "a", "--records", "csv"), "conflicts with --records csv"),
    (("--record-start", "a", "--delimiter", ";"), "conflicts with --delimiter"),
    (("--record-start", "a", "--hadoop", "file"), "conflicts with --hadoop"),
])
def test_invalid_record_options_are_refused(options, expected):
    assert expected in run_expecting_error("plan", "src", *options)
