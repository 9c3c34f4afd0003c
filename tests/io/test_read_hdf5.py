"""HDF5 that is not what it seems is read rightly, or refused by name."""

import h5py
import numpy as np
import pytest

from mpimine import UserError
from tests.support.reading import convert, read, read_own

ROWS = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]


@pytest.fixture
def write(tmp_path):
    def write_file(name="t.h5", attributes=None, **members):
        with h5py.File(tmp_path / name, "w") as file:
            file.update(members)
            for path, values in (attributes or {}).items():
                file[path].attrs.update(values)
        return tmp_path / name

    return write_file


def test_an_external_link_reads_the_other_file(on_ranks, write):
    write("other.h5", m=ROWS, x=[7, 8])
    linking = write(m=np.zeros((3, 2)), link=h5py.ExternalLink("other.h5", "m"))
    assert read(on_ranks, linking, dataset="link").rows == ROWS
    assert read(on_ranks, write(link=h5py.ExternalLink("other.h5", "m"))).rows == ROWS
    seen = read(on_ranks, write(x=[1, 2], y=h5py.ExternalLink("other.h5", "x")))
    assert (seen.names, seen.rows) == (["x", "y"], [[1, 7], [2, 8]])


@pytest.mark.parametrize("link", [h5py.ExternalLink("gone.h5", "z"), h5py.SoftLink("/z")])
def test_a_dangling_column_is_refused_unless_left_out(on_ranks, write, link):
    path = write(x=[1], y=[2], z=link)
    with pytest.raises(UserError, match=r"'z' .* a link to .*z, which is missing"):
        read(on_ranks, path)
    assert read(on_ranks, path, columns="x,y").rows == [[1, 2]]
    with pytest.raises(UserError, match="which is missing"):
        read(on_ranks, path, dataset="z")


def test_a_groups_matrix_is_a_vector_and_other_members_are_named(on_ranks, write):
    path = write(
        ids=[7, 8, 9], mass=[1, 1, 2], pos=ROWS, grid=np.ones((2, 2, 2)), kind=np.dtype("i4")
    )
    seen = read(on_ranks, path)
    assert seen.names == ["ids", "mass", "pos[0]", "pos[1]"]
    assert seen.rows[2] == [9, 2, 5, 6]
    assert "without grid" in seen.notes
    assert read(on_ranks, path, columns="POS").rows == ROWS
    with pytest.raises(UserError, match="no dataset or group kind"):
        read(on_ranks, path, dataset="kind")


def test_a_snapshots_files_may_lack_the_group(on_ranks, write, tmp_path):
    write("s.0.h5", **{"Gas/pos": np.ones((1, 2))})
    write("s.1.h5", **{"Stars/pos": ROWS[:1], "Stars/id": [5]})
    write("s.2.h5", **{"Stars/pos": np.array(ROWS[1:], "f4"), "Stars/id": [6, 7]})
    seen = read(on_ranks, tmp_path, columns="pos", originals="id", dataset="Stars")
    assert (seen.rows, seen.originals[0].to_pylist()) == (ROWS, [5, 6, 7])
    assert [entry["first_row"] for entry in seen.inputs] == [0, 0, 1]
    assert convert(on_ranks, tmp_path, dataset="Stars")[1] == {"rows": 3, "columns": 3}
    with pytest.raises(UserError, match="no dataset or group Dust"):
        read(on_ranks, tmp_path, dataset="Dust")
    write("s.3.h5", **{"Stars/pos": np.ones((1, 3)), "Stars/id": [8]})
    with pytest.raises(UserError, match="length 3, not 2"):
        read(on_ranks, tmp_path, dataset="Stars")


def test_parts_whose_tables_lie_at_other_paths_are_ambiguous(on_ranks, write, tmp_path):
    write("a.h5", gas=ROWS)
    write("b.h5", stars=ROWS)
    with pytest.raises(UserError, match=r"but /stars in .*\n.*dataset='\*'"):
        read(on_ranks, tmp_path)
    assert read(on_ranks, tmp_path, dataset="*").rows == ROWS * 2
    assert read(on_ranks, tmp_path, dataset="/gas").rows == ROWS


def test_enums_are_read_by_their_names(on_ranks, write, tmp_path):
    first, second = (h5py.enum_dtype(names, "i1") for names in ({"tea": 0}, {"jam": 0, "tea": 1}))
    write("a.h5", t=np.array([(1, 0)], [("id", int), ("item", first)]))
    write("b.h5", id=[2, 3], item=np.array([0, 1], second))
    assert read(on_ranks, tmp_path, dataset="*").rows == [[1, "tea"], [2, "jam"], [3, "tea"]]


def test_packed_numbers_are_unpacked(on_ranks, write):
    packing = {"scale_factor": 0.5, "add_offset": 10, "_FillValue": np.int16(-99)}
    attributes = {"x": packing, "y": {"_FillValue": 1e20}}
    path = write(x=np.array([2, -99], "i2"), y=np.array([1e20, 1], "f4"), attributes=attributes)
    assert read(on_ranks, path).rows == [[11, None], [None, 1]]
    path = write(m=np.array([[2, -99]], "i2"), attributes={"m": packing})
    assert read(on_ranks, path).rows == [[11, None]]


