"""--header: comment lines, unnamed columns, and the comparison of headers."""

import gzip

import pytest
from harness import SRC, export, run, run_expecting_error, split_names, write
from records import texts

ROWS = [f"{i},name{i},{i}.5\n" for i in range(200)]


@pytest.mark.parametrize("header", [
    "# comment\n" * 31 + "id,name,score\n",
    "# a long comment, repeated beyond the first read\n" * 500 + "id,name,score\n",
    "# source, date, author\nid,name,score\n",
    '# a "quote\r\n\r\n#,,\r\nid,name,score\r\n',
    "#id,name,score\n",
    "## version 2\n#id,name,score\n# units: none\n",
    "#,name,score\n",
    "id,name,\n",
], ids=range(8))
def test_every_split_has_the_comments_and_one_header_row(mount, header):
    write({"a.csv": header + "".join(ROWS), "b.csv.gz": gzip.compress((header + "".join(ROWS)).encode())})
    mount("--header", "--cut", "lines", "--split-size", 300)
    split_texts = [text.decode() for text in texts()]
    assert len(split_texts) > 8 and all(text.startswith(header) for text in split_texts)
    assert "".join(text.removeprefix(header) for text in split_texts) == "".join(ROWS * 2)


@pytest.mark.parametrize("text, min_line_count, max_line_count", [
    ("#first,last\nann,lee\nbob,ray\n", 1, 2),
    ("# note\n# by ann, bob\nname,2025\nann,3\n", 2, 3),
    ("# columns: x y\n1,2\n3,4\n", 1, 2),
    ("#color,name\n#fff,white\n#000,black\n", 1, 3),
])
def test_an_ambiguous_header_gives_both_values_for_header_lines(text, min_line_count, max_line_count):
    write({"a.csv": text, "b.csv": text})
    message = run_expecting_error("cat", export("--header"), 0, status=1)
    for line_count in (min_line_count, max_line_count):
        assert f"--header-lines {line_count} if" in message
        output = run("cat", export("--header-lines", line_count, to=f"plan{line_count}"), 0).stdout.decode()
        assert output == text + "".join(text.splitlines(keepends=True)[line_count:])


@pytest.mark.parametrize("files, expected", [
    (["a,b\n1,2\n", '"a","b"\n3,4\n'], "a,b\n1,2\n3,4\n"),
    (['"a""x";b\n1;2\n', 'a"x;"b"\r\n3;4\r\n'], '"a""x";b\n1;2\n3;4\r\n'),
    (["a,b,\n1,2,3\n", "a,b,\nx,y,z\n"], "a,b,\n1,2,3\nx,y,z\n"),
    (["# Monday\na,b\n1,2\n", "# Tuesday\na,b\n3,4\n", "a,b\n5,6\n"], "# Monday\na,b\n1,2\n3,4\n5,6\n"),
    (["# no rows\n", "a,b\n1,2\n", "# no rows"], "a,b\n1,2\n"),
])
def test_headers_are_compared_by_their_fields(mount, files, expected):
    write({f"{i}.csv": text for i, text in enumerate(files)})
    mount("--header")
    assert texts() == [expected.encode()]


@pytest.mark.parametrize("header", ["a;b\n", '"a,b"\n', "b,a\n", "a,b,c\n"])
def test_headers_with_other_fields_or_delimiters_differ(header):
    write({"a.csv": "a,b\n1,2\n", "b.csv": header})
    assert "have different headers" in run_expecting_error("cat", export("--header"), 0, status=1)


@pytest.mark.parametrize("title", ["Sales,,\n", "Sales,Europe,\n", "Sales,2026,\n"])
def test_a_padded_title_is_not_a_header_with_unnamed_columns(title):
    write({"a.csv": title + "id,name,score\n" + "".join(ROWS)})
    assert "starts with a title" in run_expecting_error("cat", export("--header"), 0, status=1)


@pytest.mark.parametrize("header", ["# a, b\nid,x\n", "# a\n#id,x\n"])
def test_a_commented_table_that_grows_byte_by_byte_gives_each_row_once(header):
    rows = "10,a\n20,b\n"
    actual, since = "", ()
    for index, character in enumerate(header + rows):
        with open(SRC / "a.csv", "a") as file:
            file.write(character)
        directory = export("--header", "--append-only", *since, to=f"plan{index}")
        since = ("--since", directory)
        for name in split_names(directory):
            actual += run("cat", directory, name).stdout.decode().removeprefix(header)
    assert actual == rows
