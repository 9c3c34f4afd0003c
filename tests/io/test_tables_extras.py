"""Laser scans and workbooks, which need libraries of their own."""

from datetime import datetime
from zipfile import ZipFile

import numpy as np
import pytest

from mpimine import UserError
from mpimine.itemsets import frequent_itemsets
from tests.support.reading import convert, read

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


def workbook(path, **sheets):
    pytest.importorskip("python_calamine")
    xlsxwriter = pytest.importorskip("xlsxwriter")
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 1, row)
    return path


ORDERS = [
    ["Orders, spring"],
    [],
    ["order", "item", "price", "at"],
    [1, 'tea, "green"', 1.5, datetime(2024, 3, 1, 10, 30)],
    [],
    [2, "007", None, datetime(2024, 3, 2, 8)],
    [2, 7, 3, datetime(2024, 3, 2, 9)],
]


def test_a_sheet_reads_as_its_csv_would(on_ranks, tmp_path):
    path = workbook(tmp_path / "t.xlsx", Empty=[], Notes=[["In euros"]], Orders=ORDERS)
    seen = read(on_ranks, path, where=["at < 2024-03-02 09:00"])
    assert seen.names == ORDERS[2]
    assert seen.rows == [
        ["1", 'tea, "green"', "1.5", "2024-03-01 10:30:00"],
        ["2", "007", "", "2024-03-02 08:00:00"],
    ]
    assert convert(on_ranks, path)[1] == {"rows": 3, "columns": 4}


def counts(comm, path, options):
    found = frequent_itemsets(path, min_count=2, comm=comm, **options)
    return sorted((sorted(items), count) for items, count in found)


def test_dataset_picks_the_sheet(on_ranks, tmp_path):
    path = workbook(
        tmp_path / "t.xlsx", Orders=ORDERS, Baskets=[["a", "b"], ["a"], ["c", "d", "e"]]
    )
    with pytest.raises(UserError, match="'Orders', 'Baskets'; pick one with dataset"):
        read(on_ranks, path)
    with pytest.raises(UserError, match="no sheet 'Sales'"):
        read(on_ranks, path, dataset="Sales")
    assert on_ranks(1, counts, path, {"dataset": "baskets"}) == [[(["a"], 2)]]


def by_openpyxl(path, rows, merged=()):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_merged_cells_share_their_value_but_for_a_title(on_ranks, tmp_path):
    rows = [["Faults"], [], ["site", "am", "pm"], ["north", 1, 2], [None, 3], ["south", 4, 5]]
    merged = ["A1:C1", "A4:A5", "B5:C5", "A6:A7", "B6:B7", "C6:C7"]
    seen = read(on_ranks, by_openpyxl(tmp_path / "t.xlsx", rows, merged))
    assert seen.names == ["site", "am", "pm"]
    assert seen.rows == [["north", "1", "2"], ["north", "3", "3"], ["south", "4", "5"]]
    assert "merged" in seen.notes


@pytest.mark.parametrize("write", [by_openpyxl, lambda path, rows: workbook(path, Sheet=rows)])
def test_formulas_without_results_are_refused_where_they_are_used(on_ranks, tmp_path, write):
    rows = [["x", "y", "sum"], [1, 2, "=1+2"], [3, 4, "=3+4"]]
    path = write(tmp_path / "t.xlsx", rows)
    with pytest.raises(UserError, match=r"column 'sum' .* formulas"):
        read(on_ranks, path)
    assert read(on_ranks, path, columns="x,y").rows == [["1", "2"], ["3", "4"]]
    with pytest.raises(UserError, match="formulas"):
        on_ranks(1, counts, path, {"layout": "lines"})


def test_stored_results_are_read_whatever_the_order_of_the_members(on_ranks, tmp_path):
    with pytest.importorskip("xlsxwriter").Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x"])
        for row in (1, 2):
            sheet.write_formula(row, 0, f"={row}-1", value=row - 1)
    with ZipFile(tmp_path / "t.xlsx") as given, ZipFile(tmp_path / "u.xlsx", "w") as other:
        other.writestr("preview.bin", bytes(5000))
        for name in given.namelist():
            other.writestr(name, given.read(name))
    assert read(on_ranks, tmp_path / "u.xlsx").rows == [["0"], ["1"]]
