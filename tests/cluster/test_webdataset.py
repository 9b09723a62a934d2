"""The real WebDataset, over .splits/tar."""

import os
import subprocess

from harness import write

SAMPLES = 100_000
READER = """
import glob, torch, webdataset
shards = webdataset.WebDataset(sorted(glob.glob("view/.splits/tar/*.tar")), shardshuffle=False)
for batch in torch.utils.data.DataLoader(shards, batch_size=500, num_workers=4, collate_fn=list):
    for sample in batch:
        print(sample["__key__"], *(f"{name}={data.decode()}" for name, data in sample.items() if name[0] != "_"))
"""


def test_webdataset_reads_each_sample_once_and_complete(mount):
    # Some directories sort between the files of a sample.
    keys = [f"class{i % 10}/{i}" if i % 100 else f"class1/{i + 1}.d/x" for i in range(SAMPLES)]
    suffixes = ("cls", "jpg", "seg.png")
    write({f"{key}.{suffix}": key + suffix for key in keys for suffix in suffixes})
    mount("--group", "stem", "--shuffle", "1", "--stable", "--split-files", "10000")
    read = subprocess.check_output([os.environ["WEBDATASET_PYTHON"], "-c", READER], text=True)
    assert sorted(read.splitlines()) == \
        sorted(" ".join([key, *(f"{suffix}={key}{suffix}" for suffix in suffixes)]) for key in keys)
