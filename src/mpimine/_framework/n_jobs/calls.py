"""Where a call with `n_jobs` runs, and how its caller gets the answer."""

import logging
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import signature
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from mpi4py import MPI

from mpimine._framework.n_jobs import shares
from mpimine._framework.n_jobs.channel import Message, Unsendable, packed
from mpimine._framework.n_jobs.gathering import Gathering
from mpimine._framework.n_jobs.pool import keeper, warn
from mpimine._framework.n_jobs.rank import CallRequest
from mpimine._framework.results import Result
from mpimine._io.files import paths_in
from mpimine._memory import machine
from mpimine._memory.options import MemoryOptions
from mpimine._memory.workspace import Workspace
from mpimine._mpi import launchers
from mpimine._mpi.communicators import usable
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import counted
from mpimine._utils.tuning import tuning

if TYPE_CHECKING:
    from mpimine._framework.estimator import Estimator

BASKET_NAMES = ("baskets", "df")
DATA_NAMES = (*BASKET_NAMES, "table", "data", "X")  # of the parameter that takes a call's data
BY_ROW = ("y", "sample_weight")  # the parameters that have a value for each row of the data
CALLERS_OWN = ("n_jobs", "core_dist_n_jobs", "comm")  # those that the ranks are not given


class StaysHere(Exception):
    """The call is to run in the caller's process. The message says why."""


def ranks_for(n_jobs: object) -> int:
    """The ranks that `n_jobs` asks for. As in scikit-learn, -1 is all cores and -2 all but one."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or not n_jobs:
        raise UserError(f"n_jobs must be a number of ranks, or -1 for all cores, not {n_jobs!r}")
    if int(n_jobs) > launchers.MOST_RANKS:
        raise UserError(f"n_jobs must be at most {launchers.MOST_RANKS:,}; -1 is all cores")
    if int(n_jobs) > 0:
        return int(n_jobs)
    cores = launchers.most_ranks()
    processes = sys.modules.get("multiprocessing")
    if processes and processes.current_process().name.startswith("LokyProcess"):
        # One of joblib's workers, which are told their share of the cores in this way.
        cores = min(cores, launchers.number_in("OMP_NUM_THREADS") or cores)
    return max(cores + 1 + int(n_jobs), 1)


def call_function(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """What a job's function returns."""
    given = signature(function).bind(*arguments, **keywords).arguments
    try:
        call = _Call(function, None, given, {})
        result, answers = call.run()
    except StaysHere as reason:
        _log(reason)
        return function(**given)
    return answers[0] if result is None else result


