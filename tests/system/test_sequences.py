"""FASTQ and FASTA, against seqkit."""

import gzip
import random
import subprocess

import pytest
from harness import export, run, run_expecting_error, write
from records import lines_files, texts


def random_fastq(chance, name):
    length = chance.choice([1, 4, 150, 5000])
    bases, qualities = ("".join(chance.choices(letters, k=length)) for letters in ("ACGT", "@@+>I"))
    return f"@{name} x\n{bases}\n+\n{qualities}\n"


def random_fasta(chance, name):
    return f">{name} a>b\n" + "".join("".join(chance.choices("ACGT", k=60)) + "\n"
                                      for _ in range(chance.choice([1, 3, 200])))


def sequences_in(*paths):
    done = subprocess.run(["seqkit", "fx2tab", *paths], capture_output=True, check=True)
    assert done.stderr == b""
    return sorted(done.stdout.splitlines())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("suffix, make", [("fastq", random_fastq), ("FQ", random_fastq), ("fa", random_fasta)])
def test_seqkit_accepts_every_split_and_the_records_add_up(mount, suffix, make, seed):
    chance = random.Random(f"{suffix}{seed}")
    files = {f"{i}.{suffix}": "".join(make(chance, f"{i}:{n}") for n in range(count)).encode()
             for i, count in enumerate([1, 400, 30, 30])}
    files[f"0.{suffix}"] = files[f"0.{suffix}"].rstrip()
    files[f"3.{suffix}.gz"] = gzip.compress(files.pop(f"3.{suffix}"))
    write(files)
    packings = [("--splits", chance.randrange(8, 30)), ("--split-size", chance.randrange(9000, 50_000))]
    mount("--cut", "lines", *packings[seed])
    assert len(texts()) >= 8
    assert sequences_in(*lines_files()) == sequences_in(*(f"src/{name}" for name in files))


def test_fastq_that_is_not_in_four_lines_is_never_cut():
    write({"a.fq": "@a\nAC\nGT\n+\n@@\n@@\n" * 50})
    assert "'./a.fq' is not FASTQ in records of four lines" in \
        run_expecting_error("plan", "src", "--cut", "lines", "--splits", "2", status=1)


def test_cat_puts_the_path_before_each_sequence():
    write({"a.fq": "@a\nA\n+\n@\n@b\nC\n+\n@\n", "b.fna": ">c\nA\nC\n>d\nG\n"})
    assert run("cat", "-H", export(), 0).stdout == \
        b"./a.fq\t@a\nA\n+\n@\n./a.fq\t@b\nC\n+\n@\n./b.fna\t>c\nA\nC\n./b.fna\t>d\nG\n"
