"""How a result reaches the disk: who writes which page, in what order, and for whose eyes."""

import mmap
import os
import sys
from itertools import count, pairwise
from pathlib import Path
from stat import S_IMODE
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine.dbscan import DBSCAN
from tests.support.launching import SAMPLES

PAGE = mmap.PAGESIZE
FORMATS = [".h5", ".csv", ".parquet"]
LENGTHS = st.sampled_from([0, 1, PAGE - 1, PAGE, 2 * PAGE]) | st.integers(0, 3 * PAGE)


def pages_written(action):
    pages, real = set(), os.pwrite

    def pwrite(descriptor, data, offset):
        pages.update(range(offset // PAGE, (offset + len(data) - 1) // PAGE + 1))
        return real(descriptor, data, offset)

    with patch("os.pwrite", pwrite):
        action()
    return pages


def fill_regions(comm, path, content, cuts, step, dataset):
    from mpimine._io.write.shared import shared_file
    from mpimine._mpi.team import Team

    def fill():
        with Team(comm) as team, shared_file(team, path) as file:
            for start, stop in list(pairwise(cuts))[comm.rank :: comm.size]:
                region = file.region(start, stop - start, dataset)
                for at in range(start, stop, step):
                    region.write(content[at : min(at + step, stop)])

    return pages_written(fill)


@given(st.integers(1, 4), st.lists(LENGTHS, max_size=9), st.integers(500, 3 * PAGE))
def test_regions_fill_the_file_and_no_page_has_two_writers(on_ranks, tmp_path, ranks, sizes, step):
    cuts, path = np.cumsum([0, *sizes]).tolist(), tmp_path / "shared"
    content = np.random.default_rng(0).bytes(cuts[-1])
    small = {"file_write_back_bytes": PAGE}
    for dataset in range(0), range(cuts[-1]):
        path.write_bytes(b"")
        pages = on_ranks(ranks, fill_regions, path, content, cuts, step, dataset, tuned=small)
        assert path.read_bytes() == content
        assert sum(map(len, pages)) == len(set.union(*pages))


def test_ranks_share_the_pages_inside_a_dataset_and_rank_0_has_its_ends(on_ranks, tmp_path):
    dataset, path = range(100, 9 * PAGE + 100), tmp_path / "shared"
    cuts = [*dataset[:: PAGE // 2], dataset.stop]  # no region has a page to itself
    path.write_bytes(b"")
    pages = on_ranks(3, fill_regions, path, bytes(dataset.stop), cuts, PAGE, dataset)
    assert pages == [{0, 1, 2, 3, 9}, {4, 5, 6}, {7, 8}]


def fitted(comm):
    return DBSCAN(0.35, comm=comm).fit(np.random.default_rng(comm.rank).random((3000, 2)))


def pages_of_a_result(comm, path):
    return pages_written(lambda: fitted(comm).save(path))


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_page_of_a_result_has_two_writers(on_ranks, tmp_path, suffix):
    pages = on_ranks(3, pages_of_a_result, tmp_path / f"out{suffix}")
    assert all(pages)
    assert sum(map(len, pages)) == len(set.union(*pages))


def steps_of_saving(comm, path):
    """Each write, sync and rename, with the modes that the scratch file had meanwhile."""
    steps, modes = [], set()

    def recorded(name):
        real = getattr(os, name)

        def call(target, *arguments):
            steps.append(f"{name} folder" if os.path.isdir(target) else name)
            modes.update(S_IMODE(file.stat().st_mode) for file in scratch_files(name))
            return real(target, *arguments)

        return patch.object(os, name, call)

    def scratch_files(name):
        return path.parent.glob(".*.partial") if name == "pwrite" else []

    result = DBSCAN(0.35, comm=comm).fit(SAMPLES / "points.csv")
    with recorded("pwrite"), recorded("fsync"), recorded("replace"):
        result.save(path)
    return steps, modes


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_rank_syncs_before_the_rename_and_the_folder_after(on_ranks, tmp_path, suffix):
    (first, _), (second, _) = on_ranks(2, steps_of_saving, tmp_path / f"out{suffix}")
    assert first[-3:] == ["fsync", "replace", "fsync folder"]
    assert second[-2:] == ["fsync", "fsync folder"]


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_replaced_result_keeps_its_mode_and_group(on_ranks, tmp_path, suffix, mode):
    path = tmp_path / f"out{suffix}"
    group = 4321 if os.geteuid() == 0 else [os.getegid(), *os.getgroups()][-1]
    path.write_text("earlier")
    os.chown(path, -1, group)
    path.chmod(mode)
    os.utime(path, (0, 0))
    (_, modes_meanwhile), _ = on_ranks(2, steps_of_saving, path)
    assert modes_meanwhile == {mode}
    assert (S_IMODE(path.stat().st_mode), path.stat().st_gid) == (mode, group)
    assert path.stat().st_mtime > 0


def save(comm, path):
    fitted(comm).save(path)


def test_a_new_result_follows_the_umask_and_a_link_stays_a_link(on_ranks, tmp_path):
    (tmp_path / "plain").touch()
    longest = tmp_path / f"{'é' * 125}.csv"
    (tmp_path / "link.csv").symlink_to(longest)
    on_ranks(2, save, tmp_path / "link.csv")
    assert Path(os.readlink(tmp_path / "link.csv")) == longest
    assert longest.stat().st_mode == (tmp_path / "plain").stat().st_mode


def save_without(comm, module, path):
    from mpimine._io.write.output import check_output
    from mpimine._mpi.team import Team

    with patch.dict(sys.modules, {module: None}), Team(comm) as team:
        check_output(team, path, [path.suffix])


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("xlsxwriter", "a.xlsx", "excel"), ("lazrs", "a.laz", "las")]
)
def test_a_missing_extra_is_named_before_the_work(on_ranks, tmp_path, module, name, extra):
    with pytest.raises(UserError, match=f"needs {module}; install that, or mpimine's `{extra}`"):
        on_ranks(2, save_without, module, tmp_path / name)


def try_a_folder_that_loses(comm, folder, lost):
    """The last rank's writes get lost from the format numbered `lost` on."""
    from mpimine._mpi.team import Team
    from mpimine.doctor.writing import try_writing

    real, writes = os.pwrite, count()

    def pwrite(descriptor, data, offset):
        is_lost = comm.rank == comm.size - 1 and next(writes) >= lost
        return len(data) if is_lost else real(descriptor, data, offset)

    with patch("os.pwrite", pwrite), Team(comm) as team:
        return try_writing(team, folder)


def test_the_doctor_notices_a_loss_in_each_format(on_ranks, tmp_path):
    formats = ["HDF5", "CSV", "Parquet"]
    assert on_ranks(3, try_a_folder_that_loses, tmp_path, 3) == [formats] * 3
    for lost, name in enumerate(formats):
        with pytest.raises(UserError, match=f"loses data when hosts write one {name} file"):
            on_ranks(3, try_a_folder_that_loses, tmp_path, lost)
    assert not list(tmp_path.iterdir())
