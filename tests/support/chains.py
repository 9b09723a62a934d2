"""Chains of incremental plans."""

import json
import shutil

import xxhash
from harness import SRC, contents, export, pieces, run, run_expecting_error, sh, split_names


class Chain:
    """Plans, each made since the one before, which is then deleted."""

    def __init__(self, *options):
        self.options, self.latest, self.count = options, None, 0

    def next(self, *more):
        since = ("--since", self.latest) if self.latest else ()
        self.count += 1
        made = export(*self.options, *more, *since, to=f"plan{self.count}")
        if self.latest:
            shutil.rmtree(self.latest)
        self.latest = made
        return [piece for split in pieces(made) for piece in split]

    def next_paths(self, *more):
        return sorted(path for path, offset, _ in self.next(*more) if offset == 0)

    def records(self):
        names = split_names(self.latest)
        return run("cat", self.latest, *names).stdout.decode() if names else ""

    def size(self):
        return sum(map(len, contents(self.latest).values()))

    def read_next_records(self, *more):
        self.next(*more)
        return self.records()

    def get_next_error(self):
        return run_expecting_error("plan", "src", *self.options, "--since", self.latest, "--output", "failed", status=1)

    def age_history(self, days):
        """Moves the time at which each missing file was first missed `days` into the past."""
        rows = [row.split("\t") for row in (self.latest / "history").read_text().splitlines()]
        for row in rows:
            row[7:] = [str(int(seconds) - days * 86400) for seconds in row[7:]]
        history = "".join("\t".join(row) + "\n" for row in rows)
        (self.latest / "history").write_text(history)
        old_hash = json.loads((self.latest / "plan.json").read_text())["history"]
        new_hash = xxhash.xxh3_64_hexdigest(history)
        sh(f"sed -i s/{old_hash}/{new_hash}/ {self.latest}/plan.json")
        fingerprints = (self.latest / "fingerprints").read_text()[:-17]
        checksum = xxhash.xxh3_64_hexdigest(fingerprints, seed=xxhash.xxh3_64_intdigest(new_hash))
        (self.latest / "fingerprints").write_text(f"{fingerprints}{checksum}\n")


def append(name, text):
    (SRC / name).parent.mkdir(exist_ok=True)
    with open(SRC / name, "a", newline="") as file:
        file.write(text)
