"""What `--price` and `--compare` add to the time of mining itemsets."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.running import FOLDER, Row, median_of, mpimine
from benchmarks.workloads import Workload, dense_baskets, sparse_baskets

LAYOUT = ["--basket-column=basket", "--item-column=item"]
OPTIONS = {"`--price`": "--price=price", "`--compare`": "--compare=shop = 0"}
WORKLOADS = [
    Workload("400,000 sparse baskets", "itemsets", 400_000, sparse_baskets, {"min_count": 200}),
    Workload("100,000 dense baskets", "itemsets", 100_000, dense_baskets, {"min_support": 0.88}),
    Workload("The same, more itemsets", "itemsets", 100_000, dense_baskets, {"min_support": 0.74}),
]


def records(workload: Workload) -> Path:
    """The baskets in the long layout, with a price for each row and one of two shops."""
    rng = np.random.default_rng(0)
    baskets = workload.draw(rng, workload.rows)
    basket = np.repeat(np.arange(workload.rows), np.diff(baskets["offsets"]))
    columns = {"basket": basket, "item": baskets["items"], "shop": basket % 2}
    columns["price"] = rng.integers(1, 2000, len(basket)) / 100
    FOLDER.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path := FOLDER / "records.parquet", row_group_size=1 << 18)
    return path


def cost_of_each() -> Iterator[Row]:
    for workload in WORKLOADS:
        job = partial(mpimine, workload.job, records(workload), *LAYOUT, *workload.flags())
        plain = median_of(job)
        row = {
            "Baskets": workload.title,
            "Itemsets": f"{plain.answer['itemsets']:,}",
            "Neither, s": f"{plain.seconds:.2f}",
        }
        for title, flag in OPTIONS.items():
            row[f"{title}, s"] = f"{median_of(partial(job, flag)).seconds:.2f}"
        yield row
