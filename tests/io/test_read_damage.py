"""A damaged file is read or refused. It never gives another error, a crash or an endless loop."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import settings

import mpimine
from mpimine import UserError
from mpimine.core import find_core
from tests.support import formats
from tests.support.launching import SAMPLES
from tests.support.reading import convert, read, read_own

FRAME = pd.DataFrame({"n": range(40), "word": ["tea", "jam"] * 20, "x": np.arange(40) / 3})


def damaged(content, seed):
    """With a zeroed block, a flipped bit, or cut short."""
    rng, data = np.random.default_rng(seed), bytearray(content)
    at = int(rng.integers(len(data)))
    if seed % 8 == 0:
        return data[:at]
    if seed % 2:
        data[at] ^= 1 << rng.integers(8)
    else:
        data[at : at + 512] = bytes(len(data[at : at + 512]))
    return data


def refusals(comm, path, use, seeds):
    """The number of damaged copies that are refused. Any other error is raised."""
    count, content = 0, path.read_bytes()
    for seed in seeds:
        copy = path.with_stem(f"damaged-{seed}")
        copy.write_bytes(damaged(content, seed))
        try:
            use(comm, copy)
        except UserError:
            count += 1
        except Exception as error:
            error.add_note(f"in {copy}")
            raise
        copy.unlink()
    return count


def read_all(comm, path):
    read_own(comm, path, None, None, {})


def seeds():
    return range(settings().max_examples)


@pytest.mark.parametrize("name", ["hdf5 compound", "hdf5 columns", "npy", "parquet", "converted"])
def test_damaged_inputs(on_ranks, tmp_path, name):
    path = formats.TABLES.get(name, formats.TABLES["csv"])(FRAME, tmp_path)
    path = convert(on_ranks, path)[0] if name == "converted" else path
    assert on_ranks(1, refusals, path, read_all, seeds())[0] > 0


def save_core(comm, path):
    find_core(SAMPLES / "machines.csv", reduct=True, comm=comm).save(path)


def load(comm, path):
    mpimine.load(path)


def test_damaged_results(on_ranks, tmp_path):
    on_ranks(1, save_core, tmp_path / "core.h5")
    assert on_ranks(1, refusals, tmp_path / "core.h5", load, seeds())[0] > 0


@pytest.mark.parametrize("kind", ["input", "result"])
def test_a_heap_on_which_hdf5_would_loop_is_refused(on_ranks, tmp_path, kind):
    path = formats.hdf5_columns(FRAME, tmp_path)
    if kind == "result":
        on_ranks(1, save_core, path)
    content = bytearray(path.read_bytes())
    heap = content.rindex(b"GCOL")
    content[heap + 16 : heap + 528] = bytes(512)
    path.write_bytes(content)
    with pytest.raises(UserError, match="damaged"):
        on_ranks(3, load if kind == "result" else read_all, path)


def test_parquets_checksums_are_verified(on_ranks, tmp_path):
    how = {"compression": None, "write_page_checksum": True, "write_statistics": False}
    pq.write_table(pa.table({"word": ["apple"]}), path := tmp_path / "t.parquet", **how)
    path.write_bytes(path.read_bytes().replace(b"apple", b"ample"))
    with pytest.raises(UserError, match=r"checksum.* damaged"):
        read(on_ranks, path)


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"(3, 3)", b"(3, 3 "), (b"(3, 3)", b"(2, 3)"), (b"(3, 3)", b"(9, 3)"), (b"<f8", b"<?8")],
)
def test_a_bad_npy_header_is_refused(on_ranks, tmp_path, before, after):
    np.save(path := tmp_path / "t.npy", np.eye(3))
    path.write_bytes(path.read_bytes().replace(before, after))
    with pytest.raises(UserError, match="damaged"):
        read(on_ranks, path)
