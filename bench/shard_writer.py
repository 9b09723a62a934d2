"""Writes a folder as shuffled shards with WebDataset, and prints the seconds that took, imports aside."""

import importlib
import os
import random
import sys
import time
from collections import defaultdict


def main() -> None:
    source, target = sys.argv[1:]
    webdataset = importlib.import_module("webdataset")  # Only this script's own Python has it.
    began = time.perf_counter()
    os.chdir(source)
    samples = defaultdict(list)
    for folder, _, names in os.walk("."):
        for name in names:
            stem, suffix = name.split(".", 1)
            samples[f"{folder[2:]}/{stem}"].append(suffix)
    with webdataset.ShardWriter(f"{target}/%05d.tar", maxsize=128 << 20, verbose=0) as writer:
        for key in random.Random(1).sample(list(samples), len(samples)):
            sample: dict[str, str | bytes] = {"__key__": key}
            for suffix in samples[key]:
                with open(f"{key}.{suffix}", "rb") as file:
                    sample[suffix] = file.read()
            writer.write(sample)
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()
