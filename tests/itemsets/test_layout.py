"""What a saved result keeps, and what it refuses once it is damaged."""

import h5py
import pytest

from mpimine import UserError, load
from mpimine.itemsets import frequent_itemsets
from tests.support.damage import remove_checksums

FARMS = "region,area,year\nnorth,1,2020\nnorth,2,2021\nsouth,8,2021\nsouth,9,2021\nnorth,3,2021\n"


def mine_and_save(comm, source, path, options):
    found = frequent_itemsets(source, min_count=1, comm=comm, **options)
    found.save(path)
    return found.summary(), found.scheme


def loaded(comm, path):
    found = load(path, comm=comm)
    return found.summary(), found.scheme


def test_the_cuts_and_the_filtered_rows_are_kept(on_ranks, tmp_path):
    source, saved = tmp_path / "farms.csv", tmp_path / "found.h5"
    source.write_text(FARMS)
    options = {"layout": "table", "where": "year > 2020", "ignore": "year"}
    options |= {"discretize": "width", "bins": 2}
    summary, scheme = on_ranks(3, mine_and_save, source, saved, options)[0]
    assert (summary["transactions"], summary["filtered"]) == (4, 1)
    assert summary["cuts"] == scheme.cuts == {"area": [5.5]}
    summary_again, scheme_again = on_ranks(3, loaded, saved)[2]
    assert scheme_again == scheme
    assert summary_again.items() >= summary.items()


@pytest.mark.parametrize(
    ("dataset", "row", "value"),
    [
        ("itemsets/items", 1, 200),
        ("itemsets/items", 3, 1),
        ("itemsets/offsets", 2, 0),
        ("itemsets/offsets", 7, 99),
        ("itemsets/count", 4, 0),
        ("itemsets/count", 4, 2**40),
        ("item_counts", 0, 99),
        ("item_names", 1, "a"),
    ],
)
def test_damaged_values_are_refused(on_ranks, tmp_path, dataset, row, value):
    saved = tmp_path / "found.h5"
    on_ranks(1, mine_and_save, [["a", "b", "c"]], saved, {})
    with h5py.File(saved, "r+") as file:
        remove_checksums(file)
        file[dataset][row] = value
    with pytest.raises(UserError, match="damaged"):
        on_ranks(3, loaded, saved)
