"""Files as spreadsheets and people write them give the answer of the clean file."""

import pytest

from mpimine import UserError, apply
from mpimine.core import find_core
from mpimine.dbscan import DBSCAN
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules


@pytest.fixture
def on_text(on_ranks, tmp_path):
    def on_text(function, text, **options):
        (tmp_path / "input.csv").write_text(text, "utf-8")
        return on_ranks(3, function, tmp_path / "input.csv", options)[0]

    return on_text


def catalogue(comm, path, options):
    model = DBSCAN(9, min_samples=1, columns="x", keep="kept", comm=comm).fit(path, **options)
    return model.cluster_table(), " ".join(model.result_.notes)


@pytest.mark.parametrize(
    ("text", "greatest", "is_noted"),
    [
        ("x;kept\n0,5;3\n1,5;1.200\n", 1200, True),
        ('x,kept\n0.5,3\n1.5,"1,200"\n', 1200, True),
        ("x;kept\n0;3\n1;1.200\n", 1200, True),
        ("x;kept\n0;1.100,5\n1;1.234\n", 1234, True),
        pytest.param("x;kept\n" + "0,5;3\n" * 900 + "1,5;1.234\n", 1234, False, id="late"),
        ("x;kept\n0,5;1.125\n1,5;1.200\n", 1.2, False),  # a column with three decimals
        ("x;kept\n0,5;0.5\n1,5;1.200\n", 1.2, False),
        ("x;kept\n0;1\n1;1.125\n", 1.125, False),
    ],
)
def test_the_other_numbers_tell_a_mark_between_thousands(on_text, text, greatest, is_noted):
    table, notes = on_text(catalogue, text)
    assert (table["max kept"].tolist(), "thousands" in notes) == ([greatest], is_noted)


def test_a_converted_table_keeps_its_thousands(mpimine, on_ranks, tmp_path):
    (tmp_path / "input.csv").write_text("x;kept\n0,5;3\n1,5;1.200\n")
    mpimine("convert", "input.csv", "-o", "table.h5", ranks=1)
    assert on_ranks(3, catalogue, tmp_path / "table.h5", {})[0][0]["max kept"].tolist() == [1200]


@pytest.mark.parametrize("dates", [("02/03/2024", "13/03/2024"), ("3.2.2024", "3.13.2024")])
def test_kept_dates_settle_their_own_order(on_text, dates):
    table, _ = on_text(catalogue, "x,kept\n0,{}\n1,{}\n".format(*dates))
    assert str(table.loc[0, "min kept"].date()) == "2024-03-02"


def test_kept_dates_of_an_open_order_are_noted(on_text):
    table, notes = on_text(catalogue, "x,kept\n0,02/03/2024\n1,04/03/2024\n")
    assert "min kept" not in table and "date_format='%d/%m/%Y'" in notes


def attributes(comm, path, options):
    return find_core(path, comm=comm, **options).attributes


@pytest.mark.parametrize("form", ["{}.5", "{}700"])
def test_a_stray_word_makes_no_id_of_a_measurement(on_text, form):
    rows = [f"{'x' if n == 9 else n},{form.format(n)},{n % 2},{n > 20}\n" for n in range(1, 41)]
    text = "id,weight,odd,heavy\n0,about 5,0,False\n" + "".join(rows)
    with pytest.raises(UserError, match="'weight' can't be cut, as it holds 'about 5'"):
        on_text(attributes, text)
    assert on_text(attributes, text, missing_words="about 5") == ["weight", "odd"]


@pytest.mark.parametrize(
    ("form", "strays", "cause"),
    [
        ("{}.5 kg", [], "its numbers have units, as '1.5 kg' has"),
        ("${}70", [], "its numbers have units"),
        ("{}.5", ["<1", "about 5", "heavy", "lost", "refused"], "it holds words such as '<1'"),
        ("{}700", ["<1", "about 5", "heavy", "lost", "refused"], "it holds words such as '<1'"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 3])
def test_units_and_many_words_hide_no_measurement(on_text, form, strays, cause, repeats):
    cells = [*strays, *map(form.format, range(1, 41))] * repeats
    text = "weight,odd,heavy\n" + "".join(f"{c},{n % 2},{n > 20}\n" for n, c in enumerate(cells))
    with pytest.raises(UserError, match=f"'weight' can't be cut, as {cause}"):
        on_text(attributes, text, header=True)
    if strays:
        assert on_text(attributes, text, header=True, missing_words=strays) == ["weight", "odd"]


@pytest.mark.parametrize("form", ["{n}A", "{letter}53{n}", "{n} {street}"])
def test_codes_and_addresses_stay_ids(on_text, form):
    streets = ["Main", "Elm", "Oak", "High", "Mill"]
    cells = [form.format(n=n, letter="C" * (n % 5 == 1), street=streets[n % 5]) for n in range(40)]
    text = "what,odd,heavy\n" + "".join(f"{c},{n % 2},{n > 20}\n" for n, c in enumerate(cells))
    assert on_text(attributes, text) == ["odd"]


def test_baskets_read_as_a_table_are_told(on_text):
    with pytest.raises(UserError, match="it may hold baskets"):
        on_text(attributes, "a,b,c\nd,e,f\ng,h,i\nj,k,l\nm\nn,o\np,q,r,s\n")


def basket_count(comm, path, options):
    return frequent_itemsets(path, min_count=1, comm=comm, **options).transactions


@pytest.mark.parametrize("last", ["```", "Total: 3 orders,,"])
def test_a_wide_tables_last_line_may_be_no_basket(on_text, last):
    text = f"id,item1,item2\n1,tea,jam\n2,tea,\n3,jam,figs\n{last}\n"
    assert on_text(basket_count, text, layout="wide", basket_column="id") == 3


@pytest.mark.parametrize(
    ("second", "count"), [("-,,", 3), ("no.,(text),(text)", 3), ("---,---,---", 3), ("4,,", 4)]
)
def test_a_wide_tables_second_row_may_be_no_basket(on_text, second, count):
    text = f"id,item1,item2\n{second}\n1,tea,jam\n2,tea,\n3,jam,figs\n"
    assert on_text(basket_count, text, layout="wide", basket_column="id") == count
    assert on_text(basket_count, text, layout="wide", basket_column="id", header=True) == 4


def recommended(comm, path, options):
    rules = association_rules(path, min_count=1, min_confidence=0, comm=comm, **options)
    new = path.with_name(f"new{comm.size}.csv")
    if comm.rank == 0:
        new.write_text("ORDER,Item,QTY\n7,tea,1\n7,jam,-1\n")
    comm.Barrier()
    return apply(rules, new, comm=comm).to_pandas()["item"].tolist()


def test_a_models_columns_are_found_in_any_letter_case(on_text):
    text = "order,item,qty\n1,tea,1\n1,jam,2\n"
    options = {"basket_column": "order", "item_column": "item", "quantity": "qty"}
    assert on_text(recommended, text, **options) == ["jam"]