def test_default_fills_and_unsigned_bytes_of_netcdf(on_ranks, write):
    members = {
        "a": np.array([1, 9.969209968386869e36], "f4"),
        "b": np.array([-32767, 2], "i2"),
        "c": np.array([-56, -1], "i1"),
        "d": np.array([-56, -1], "i1"),
        "id": [2**60 + 1, 3],
    }
    unsigned = {"_Unsigned": np.bytes_("true")}
    attributes = {"c": unsigned, "d": unsigned | {"_FillValue": np.int8(-1), "scale_factor": 0.5}}
    path = write(**members, attributes=attributes | {"/": {"_NCProperties": "version=2"}})
    assert read(on_ranks, path).rows == [[1, None, 200, 100, 2**60 + 1], [None, 2, 255, None, 3]]
    assert read(on_ranks, write(**members), columns="b").rows == [[-32767], [2]]


def test_a_matlab_matrix_is_refused(on_ranks, write):
    with pytest.raises(UserError, match=r"MATLAB.* transposed"):
        read(on_ranks, write(m=ROWS, attributes={"m": {"MATLAB_class": b"double"}}))


def test_short_external_storage_is_refused(on_ranks, tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("m", data=ROWS, external=tmp_path / "raw")
    assert read(on_ranks, tmp_path / "t.h5").rows == ROWS
    (tmp_path / "raw").write_bytes(bytes(40))
    with pytest.raises(UserError, match="shorter than 48 bytes"):
        read(on_ranks, tmp_path / "t.h5")


def test_a_missing_filter_is_named(on_ranks, tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        how = {"chunks": (2, 2), "compression": 305, "allow_unknown_filter": True}
        file.create_dataset("m", (2, 2), "i1", **how).id.write_direct_chunk((0, 0), b"1234")
    with pytest.raises(UserError, match=r"compression filter 305.*hdf5plugin"):
        read(on_ranks, tmp_path / "t.h5")


def half_written(path, width=2, chunks=(2, 2), part=np.s_[:1], **how):
    with h5py.File(path, "w") as file:
        file.create_dataset("m", (4, width), "i2", chunks=chunks, **how)[part] = 1
    return path


def test_cells_that_were_never_written_are_no_data(on_ranks, tmp_path):
    path, missing = tmp_path / "t.h5", [[1, 1]] + [[None, None]] * 3
    with pytest.raises(UserError, match=r"50% of /m .* never written"):
        read(on_ranks, half_written(path))
    assert not any(any(row) for row in read(on_ranks, path, missing_words=["0"]).rows[1:])
    assert read(on_ranks, half_written(path, fillvalue=-9)).rows == missing
    sparse = read(on_ranks, half_written(path, 20, (2, 10), np.s_[:, 0]))
    assert sparse.rows == [[1] + [0] * 19] * 4
    assert "sparse matrix" in sparse.notes


def test_a_column_that_was_never_written_may_be_left_out(on_ranks, write):
    with h5py.File(path := write(x=[1], y=[2]), "r+") as file:
        file.create_dataset("z", (1,), float)
    with pytest.raises(UserError, match=r"'z' .* never written"):
        read(on_ranks, path)
    assert read(on_ranks, path, columns="x,y").rows == [[1, 2]]


def read_while_open(comm, held, mode, path):
    with h5py.File(held, mode) as file:
        if mode == "w":
            file["m"] = ROWS
        rows = read_own(comm, path, None, None, {}).rows
        assert file["m"][0, 0] == 1
    return rows


@pytest.mark.parametrize("mode", ["r", "r+", "w"])
def test_a_file_that_the_caller_has_open_is_read(on_ranks, write, tmp_path, mode):
    piece = write("piece.h5", m=ROWS)
    for path in (piece, virtual(tmp_path / "all.h5", 3, 3)):
        assert on_ranks(1, read_while_open, piece, mode, path) == [ROWS]


def virtual(path, rows, source_rows, source="piece.h5"):
    layout = h5py.VirtualLayout((rows, 2), float)
    layout[:source_rows] = h5py.VirtualSource(source, "m", (source_rows, 2))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("m", layout)
    return path


def test_a_virtual_dataset_must_be_whole_and_not_beside_its_pieces(on_ranks, write, tmp_path):
    write("piece.h5", m=ROWS)
    assert read(on_ranks, virtual(tmp_path / "all.h5", 3, 3)).rows == ROWS
    with pytest.raises(UserError, match=r"piece\.h5 is a part .* virtual"):
        read(on_ranks, tmp_path)
    with pytest.raises(UserError, match="no source fills"):
        read(on_ranks, virtual(tmp_path / "all.h5", 4, 3))
    with pytest.raises(UserError, match="doesn't fit its source"):
        read(on_ranks, virtual(tmp_path / "all.h5", 4, 4))


def test_a_virtual_dataset_may_move_with_its_sources(on_ranks, mpimine, write, tmp_path):
    path = virtual(tmp_path / "all.h5", 3, 3, tmp_path / "earlier/piece.h5")
    assert "lacks its source" in mpimine("dbscan", path, "--eps", 1, ranks=1, status=2).stderr
    write("piece.h5", m=ROWS)
    assert read(on_ranks, path).rows == ROWS
