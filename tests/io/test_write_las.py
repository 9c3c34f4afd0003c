"""Labels written back to a laser scan, which must stay as it was in all else."""

import laspy
import lazrs
import numpy as np
import pytest

from mpimine import UserError
from tests.support.launching import share
from tests.support.reading import read

SYSTEM = b'PROJCS["ETRS89 / UTM zone 32N"]\0'


def make_tile(path, count, point_format=6, scale=0.01, offset=500_000.0, extras=("width",)):
    random = np.random.default_rng(count)
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.full(3, scale), np.full(3, offset)
    header.system_identifier, header.file_source_id = "a scanner", 17
    header.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", SYSTEM))
    header.add_extra_dims([laspy.ExtraBytesParams(name, "u2", no_data=[9]) for name in extras])
    tile = laspy.LasData(header)
    tile.X, tile.Y, tile.Z = random.integers(-9999, 9999, (3, count))
    for name in ("intensity", "classification", "return_number", *extras):
        tile[name] = random.integers(1, 5, count)
    if point_format >= 6:
        tile.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 1, "", b"notes")])
    tile.write(path)
    return path


def label(comm, path, files, labels):
    from mpimine._io.write.las import check_las, write_las
    from mpimine._io.write.output import whole_or_nothing
    from mpimine._mpi.team import Team

    with Team(comm) as team:
        check_las(team, files, ["label"])
        with whole_or_nothing(team, path) as scratch:
            write_las(team, scratch, files, {"label": share(comm, labels)}, path.suffix == ".laz")
    return team.notes


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(
    ("point_format", "counts"), [(6, [70_000, 0, 45_000]), (3, [50_001]), (1, [2])]
)
def test_all_but_the_label_is_intact(on_ranks, tmp_path, suffix, point_format, counts):
    files = [make_tile(tmp_path / f"{count}{suffix}", count, point_format) for count in counts]
    labels = np.arange(sum(counts)) % 1000 - 1
    for ranks in (1, 4):
        assert not any(on_ranks(ranks, label, tmp_path / f"out{ranks}{suffix}", files, labels))
    path = tmp_path / f"out4{suffix}"
    assert path.read_bytes() == (tmp_path / f"out1{suffix}").read_bytes()
    written, given = laspy.read(path), [laspy.read(file) for file in files]
    assert np.array_equal(written.label, labels)
    for name in given[0].point_format.dimension_names:
        assert np.array_equal(written[name], np.concatenate([tile[name] for tile in given]))
    header = written.header
    assert header.are_points_compressed == (suffix == ".laz")
    assert (header.system_identifier, header.file_source_id) == ("a scanner", 17)
    assert (header.version, header.point_format.id) == (given[0].header.version, point_format)
    assert header.vlrs.get_by_id("LASF_Projection")[0].record_data_bytes() == SYSTEM
    assert header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[0].no_data == [9]
    assert [record.record_data for record in written.evlrs or []] == [b"notes"][: point_format // 6]
    assert np.allclose([header.mins, header.maxs], [written.xyz.min(0), written.xyz.max(0)], 0)
    returns = np.bincount(written.return_number, minlength=16)[1:]
    assert np.array_equal(header.number_of_points_by_return, returns)
    with laspy.open(path) as reader:  # which needs the table of chunks
        reader.seek(len(labels) - 1)
        assert list(reader.read_points(1).label) == [labels[-1]]


@pytest.mark.parametrize(("offset", "moved"), [(500_100.5, 0), (500_000.0004, 0.0004)])
def test_tiles_on_other_grids(on_ranks, tmp_path, offset, moved):
    files = [
        make_tile(tmp_path / "a.las", 5),
        make_tile(tmp_path / "b.laz", 6, scale=0.001, offset=offset),
    ]
    said, _ = on_ranks(2, label, tmp_path / "out.laz", files, np.arange(11))
    given = np.vstack([laspy.read(file).xyz for file in files])
    distances = np.abs(laspy.read(tmp_path / "out.laz").xyz - given)
    assert distances.max() == pytest.approx(moved, abs=1e-9)
    assert ["move by up to 0.0005" in note for note in said] == ([True] if moved else [])


def test_neighbouring_tiles_fit_one_file_wherever_their_offsets_lie(on_ranks, tmp_path):
    files = [tmp_path / "a.las", tmp_path / "b.las"]
    for path, scale, offset in zip(files, (0.01, 0.001), (0, 5_400_000), strict=True):
        tile = laspy.create(point_format=1)
        tile.header.scales, tile.header.offsets = np.full(3, scale), np.full(3, offset)
        tile.xyz = np.full((2, 3), 5_400_000 + 7 * scale)
        tile.write(path)
    on_ranks(2, label, tmp_path / "out.las", files, np.arange(4))
    given = np.vstack([laspy.read(file).xyz for file in files])
    assert np.abs(laspy.read(tmp_path / "out.las").xyz - given).max() < 1e-6


def test_the_first_version_of_las_is_written_as_a_later_one(on_ranks, tmp_path):
    content = bytearray(make_tile(tmp_path / "in.las", 5, point_format=1).read_bytes())
    content[25] = 0
    (tmp_path / "in.las").write_bytes(content)
    on_ranks(2, label, tmp_path / "out.las", [tmp_path / "in.las"], np.arange(5))
    assert list(laspy.read(tmp_path / "out.las").label) == list(range(5))


@pytest.mark.parametrize("point_format", [1, 6])
def test_uneven_chunks_are_read_and_written_at_any_rank_count(on_ranks, tmp_path, point_format):
    counts = [700, 3, 60_000, 1, 20_000]
    tile = laspy.read(make_tile(tmp_path / "even.laz", sum(counts), point_format))
    header, path = tile.header, tmp_path / "uneven.laz"
    codec = lazrs.LazVlr.new_for_compression(point_format, 2, use_variable_size_chunks=True)
    header.vlrs[:] = [record for record in header.vlrs if record.user_id != "laszip encoded"]
    header.vlrs.append(laspy.vlrs.known.LasZipVlr(codec.record_data()))
    header.number_of_evlrs = header.start_of_first_evlr = 0
    with path.open("wb") as file:
        header.write_to(file)
        compressor = lazrs.LasZipCompressor(file, codec)
        chunks = np.split(tile.points.array, np.cumsum(counts)[:-1])
        compressor.compress_chunks([chunk.tobytes() for chunk in chunks])
        compressor.done()
    for ranks in (1, 3):
        assert np.array_equal(read(on_ranks, path, ranks, "x,y,z").rows, tile.xyz)
    on_ranks(4, label, tmp_path / "out.laz", [path], np.arange(sum(counts)))
    assert np.array_equal(laspy.read(tmp_path / "out.laz").xyz, tile.xyz)


def test_an_earlier_label_is_replaced(on_ranks, tmp_path):
    file = make_tile(tmp_path / "in.las", 5, extras=("label", "width"))
    on_ranks(2, label, tmp_path / "out.las", [file], np.arange(5) - 1)
    written = laspy.read(tmp_path / "out.las")
    assert list(written.point_format.extra_dimension_names) == ["width", "label"]
    assert list(written.label) == [-1, 0, 1, 2, 3]
    assert np.array_equal(written.width, laspy.read(file).width)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"point_format": 7}, "differ in their point format"),
        ({"extras": ()}, "differ in their point format"),
        ({"offset": 9e7}, "too far apart"),
        (None, "copies the points of a LAS or LAZ input"),
    ],
)
def test_inputs_that_do_not_fit_one_file(on_ranks, tmp_path, other, cause):
    files = [make_tile(tmp_path / "a.las", 3), tmp_path / "b.las"]
    make_tile(files[1], 3, **other) if other else files[1].write_text("x,y\n1,2\n")
    with pytest.raises(UserError, match=cause):
        on_ranks(2, label, tmp_path / "out.las", files, np.arange(6))
