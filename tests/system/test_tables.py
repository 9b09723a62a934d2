"""CSV: rows that hold line ends, and headers."""

import csv
import gzip
import io
import os
import random

import pytest
from harness import SPLIT, export, fails_with, pieces, run, run_expecting_error, split_names, write
from records import BOM, lines_files, texts

pytestmark = pytest.mark.slow  # These start the program very often.


def rows_of(text, delimiter):
    return [row for row in csv.reader(io.StringIO(text.decode("utf-8-sig"), newline=""), delimiter=delimiter) if row]


def random_field(chance, delimiter):
    kind = chance.random()
    if kind < 0.4:
        return str(chance.randrange(1000))
    if kind < 0.6:  # Unquoted, with stray quotes and the other delimiters.
        return "x" + "".join(chance.choices([one for one in 'ab"" ,;|\t' if one != delimiter], k=chance.randrange(5)))
    inside = "".join(chance.choices(["a", "é", '""', "\n", "\r\n", "\r", *",;|\t"], k=chance.randrange(7)))
    return f'"{inside}"' + chance.choice(["", "", "", "", ' and 5" more'])


def random_table(chance, header, delimiter, end):
    rows = [delimiter.join(random_field(chance, delimiter) for _ in header)
            for _ in range(chance.choice([0, 1, 2, 30, 200]))]
    text = end * chance.choice([0, 0, 1]) + end.join([delimiter.join(header), *rows]) + chance.choice(["", end, end])
    return chance.choice([b"", BOM]) + text.encode()


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("has_header", [True, False])
def test_python_reads_the_same_rows_from_the_splits_as_from_the_files(mount, delimiter, end, has_header):
    chance = random.Random(f"{delimiter}{end}{has_header}")
    tables, config = {}, ""
    for pool in range(12):
        header = [chance.choice(["id", '"a name"', '"two\nlines"']) for _ in range(chance.choice([2, 3, 6]))]
        tables[f"p{pool}"] = [random_table(chance, header, delimiter, end) for _ in range(3)]
        write({f"{pool}/{i}.csv": table for i, table in enumerate(tables[f"p{pool}"])})
        packing = chance.choice([f"split-size = {chance.randrange(50, 900)}", f"splits = {chance.randrange(1, 30)}"])
        config += f"[[pool]]\nname = 'p{pool}'\nglob = '/{pool}/*'\n{packing}\n"
    write({"../pools.toml": config})
    mount("--config", "pools.toml", "--cut", "lines", f"--header={has_header}")
    found = {pool: [] for pool in tables}
    for path, text in zip(lines_files(), texts()):
        pool = path.name.split("-")[0]
        rows = rows_of(text, delimiter)
        if has_header and rows:
            assert rows.pop(0) == rows_of(tables[pool][0], delimiter)[0]
        found[pool] += rows
    assert len(lines_files()) > 50
    for pool, files in tables.items():
        assert sorted(found[pool]) == sorted(row for file in files for row in rows_of(file, delimiter)[has_header:])


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_each_row_that_python_reads_gets_its_path_and_counts_as_complete(delimiter, end):
    chance = random.Random(f"{delimiter}{end}")
    header, wanted = delimiter.join(["id", '"a name"', "note"]) + end, []
    for number in range(40):
        rows = [delimiter.join(random_field(chance, delimiter) for _ in range(3)) + end
                for _ in range(chance.choice([1, 2, 3, 30, 200]))]
        assert len(rows_of("".join(rows).encode(), delimiter)) == len(rows)
        tail = chance.choice(["", "1", f'1{delimiter}"a{end}'])
        write({f"{number:02}.csv": header + "".join(rows) + tail})
        wanted += [f"./{number:02}.csv\t{row}" for row in rows]
    printed = run("cat", "-H", export("--header", "--append-only"), 0).stdout.decode()
    assert printed == "".join([f"./00.csv\t{header}", *wanted])


