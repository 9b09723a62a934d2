"""Reading splits through both of their interfaces."""

from harness import VIEW, run, split_names

SPLITS = VIEW / ".splits"
BOM = b"\xef\xbb\xbf"
CODECS = {"gz": "gzip", "bz2": "bzip2", "xz": "xz", "zst": "zstd", "lz4": "lz4"}


def lines_files():
    return [SPLITS / "lines" / name for name in split_names(SPLITS)]


def texts():
    """Each split's records, from a mount, where `lines/` and `cat` must agree."""
    found = [path.read_bytes() for path in lines_files()]
    for path, text in list(zip(lines_files(), found))[::len(found) // 3 + 1]:
        assert run("cat", SPLITS, path.name).stdout == text
    return found
