"""Text tables as people write them: the columns and rows that come out, and what is said."""

import gzip
import warnings

import pytest

from mpimine import UserError
from mpimine._io.options import ReadOptions
from mpimine._io.sources import open_table
from mpimine._mpi.team import Team

ROWS = [["1.5", "2"], ["3", "4"]]
SMALL = {"text_block_bytes": 16, "text_head_bytes": 16}
ARFF = "@relation r\n@attribute x real\n@attribute 'y' {2,\n 4}\n@data\n"


def own_rows(comm, path, options):
    with warnings.catch_warnings(record=True, action="always") as caught, Team(comm) as team:
        table = open_table(team, path, ReadOptions(**options))
        rows = [
            list(row)
            for block in table.blocks(range(len(table.names)))
            for row in zip(*(column.to_pylist() for column in block), strict=True)
        ]
        table.default_columns()
    return table.names, rows, [*team.notes, *(f"warning: {each.message}" for each in caught)]


@pytest.fixture(params=[1, 3])
def read(request, on_ranks, tmp_path):
    def read(content, sizes=SMALL, **options):
        (tmp_path / "input").write_text(content, "utf-8")
        parts = on_ranks(request.param, own_rows, tmp_path / "input", options, tuned=sizes)
        return parts[0][0], [row for _, rows, _ in parts for row in rows], " ".join(parts[0][2])

    return read


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("# one; two; three\n# a; b; c\n# d; e; f\nx,y\n1.5,2\n3,4\n", ["x", "y"]),
        ("#####\n## Points: 2\n#####\n1.5 2\n3 4\n", ["0", "1"]),
        ("# made by me today\n# x y\n#\n1.5 2\n3 4\n", ["x", "y"]),
        ("## x,y\n\n1.5,2\n3,4\n", ["x", "y"]),
        ("# spring, north\nx,y\n1.5,2\n3,4\n", ["x", "y"]),
        ("#\ty\n1.5\t2\n3\t4\n", ["#", "y"]),
        ("# a comment\n" * 99 + "x,y\n1.5,2\n3,4\n", ["x", "y"]),
        (ARFF + "1.5 2\n3   '4'\n", ["x", "y"]),
        (ARFF + "1.5\t2 % it's a comment, this\n%\n3\t4% so is this\n", ["x", "y"]),
        (ARFF + "% first, a comment\n1.5, 2\n'3',4\n", ["x", "y"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_comments_set_neither_delimiter_nor_header(read, content, names):
    assert read(content)[:2] == (names, ROWS)


def test_a_comment_names_columns_of_words_too(read):
    assert read("# x y side\n1 2 left\n3 4 right\n")[0] == ["x", "y", "side"]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (",x\n0,1\n1,7\n", "x"),
        ('"","x"\n"1",1\n"2",7\n', "x"),
        ('"x"\n"1" 1\n"2" 7\n', "x"),
        ("\tx\na\t1\nb\t7\n", "x"),
        (",0\n0,1\n1,7\n", "0"),
    ],
)
def test_a_row_index_beside_one_column(read, content, name):
    names, rows, said = read(content)
    assert (names[1], [row[1] for row in rows]) == (name, ["1", "7"])
    assert f"left out the column '{names[0]}'" in said


def test_keel_puts_its_output_last(read):
    declared = "".join(f"@attribute {name} integer[0, 9]\n" for name in "dab")
    content = f"@relation r\n{declared}@inputs a, b\n@outputs d\n@data\n0, 1, <null>\n"
    assert read(content) == (["a", "b", "d"], [["1", "?", "0"]], "")
    with pytest.raises(UserError, match="'e' in @inputs or @outputs"):
        read(content.replace("@outputs d", "@outputs e"))


def test_a_first_row_with_na_is_no_header(read):
    assert read("1,NA\n3,4\n")[1] == [["1", "NA"], ["3", "4"]]


def test_a_comment_is_skipped_wherever_it_stands(read):
    content = '!! one; "two\nx,y\n!!,"\n1.5,2\n!! 7,8\n3,4\n!!'
    assert read(content, comment="!!") == (["x", "y"], ROWS, "")
    with pytest.raises(UserError, match=r"line 3 .* comment='%'"):
        read("x,y\n1.5,2\n% later\n3,4\n")


def test_missing_words_are_empty_cells_and_no_header(read):
    found = read("-,1\n-999.00,-9990\n", missing_words="-,-999")
    assert found[:2] == (["0", "1"], [["", "1"], ["", "-9990"]])


def test_a_nul_far_down_is_refused_by_its_line(read):
    with pytest.raises(UserError, match=r"line 102 .* NUL"):
        read("x,y\n" + "1,2\n" * 100 + "1,\0\n")


def test_a_repeated_header_is_skipped_in_a_wide_table_too(read):
    header, row = (",".join(f"{start}{n}" for n in range(300)) + "\n" for start in ("c", ""))
    assert read((header + row) * 2)[1] == [row.strip().split(",")] * 2


SITES = [[f"s{n}", str(n % 7), str(10 + n % 3)] for n in range(12)]
FAULTS = [
    [heat, oil, "yes" if heat == "hot" else "no"] for heat in ("hot", "cool") for oil in "abc"
]


def lines(rows):
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "footer",
    [
        "Total,31,132",
        "Grand Total:,,132\n\n",
        "All,31,132",
        ",31,132",
        "Total,31,132\nAverage,2.6,11",
        "\nSource,,",
        "Source: the survey of 2024",
        'Total,31,132\n,,\n"Checked by\nthe office",,',
        "(12 rows)",
    ],
)
def test_totals_and_footnotes_are_left_out(read, footer):
    _, rows, said = read(f"site,x,y\n{lines(SITES)}{footer}")
    assert rows == SITES
    assert "skip_footer=0" in said


