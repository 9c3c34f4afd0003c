"""Text tables as people write them: the columns and rows that come out, and what is said."""

import warnings

import pytest

from mpimine import UserError
from mpimine.io.options import ReadOptions
from mpimine.io.sources import open_table
from mpimine.parallel.team import Team

ROWS = [["1.5", "2"], ["3", "4"]]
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
    def read(content, **options):
        (tmp_path / "input").write_text(content, "utf-8")
        small = {"io.text.file.BLOCK_BYTES": 16, "io.text.file.HEAD_BYTES": 16}
        parts = on_ranks(request.param, own_rows, tmp_path / "input", options, constants=small)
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
        ("# a remark\n" * 99 + "x,y\n1.5,2\n3,4\n", ["x", "y"]),
        (ARFF + "1.5 2\n3   '4'\n", ["x", "y"]),
        (ARFF + "1.5\t2 % it's a remark, this\n%\n3\t4% so is this\n", ["x", "y"]),
        (ARFF + "% first, a remark\n1.5, 2\n'3',4\n", ["x", "y"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_remarks_set_neither_delimiter_nor_header(read, content, names):
    assert read(content)[:2] == (names, ROWS)


def test_a_remark_names_columns_of_words_too(read):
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


@pytest.mark.parametrize("last", ["Total,4,6", "Grand Total:,,6", "All,4,6", "4,SUM,6"])
def test_a_last_row_of_totals_is_pointed_out(read, last):
    assert "looks like a total" in read(f"site,x,y\na,1,2\nb,3,4\n{last}\n\n")[2]
    assert not read(f"site,x,y\na,1,2\n{last}\nb,3,4\n")[2]


def test_keel_puts_its_output_last(read):
    declared = "".join(f"@attribute {name} integer[0, 9]\n" for name in "dab")
    content = f"@relation r\n{declared}@inputs a, b\n@outputs d\n@data\n0, 1, <null>\n"
    assert read(content) == (["a", "b", "d"], [["1", "?", "0"]], "")
    with pytest.raises(UserError, match="'e' in @inputs or @outputs"):
        read(content.replace("@outputs d", "@outputs e"))


def test_a_first_row_with_na_is_no_header(read):
    assert read("1,NA\n3,4\n")[1] == [["1", "NA"], ["3", "4"]]


def test_a_first_row_of_fractions_and_a_word_is_doubted(read):
    assert "no_header=True" in read("1.5,2.5,anna\n3,4,ben\n")[2]
    assert not read("name,2019,2020\nanna,3,4\n")[2]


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
