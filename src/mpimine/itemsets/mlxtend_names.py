"""mlxtend's names for `frequent_itemsets`, with its defaults, so that a notebook can move in."""

import warnings
from typing import Any

from mpimine._utils.errors import Number, UserError
from mpimine.itemsets.api import frequent_itemsets
from mpimine.itemsets.result import Itemsets


def apriori(
    df: Any,
    min_support: Number = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
) -> Itemsets:
    """`frequent_itemsets` of a one-hot frame, called as mlxtend's `apriori` is. Collective.

    The result's `to_pandas()` is mlxtend's frame, in another order of rows. Items are the numbers
    of their columns, unless `use_colnames` is true. `verbose` and `low_memory` have no effect.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"tea": [True, True], "jam": [True, False]})
    >>> len(apriori(frame, use_colnames=True))
    3
    """
    _warn_of_unused(verbose=verbose, low_memory=low_memory)
    return frequent_itemsets(df, min_support, use_colnames=use_colnames, max_len=max_len)


def fpgrowth(
    df: Any,
    min_support: Number = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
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
    return frequent_itemsets(df, min_support, use_colnames=use_colnames, max_len=max_len)


def fpmax(
    df: Any,
    min_support: Number = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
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
        df, min_support, target="maximal", use_colnames=use_colnames, max_len=max_len
    )


def _refuse_null_values(null_values: bool) -> None:
    if null_values:
        raise UserError(
            "null_values=True is not offered: a support is a share of all baskets. "
            "Leave it out, and pass df.fillna(False)"
        )


def _warn_of_unused(**keywords: int) -> None:
    for name, value in keywords.items():
        if value:
            warnings.warn(f"{name} has no effect in mpimine", stacklevel=3)