@pytest.mark.parametrize("last", ["s3,31,132", "s12,,", ",3,11", "Total,north,132"])
def test_an_ordinary_last_row_stays(read, last):
    assert read(f"site,x,y\n{lines(SITES)}{last}\n")[1:] == ([*SITES, last.split(",")], "")


def test_a_word_for_totals_is_data_where_it_is_a_value_above(read):
    rows = [*SITES[:3], ["All", "1", "2"], *SITES[3:], ["All", "3", "4"]]
    assert read(f"site,x,y\n{lines(rows)}")[1:] == (rows, "")


def test_a_last_row_that_was_cut_short_is_refused(read):
    with pytest.raises(UserError, match="line 14"):
        read(f"site,x,y\n{lines(SITES)}s1x")


@pytest.mark.parametrize(("rows", "kept"), [(0, 13), (1, 12), (3, 10)])
def test_skip_footer_counts_rows(read, rows, kept):
    total = ["Total", "31", "132"]
    found = read(f"site,x,y\n{lines(SITES)}\n{lines([total])},,\n", skip_footer=rows)
    assert found[1:] == ([*SITES, total][:kept], "")


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("options", [{}, {"skip_footer": 1}])
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_a_long_file_loses_its_footer_too(on_ranks, tmp_path, ranks, options, suffix):
    content = f"site,x,y\n{lines(SITES) * 12_000}Total,1,2\n".encode()
    path = tmp_path / f"sites{suffix}"
    path.write_bytes(gzip.compress(content, 1) if suffix.endswith("gz") else content)
    small = {"text_block_bytes": 1 << 17}
    parts = on_ranks(ranks, own_rows, path, options, tuned=small)
    assert [row for _, rows, _ in parts for row in rows] == SITES * 12_000
    assert len(parts[0][2]) == (0 if options else 1)


def test_a_long_files_unlabelled_sums_are_ambiguous(read):
    with pytest.raises(UserError, match="skip_footer=1"):
        read(f"site,x,y\n{lines(SITES) * 50},1550,6600\n", sizes={})


@pytest.mark.parametrize(
    "rows",
    [
        FAULTS,
        SITES,
        [["1.5", "2.5", "anna"], ["3", "4", "ben"]],
        [["2024-01-01", "3"], ["2024-01-02", "4"]],
    ],
)
def test_a_first_row_that_is_like_the_others_is_data(read, rows):
    _, found, said = read(lines(rows))
    assert found == rows
    assert "header=True" in said
    assert read(lines(rows), header=True)[1:] == (rows[1:], "")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (["heat", "oil", "fault"], FAULTS),
        (["heat", "a", "fault"], FAULTS),
        (["name", "2019", "2020"], SITES),
        (["id", "400.5", "401", "401.5"], [["a", "0.1", "0.3", "0.2"], ["b", "0.2", "0.1", "0.3"]]),
        (["0", "1"], [["0.5", "1.5"], ["2.0", "1.0"]]),
    ],
)
def test_a_header_may_hold_numbers_and_values(read, header, rows):
    assert read(lines([header, *rows]))[:2] == (header, rows)


@pytest.mark.parametrize("content", ["0,1,2\n5,3,9\n", "hot,a,maybe\n" + lines(FAULTS)])
def test_a_first_row_that_may_be_either_is_ambiguous(read, content):
    with pytest.raises(UserError, match=r"(?s) header=True.*no_header=True"):
        read(content)
    assert len(read(content, no_header=True)[1]) == len(read(content, header=True)[1]) + 1


@pytest.mark.parametrize(
    "top",
    [
        "Where,Position,\nsite,x,y\n",
        "site,x,y\n,m,m\n",
        "site,x,y\n,-,\n",
        "site,x,y\n[-],[m],[m/s]\n",
    ],
)
def test_stacked_headers_above_numbers_are_clear(read, top):
    assert read(top + lines(SITES))[:2] == (["site", "x", "y"], SITES)


def test_stacked_headers_above_words_are_ambiguous(read):
    content = "Plant 4\n\nSensors,,Outcome\nheat,oil,fault\n" + lines(FAULTS)
    with pytest.raises(UserError, match="skip_lines=3"):
        read(content)
    assert read(content, skip_lines=3) == (["heat", "oil", "fault"], FAULTS, "")


@pytest.mark.parametrize(
    ("row", "cells"), [(0, ["", "Notes"]), (2, ["", "checked"]), (3, ["ask the lab", ""])]
)
def test_a_note_beside_the_table_is_left_out(read, row, cells):
    rows = [[*own, "", ""] for own in [["heat", "oil", "fault"], *FAULTS]]
    rows[row][3:] = cells
    names, found, said = read(lines(rows))
    assert (names, found) == (["heat", "oil", "fault"], FAULTS)
    assert "notes beside" in said


def test_rows_that_start_as_comments_do_are_ambiguous(read):
    content = "x,y\n1.5,2\n# 7,8\n3,4\n"
    with pytest.raises(UserError, match="comment='#'"):
        read(content)
    assert read(content, comment="#")[1] == ROWS
    assert len(read(content, comment="")[1]) == 3


@pytest.mark.parametrize("ranks", [3, 4])
def test_a_quoted_cell_may_span_a_ranks_whole_range(on_ranks, tmp_path, ranks):
    """The middle ranks see no quote, and their lines look like rows."""
    cell = "\n".join(["7,8"] * 200)
    (path := tmp_path / "long.csv").write_text(f'x,y\n1,2\n3,"{cell}"\n5,6\n')
    parts = on_ranks(ranks, own_rows, path, {"header": True, "delimiter": ",", "skip_footer": 0})
    assert [row for _, rows, _ in parts for row in rows] == [["1", "2"], ["3", cell], ["5", "6"]]
