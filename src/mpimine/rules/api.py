"""The rules job as a Python function."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from mpi4py import MPI

from mpimine._framework.calls import agreed_options, run_call, takes
from mpimine._io.columns.schema import ColumnNames
from mpimine._mpi.team import Team
from mpimine._utils.errors import Number, UserError
from mpimine.itemsets.api import apply_mlxtend_keywords
from mpimine.itemsets.options import MAX_RESULTS
from mpimine.itemsets.result import Itemsets
from mpimine.rules.frames import is_itemset_frame, rules_by_support
from mpimine.rules.job import JOB
from mpimine.rules.options import RuleOptions
from mpimine.rules.result import Rules


@takes(RuleOptions)
def association_rules(
    baskets: Any = None,
    num_itemsets: int | None = None,
    *,
    min_confidence: Number | None = None,
    min_lift: Number = 0,
    min_improvement: Number | None = None,
    max_p_value: float | None = None,
    significance: float | None = None,
    diverse: bool = False,
    non_redundant: bool = False,
    max_consequent: int | None = None,
    antecedent: Any = None,
    consequent: Any = None,
    consequent_column: str | int | None = None,
    measures: str | Sequence[str] = (),
    sort: str | None = None,
    top_rules: int | None = None,
    recommender: bool = False,
    scoring: str | None = None,
    ridge: float | None = None,
    popularity_weight: float | None = None,
    metric: str | None = None,
    min_threshold: float | None = None,
    min_support: Number | None = None,
    min_count: int | None = None,
    top_k: int | None = None,
    target: str = "frequent",
    method: str = "auto",
    min_length: int = 1,
    max_length: int | None = None,
    max_results: int = MAX_RESULTS,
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
    df: Any = None,
    support_only: bool = False,
) -> Rules:
    """Find rules of the form "who has these items also has those". Collective.

    Parameters
    ----------
    baskets : baskets or itemsets
        Anything that `frequent_itemsets` takes. With none of `min_support`, `min_count` and
        `top_k`, the answer is a first look: up to 200 significant rules that differ. It may also
        be the result of `frequent_itemsets`, saved or not, or mlxtend's frame of itemsets.
    {options}
    max_len : int or None, default=None
        mlxtend's name for `max_length`.
    use_colnames : bool, default=True
        If false, the items of a one-hot pandas frame are the numbers of their columns.
    df : data frame or None, default=None
        mlxtend's name for the first argument.
    support_only : bool, default=False
        As in mlxtend, split each itemset whose support reaches `min_threshold`, though its subsets
        may be unknown. The result then has only `len`, `to_pandas` and `to_arrow`.

    Returns
    -------
    rules : Rules
        Spread over the ranks.

    Examples
    --------
    >>> baskets = [["tea", "jam"], ["tea", "jam"], ["tea"]]
    >>> rules = association_rules(baskets, min_count=2, min_confidence=0.9)
    >>> rules.to_pandas()[["antecedents", "consequents", "confidence"]].values.tolist()
    [[frozenset({'jam'}), frozenset({'tea'}), 1.0]]
    """
    if df is not None:
        if baskets is not None:
            raise UserError("df is another name for the first argument; give one of them")
        baskets = df
    if comm is None and isinstance(baskets, Itemsets):
        comm = baskets.comm
    if not use_colnames and is_itemset_frame(baskets):
        raise UserError("a frame of itemsets has its items already; leave out use_colnames")
    source, keywords = apply_mlxtend_keywords(baskets, locals())
    if support_only:
        with Team(comm) as team:
            options = agreed_options(team, RuleOptions, None, keywords)
            return rules_by_support(team, source, options)  # type: ignore[return-value]
    return run_call(JOB, source, keywords)