@pytest.mark.parametrize("rows", [
    ["price;note\n", "1,5;a\n", '2,5;"x;y,"\n', "3,5;b\n"],
    ["1,5;x\n", '9,5;"a\nb"\n'],
    ["1,5;x\n"] * 5000 + ['2,5;"x;y,"\n', '9,5;"a\nb"\n', "3,5;b\n"],
    ['1,"x\\"y,"\n', '2,"5\\" a\nb"\n', "3,c\n"],
    ['1,"{""a"": ""\\""b\\"",""}"\n', '2,"a\nb"\n', "3,c\n"],
    ['1, "a,"\n', '2, "a\nb"\n', "3, c\n"],
    ['1, "\n"\n', '2, "\nb"\n', "3, c\n"],
])
def test_a_table_that_reads_two_ways_loses_no_row_and_no_path(rows):
    write({"a.csv": "".join(rows)})
    assert run("cat", "-H", export("--append-only"), 0).stdout.decode() == "".join(f"./a.csv\t{row}" for row in rows)


def test_a_large_table_is_cut_evenly_between_its_rows(mount):
    chance = random.Random(3)
    rows = [[str(i), "a\n1,b\n" * chance.choice([0, 1, 1, 40_000 * (i % 9000 == 0)])] for i in range(60_000)]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    write({"a.csv": text.getvalue()})
    mount("--cut", "lines", "--splits", "4")
    csv.field_size_limit(1 << 20)
    assert len(texts()) == 4 and [row for text in texts() for row in rows_of(text, ",")] == rows


@pytest.mark.parametrize("files, wanted", [
    (['id\n"a\nb\nc"\n'], 'id\n"a\nb\nc"\n'),
    (['id,"a\nb"\n1,2\n'] * 2, 'id,"a\nb"\n1,2\n1,2\n'),
    (["\nid,x\n1,2\n", "\r\n,\r\nid,x\r\n3,4\r\n"], "id,x\n1,2\n3,4\r\n"),
    (["id\r1\r", "id\r2\r"], "id\r1\r2\r"),
    (["id\r1", "id\r2"], "id\r1\r2\r"),
    (["id,x", "id,x", "id,x\r\n1,2\r\n"], "id,x\r\n1,2\r\n"),
    (["id,x", "id,x\r1,2"], "id,x\r1,2\r"),
    (["id,x", "id,x"], "id,x\n"),
    (["id,x\r\n1,2\r\n", "id,x\r\r\n3,4\r\r\n", "id,x"], "id,x\r\n1,2\r\n3,4\r\r\n"),
    (["id,x", "id,x\r\r\n", "id,x\r\r\n1,2\r\r\n"], "id,x\r\r\n1,2\r\r\n"),
    (['id, v\n1, "a, b"\n'], 'id, v\n1, "a, b"\n'),
    (['id,v\n1, "\n"\n', "id,v\n2,b\n"], 'id,v\n1, "\n"\n2,b\n'),
    (['id,v\n1, ",a,"\n', "id,v\n2,b\n"], 'id,v\n1, ",a,"\n2,b\n'),
    (['id,v\n1, "\n2, "\n3, "\n', "id,v\n4,b\n"], 'id,v\n1, "\n2, "\n3, "\n4,b\n'),  # Ditto marks.
    (["a;b\n1,5;2,5\n3,5;4,5\n"], "a;b\n1,5;2,5\n3,5;4,5\n"),
    (["a,b\n1,2,\n3,4,\n"], "a,b\n1,2,\n3,4,\n"),
    (['id\n1\n2\nx;"b\n3\n4\n', "id\n5\n"], 'id\n1\n2\nx;"b\n3\n4\n5\n'),
    ([",a\n0,x\n", "\n\n"], ",a\n0,x\n"),
    (["id,x\n1,2\n".encode("utf-16"), gzip.compress(b"id,x\n3,4\n")], "id,x\n1,2\n3,4\n"),
])
def test_the_header_is_the_first_record(files, wanted):
    write({f"{i}.csv": file for i, file in enumerate(files)})
    folder = export("--header", "--cut", "lines", "--splits", "2")
    assert run("cat", folder, *split_names(folder)).stdout.decode() == wanted


@pytest.mark.parametrize("top", ["Sales\n", "sep=;\n", "Sales;;\n;;\n", "Sales, 2026\n", "\nby hand\n",
                                 "Exported;2026-01-01\nBy;me\nUnit;kg\n\n"])