def call_method(
    kind: type, method: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """What a method of our estimator class `kind` returns, on an object of it or of a subclass."""
    try:
        given = signature(method).bind(*arguments, **keywords).arguments
    except TypeError:
        return method(*arguments, **keywords)  # which says more clearly what is wrong
    estimator = given.pop("self")
    parameters = {name: getattr(estimator, name) for name in signature(kind).parameters}
    parameters["n_jobs"] = estimator._n_jobs_meant()
    try:
        if not method.__name__.startswith("fit"):
            return _predict(kind, method.__name__, estimator, given, parameters)
        if method.__name__ == "fit_predict" and parameters.get("estimate"):
            raise StaysHere
        earlier = [name for name in vars(estimator) if name.endswith("_")]
        result, answers = _Call(kind, "fit", given, parameters | dict.fromkeys(earlier)).run()
    except StaysHere as reason:
        _log(reason)
        return method(estimator, **given)
    attributes, dropped = answers[0]
    vars(estimator).update(attributes)
    for name in dropped:
        del vars(estimator)[name]
    if result is not None:
        estimator._adopt(result)
    return estimator if method.__name__ == "fit" else estimator.labels_


def _predict(
    kind: type,
    method: str,
    estimator: "Estimator",
    given: dict[str, Any],
    parameters: dict[str, Any],
) -> Any:
    """Each rank takes a copy of the model, and answers for its own rows without the others."""
    if not hasattr(estimator, "result_") or MPI.COMM_WORLD.size > 1:
        raise StaysHere
    if not shares.is_numeric(given["X"]):
        raise StaysHere("the new rows are no array of numbers; `mpimine.apply` shares out any")
    if len(getattr(estimator, "labels_", ())) > (shares.rows_in(given["X"]) or 0):
        raise StaysHere("the model has more rows than the new data, and each rank would index it")
    model: Any = object.__new__(kind)
    vars(model).update(vars(estimator), **dict.fromkeys(parameters.keys() & CALLERS_OWN))
    try:
        return np.concatenate(_Call(kind, method, given | {"self": model}, parameters).run()[1])
    except UserError:  # a rank counts only its own rows, so the caller words the refusal
        raise StaysHere from None


def _log(reason: StaysHere) -> None:
    if reason.args:
        logging.getLogger("mpimine").info(f"n_jobs starts no ranks: {reason}")


class _Call:
    """A call, packed for the ranks. If it should run in the caller, making one raises `StaysHere`.

    `given` has the arguments by name, and `parameters` those of the estimator. If the data is an
    iterator, a list of its rows replaces it in `given`, so that the caller can still read them.
    """

    def __init__(
        self, public: Any, method: str | None, given: dict[str, Any], parameters: dict[str, Any]
    ) -> None:
        self._settings = parameters | {k: v for k, v in given.items() if v is not None}
        self._ranks = ranks_for(self._settings["n_jobs"])
        self._refuse_second_launch()
        name = next((name for name in DATA_NAMES if given.get(name) is not None), None)
        if self._ranks == 1 or name is None:
            raise StaysHere
        data = given[name] = shares.with_rows_at_hand(given[name])
        if isinstance(data, np.ndarray) and data.ndim > 2:
            raise StaysHere  # to be refused with its whole shape
        if _is_result(data):
            raise StaysHere("the input is a result in memory; save it, and give its path")
        least = tuning.n_jobs_least_items if name in BASKET_NAMES else tuning.n_jobs_least_values
        try:
            if shares.values_in(data) < max(least, 1):
                raise StaysHere("the data is small")
            self._shares, keywords = self._shared_out(name, given)
            state = {k: v for k, v in parameters.items() if k not in CALLERS_OWN}
            if not paths_in(data):
                (state if method else keywords)["replicated"] = False
            self._memory = MemoryOptions.among(
                {key: self._settings.get(key) for key in ("memory", "scratch")}
            )
            rank_bytes = self._memory.memory or _free_bytes() // self._ranks
            self._request = packed(_request(public, method, state, keywords, rank_bytes))
        except Unsendable as error:
            warn(f"n_jobs has no effect, since ranks can't be given this call's data: {error}")
            raise StaysHere from None

    def _refuse_second_launch(self) -> None:
        world = MPI.COMM_WORLD
        if world.size > 1 or launchers.is_launched():
            if world.rank == 0 and self._settings["n_jobs"] not in (1, world.size):
                ranks = counted(world.size, "rank")
                warn(f"n_jobs has no effect: the work is shared among the launcher's {ranks}")
            raise StaysHere

    def _shared_out(
        self, name: str, given: Mapping[str, Any]
    ) -> tuple[list[Message], dict[str, Any]]:
        """Each rank's own arguments, and those that all get."""
        common = {key: value for key, value in given.items() if key not in CALLERS_OWN}
        if "model" in common:
            common["model"] = getattr(common["model"], "result_", common["model"])
        by_row = {key: common.pop(key) for key in BY_ROW if common.get(key) is not None}
        if paths_in(given[name]):
            if "sample_weight" in by_row:
                raise StaysHere("`sample_weight` goes with a file; name a column as `weight`")
            return [packed({})] * self._ranks, common
        if "replicated" in common:
            common["replicated"] = False
        rows = shares.rows_in(given[name]) or 0
        for key, values in by_row.items():
            with suppress(ValueError):  # all shares of a list must get one type
                by_row[key] = np.asarray(values)
            if not isinstance(by_row[key], np.ndarray) or by_row[key].shape[:1] != (rows,):
                raise StaysHere  # to be refused
        return shares.shares_of(by_row | {name: common.pop(name)}, rows, self._ranks), common

    def run(self) -> tuple[Result | None, list[Any]]:
        """The whole result, if the call gives one, and whatever else each rank returns."""
        settings, options = self._settings, self._memory
        comm = usable(MPI.COMM_WORLD if settings.get("comm") is None else settings["comm"])
        budget = options.memory or _free_bytes()
        scratch = Workspace(scratch=options.scratch).folder
        with Gathering(budget * tuning.n_jobs_held_share, scratch) as gathering:
            with keeper.ranks(self._ranks) as pool:
                answers = pool.call(self._request, self._shares, gathering)
            return gathering.result(comm, settings.get("replicated")), answers


def _free_bytes() -> int:
    return min(machine.memory_limits().values()) - machine.usage().resident


def _is_result(data: Any) -> bool:
    """Whether it is a result, a fitted estimator or mlxtend's frame of itemsets."""
    if hasattr(data, "iloc"):
        return {"support", "itemsets"} <= set(getattr(data, "columns", ()))
    return isinstance(getattr(data, "result_", data), Result)


def _request(
    public: Any,
    method: str | None,
    state: dict[str, Any],
    keywords: dict[str, Any],
    rank_bytes: int,
) -> CallRequest:
    folder = None
    with suppress(FileNotFoundError):  # it has been removed
        folder = str(Path.cwd())
    return CallRequest(
        public.__module__,
        public.__name__,
        method,
        state,
        {k: os.fspath(v) if _is_foreign_path(v) else v for k, v in keywords.items()},
        folder,
        caller_bytes=machine.usage().resident,
        rank_bytes=rank_bytes,
        is_terminal=sys.stderr is not sys.__stderr__ or os.isatty(2),
        tuned=dict(vars(tuning)),
    )


def _is_foreign_path(value: Any) -> bool:
    return isinstance(value, os.PathLike) and not isinstance(value, Path)
