"""Laser scans in LAS and LAZ."""

import numpy as np
import pytest

from mpimine import UserError
from tests.support.reading import read

UTM_32 = 'PROJCS["WGS 84 / UTM zone 32N",GEOGCS["WGS 84"],AUTHORITY["EPSG","32632"]]'


def tile(path, points, wkt=UTM_32, offset=0):
    laspy = pytest.importorskip("laspy")
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = [0.25] * 3, [offset] * 3
    header.add_extra_dim(laspy.ExtraBytesParams("height", "f4"))
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    scan = laspy.LasData(header)
    scan.x, scan.y, scan.z = points.T
    scan.classification = np.arange(len(points)) % 3
    scan.height = points[:, 2]
    scan.write(path)
    return path


@pytest.mark.parametrize(("suffix", "count"), [(".las", 7), (".laz", 60_000)])
def test_tiles_are_read_in_parts(on_ranks, tmp_path, suffix, count):
    points = np.random.default_rng(0).integers(0, 4000, (count + 3, 3)) / 4
    tile(tmp_path / f"a{suffix}", points[:count])
    tile(tmp_path / f"b{suffix}", points[count:], UTM_32.replace("WGS 84", "WGS_1984"), 100)
    where = ["classification = 1", "return_number < 9"]
    seen = read(on_ranks, tmp_path, 3, "X,y,z,height", where=where)
    assert seen.numbers == [*range(1, count, 3), count + 1]
    assert seen.rows == points[seen.numbers][:, [0, 1, 2, 2]].tolist()


def test_tiles_that_differ_or_are_short_are_refused(on_ranks, tmp_path):
    first = tile(tmp_path / "a.las", np.ones((9, 3)))
    tile(tmp_path / "b.las", np.ones((9, 3)), UTM_32.replace("32632", "32633"))
    with pytest.raises(UserError, match="EPSG:32633 and EPSG:32632"):
        read(on_ranks, tmp_path)
    first.write_bytes(first.read_bytes()[:-34])
    with pytest.raises(UserError, match="cut short"):
        read(on_ranks, first)


def test_withheld_points_are_filtered_and_no_data_is_missing(on_ranks, tmp_path):
    laspy = pytest.importorskip("laspy")
    scan = laspy.create(point_format=1)
    scan.add_extra_dim(laspy.ExtraBytesParams("tree", "u8", no_data=[7]))
    scan.add_extra_dim(laspy.ExtraBytesParams("width", "i2", "", [0], [0.5], no_data=[-2]))
    scan.x, scan.withheld = np.arange(4), [0, 1, 0, 0]
    scan.tree, scan.width = np.array([2**60 + 1, 1, 7, 2]), np.array([1, 1, 2, -1])
    scan.write(path := tmp_path / "a.las")
    (tmp_path / "a.lax").write_bytes(b"LASX\0\0\0\0")
    seen = read(on_ranks, tmp_path, columns="tree,width", originals="tree")
    assert seen.rows == [[str(2**60 + 1), 1], ["", 2], ["2", None]]
    assert (seen.numbers, seen.filtered, seen.originals[0].null_count) == ([0, 2, 3], 1, 1)
    assert "left out 1 point(s)" in seen.notes
    assert read(on_ranks, path, where=["tree > 0"]).numbers == [0, 3]
    assert read(on_ranks, path, where=["withheld >= 0"]).numbers == [0, 1, 2, 3]


def test_points_that_the_header_does_not_count_are_refused(on_ranks, tmp_path):
    content = (path := tile(tmp_path / "a.las", np.ones((2, 3)))).read_bytes()
    path.write_bytes(content + bytes(100))
    assert len(read(on_ranks, path).rows) == 2
    path.write_bytes(content + content[-34:])
    with pytest.raises(UserError, match="holds 3 points, but its header counts 2"):
        read(on_ranks, path)