@pytest.mark.parametrize("hadoop", [(), ("-D", f"{SPLIT}maxsize=999")])
def test_a_title_above_the_header_is_named_with_its_remedy(mount, top, hadoop):
    header = f"{top}id;name;price\n"
    write({"a.csv": f"{header}1;a;1,5\n2;b;2,5\n", "b.csv": f"{header}3;c;3,5\n"})
    count = header.count("\n")
    message = run_expecting_error("cat", export("--header", *hadoop), 0, status=1)
    assert "'./a.csv' starts with a title" in message and f"--header-lines {count} if that" in message
    mount("--header-lines", count, *hadoop)
    assert texts() == [f"{header}1;a;1,5\n2;b;2,5\n3;c;3,5\n".encode()]


def test_a_line_end_that_is_added_is_the_tables_own(mount):
    write({f"{i:04}.csv": f"{i},a\r\n{i},b" for i in range(3000)})
    mount()
    wanted = b"".join(b"%d,a\r\n%d,b\r\n" % (i, i) for i in range(3000))
    assert texts() == [wanted]
    descriptor = os.open(lines_files()[0], os.O_RDONLY | os.O_DIRECT)
    assert b"".join(os.read(descriptor, 1) for _ in range(30)) == wanted[:30]
    os.close(descriptor)


@pytest.mark.parametrize("row", ['1,"5\\" a\nb"\n', '1,"\\"a\\\\"\n2,"\\"\nb"\n', '1, "a\nb"\n'])
def test_rows_with_other_habits_of_quoting_stay_whole(mount, row):
    write({"a.csv": row * 100})
    mount("--cut", "lines", "--split-size", len(row) * 4 + 7)
    assert len(texts()) > 15 and all(text.endswith(b'"\n') and text[0] in b"12" for text in texts())


def test_header_lines_top_each_part_of_a_cut_table(mount):
    write({"a.csv": 'name,size\n,cm\n"a\nb",1\n"c\nd",2\n'})
    mount("--header-lines", "2", "--cut", "lines", "--split-size", "23")
    assert texts() == [b'name,size\n,cm\n"a\nb",1\n', b'name,size\n,cm\n"c\nd",2\n']


@pytest.mark.parametrize("squeeze", [bytes, gzip.compress])
@pytest.mark.parametrize("text", [b'1,"cut sh\n', b'1,5;a\n2,5;"cut sh\n', b'id\n1\n2\nx,"b\n3\n4\n'])
def test_a_quote_that_never_closes_swallows_no_other_files_rows(mount, squeeze, text):
    write({"a.csv": squeeze(text), "b.csv": "2,b\n"})
    assert "'./a.csv' ends within a quoted field" in run("cat", export(), 0, status=1).stderr
    assert run("cat", export("--records", "lines", to="plain"), 0).stdout == text + b"2,b\n"
    mount()
    with fails_with("EINVAL"):
        lines_files()[0].read_bytes()


@pytest.mark.parametrize("name, options, count", [
    ("a.csv", (), 1), ("a.TSV", (), 1), ("a.csv.1", (), 1), ("a.txt", (), 3), ("a.txt", ("--records", "csv"), 1),
    ("a.csv", ("--records", "lines"), 3), ("a.csv", ("-o", "records=lines"), 3),
])
def test_the_suffix_or_the_option_says_what_a_record_is(name, options, count):
    write({name: '"a\nb\nc"\n'})
    assert len(pieces(export("--cut", "lines", "--split-size", "3", *options))) == count


def test_cat_puts_the_path_before_each_record():
    write({"a\tb.csv": 'id\n"1\n2"\n3', "c.csv.gz": gzip.compress(b"id\n4\n" + b"5\n" * 200_000)})
    assert run("cat", "-H", export("--header"), 0).stdout == \
        b'./a\\tb.csv\tid\n./a\\tb.csv\t"1\n2"\n./a\\tb.csv\t3\n./c.csv.gz\t4\n' + b"./c.csv.gz\t5\n" * 200_000


@pytest.mark.parametrize("option", [("--records", "csv"), ("--append-only",)])
def test_hadoops_packers_know_only_lines(option):
    assert "conflicts with --hadoop" in run_expecting_error("plan", "src", "--hadoop", "file", *option)
