"""The itemsets job as a Python function, under its own name and under mlxtend's three."""

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any

from mpi4py import MPI

from mpimine._framework.calls import run_call, takes
from mpimine._io.columns.schema import ColumnNames
from mpimine._utils.errors import Number, UserError
from mpimine.itemsets.job import JOB
from mpimine.itemsets.options import MAX_RESULTS, ItemsetOptions
from mpimine.itemsets.result import Itemsets


@takes(ItemsetOptions)
def frequent_itemsets(
    baskets: Any,
    min_support: Number | None = None,
    *,
    min_count: int | None = None,
    top_k: int | None = None,
    target: str = "frequent",
    method: str = "auto",
    min_length: int = 1,
    max_length: int | None = None,
    max_results: int = MAX_RESULTS,
    sort: str | None = None,
    price: str | int | None = None,
    compare: str | None = None,
    item_names: str | int | None = None,
    layout: str | None = None,
    basket_column: ColumnNames | None = None,
    item_column: str | int | None = None,
    item_delimiter: str | None = None,
    quantity: str | int | None = None,
    columns: ColumnNames | None = None,
    ignore: ColumnNames | None = None,
    context: ColumnNames | None = None,
    exclude_item: Any = None,
    discretize: str | None = None,
    bins: int | None = None,
    where: str | Sequence[str] = (),
    dataset: str | None = None,
    header: bool = False,
    no_header: bool = False,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    skip_lines: int | None = None,
    skip_footer: int | None = None,
    comment: str | None = None,
    missing_words: str | Sequence[str] = (),
    spelling: str | None = None,
    date_format: str | None = None,
    time_unit: str | None = None,
    replicated: bool | None = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
    estimate: bool = False,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_every: float = 60,
    n_jobs: int | None = None,
    progress: bool = False,
    comm: MPI.Comm | None = None,
    max_len: int | None = None,
    use_colnames: bool = True,
) -> Itemsets:
    """Find the sets of items that lie together in enough baskets. Collective.

    Give one of `min_support`, `min_count` and `top_k`.

    Parameters
    ----------
    baskets : path, list of paths, collections of items, 0/1 matrix or recoded frame
        A path, which all ranks read together; or else this rank's own baskets.
    {options}
    max_len : int or None, default=None
        mlxtend's name for `max_length`.
    use_colnames : bool, default=True
        If false, the items of a one-hot pandas frame are the numbers of their columns.

    Returns
    -------
    itemsets : Itemsets
        Spread over the ranks.

    Examples
    --------
    >>> baskets = [["bread", "milk"], ["bread", "jam", "milk"], ["jam"]]
    >>> list(frequent_itemsets(baskets, min_support=0.5, target="maximal"))
    [(('jam',), 2), (('milk', 'bread'), 2)]
    """
    return run_call(JOB, *apply_mlxtend_keywords(baskets, locals()))


def apply_mlxtend_keywords(baskets: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A call's baskets and keywords, with mlxtend's `max_len` and `use_colnames` applied."""
    if (max_len := keywords["max_len"]) is not None:
        if keywords["max_length"] not in (None, max_len):
            raise UserError("max_len is another name for max_length; give one of them")
        keywords = {**keywords, "max_length": max_len}
    return baskets if keywords["use_colnames"] else _with_numbered_columns(baskets), keywords


def _with_numbered_columns(table: Any) -> Any:
    if hasattr(table, "set_axis"):
        return table.set_axis(range(table.shape[1]), axis=1)
    if getattr(table, "ndim", None) == 2:  # a matrix has no other names
        return table
    raise UserError("use_colnames=False is for a one-hot pandas frame; leave it out")


def apriori(
    df: Any,
    min_support: Number = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
    *,
    replicated: bool | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    comm: MPI.Comm | None = None,
) -> Itemsets:
    """`frequent_itemsets` of a one-hot frame, called as mlxtend's `apriori` is. Collective.

    The result's `to_pandas()` is mlxtend's frame, in another order of rows. Items are the numbers
    of their columns, unless `use_colnames` is true. `verbose` and `low_memory` have no effect.
    `replicated`, `n_jobs`, `progress` and `comm` are those of `frequent_itemsets`: with
    `replicated=True`, every rank passes the same frame, and its rows count once.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"tea": [True, True], "jam": [True, False]})
    >>> len(apriori(frame, use_colnames=True))
    3
    """
    _warn_of_unused(verbose=verbose, low_memory=low_memory)
    return frequent_itemsets(
        df,
        min_support,
        use_colnames=use_colnames,
        max_len=max_len,
        replicated=replicated,
        n_jobs=n_jobs,
        progress=progress,
        comm=comm,
    )


def fpgrowth(
    df: Any,
    min_support: Number = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    *,
    replicated: bool | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    comm: MPI.Comm | None = None,
) -> Itemsets:
    """The same as `apriori`, called as mlxtend's `fpgrowth` is. `null_values` must be false.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"tea": [True, True], "jam": [True, False]})
    >>> len(fpgrowth(frame, use_colnames=True))
    3
    """
    _refuse_null_values(null_values)
    _warn_of_unused(verbose=verbose)
    return frequent_itemsets(
        df,
        min_support,
        use_colnames=use_colnames,
        max_len=max_len,
        replicated=replicated,
        n_jobs=n_jobs,
        progress=progress,
        comm=comm,
    )


def fpmax(
    df: Any,
    min_support: Number = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    *,
    replicated: bool | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    comm: MPI.Comm | None = None,
) -> Itemsets:
    """As `fpgrowth`, but only the maximal itemsets.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"tea": [True, True], "jam": [True, False]})
    >>> len(fpmax(frame, use_colnames=True))
    1
    """
    _refuse_null_values(null_values)
    _warn_of_unused(verbose=verbose)
    return frequent_itemsets(
        df,
        min_support,
        target="maximal",
        use_colnames=use_colnames,
        max_len=max_len,
        replicated=replicated,
        n_jobs=n_jobs,
        progress=progress,
        comm=comm,
    )


def _refuse_null_values(null_values: bool) -> None:
    if null_values:
        raise UserError(
            "null_values=True is not supported: a support is a share of all baskets. "
            "Leave it out, and pass df.fillna(False)"
        )


def _warn_of_unused(**keywords: int) -> None:
    for name, value in keywords.items():
        if value:
            warnings.warn(f"{name} has no effect in mpimine", stacklevel=3)
