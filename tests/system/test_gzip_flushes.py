"""DEFLATE streams with many block boundaries, which ISA-L before 2.32 can misread on arm64."""

import os
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import export, run, write

# ISA-L's arm64 assembly tests `bfinal | crc_flag` instead of `bfinal` when a block ends while the
# output buffer is full. This wrapper gives the same behavior on every architecture.
ARM64_BUG_SOURCE = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <isa-l/igzip_lib.h>

int decode_huffman_code_block_stateless(struct inflate_state* state, uint8_t* start_out) {
  static int (*decode_block)(struct inflate_state*, uint8_t*);
  if (!decode_block) decode_block = dlsym(RTLD_NEXT, __func__);
  const int status = decode_block(state, start_out);
  if (status == ISAL_OUT_OVERFLOW && state->block_state == ISAL_BLOCK_NEW_HDR && state->crc_flag) {
    state->block_state = ISAL_BLOCK_INPUT_DONE;
  }
  return status;
}
"""


def compress_with_flushes(lines, window_bits):
    compressor = zlib.compressobj(wbits=window_bits, strategy=zlib.Z_HUFFMAN_ONLY)
    blocks = [compressor.compress(line) + compressor.flush(zlib.Z_SYNC_FLUSH) for line in lines]
    return b"".join(blocks) + compressor.flush()


@pytest.mark.parametrize("suffix, window_bits", [("gz", 31), ("deflate", 15)])
def test_block_may_end_at_any_output_offset(suffix, window_bits):
    Path("bug.c").write_text(ARM64_BUG_SOURCE)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "bug.so", "bug.c"], check=True)
    streams = [[b"a" * shift + b"\n", *[b"a" * 63 + b"\n"] * 1500] for shift in range(64)]
    write({f"{shift:02}.{suffix}": compress_with_flushes(lines, window_bits) for shift, lines in enumerate(streams)})
    environment = os.environ | {"LD_PRELOAD": os.path.abspath("bug.so"),
                                "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    assert run("cat", export(), 0, env=environment).stdout == b"".join(line for lines in streams for line in lines)


@pytest.mark.parametrize("suffix, window_bits", [("gz", 31), ("deflate", 15)])
@pytest.mark.parametrize("level", [0, 6])
def test_trailer_may_cross_an_input_buffer_boundary(suffix, window_bits, level):
    """The first read of a file is 4 KiB, and the first stream of these files ends around there."""
    def compress(text):
        compressor = zlib.compressobj(level, wbits=window_bits)
        return compressor.compress(text) + compressor.flush()

    numbers = b"".join(b"%d\n" % (index ** 3) for index in range(2000))
    texts = [numbers[:length] for length in range(3900, 9900, 2 if level else 1)]
    texts = [text for text in texts if abs(len(compress(text)) - 4096) < 20]
    assert len(texts) > 30
    write({f"{index:03}.{suffix}": compress(text) + compress(b"end\n") for index, text in enumerate(texts)})
    assert run("cat", export(), 0).stdout == b"".join(text + b"end\n" for text in texts)
