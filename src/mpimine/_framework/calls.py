"""A job as a Python function: its keywords, its docstring, and ranks that must agree."""

import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from functools import wraps
from inspect import Parameter, cleandoc, formatannotation, signature
from typing import Any, TypeVar

from mpimine._framework.estimates import Estimate
from mpimine._framework.job import Job, OptionsT, ResultT
from mpimine._framework.runner import check_side_files, finishing, run_job
from mpimine._io.files import paths_in
from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine._utils.errors import UnknownKeyword, UserError
from mpimine._utils.lazy import later
from mpimine._utils.options import Options, as_keywords, spec_of

Public = TypeVar("Public", bound=Callable[..., Any])

N_JOBS_CALLS = "mpimine._framework.n_jobs.calls"
SHARED_METHODS = {"fit", "fit_predict", "predict", "predict_proba"}  # those that heed `n_jobs`

COMM_PARAMETER = """\
comm : mpi4py communicator or None, default=None
    The ranks that make this call together. None is all of them."""
N_JOBS_PARAMETER = """\
n_jobs : int or None, default=None
    Without a launcher, start so many ranks for the work; -1 is one for each core."""
PROGRESS_PARAMETER = """\
progress : bool, default=False
    Show a bar on rank 0, with the share done and the time left."""


def takes(kind: type[Options]) -> Callable[[Public], Public]:
    """Mark a function, method or class whose keywords are options of this kind.

    Their help takes the place of `{options}` in its docstring, and a misspelt one gets a
    suggestion. A test holds the signature to the dataclass. The keyword `n_jobs` takes effect here.
    """

    def decorate(public: Any) -> Any:
        parameters = signature(public).parameters
        entries = "\n".join(_entries(kind, parameters))
        public.__doc__ = cleandoc(public.__doc__ or "").replace("{options}", entries)
        public.options_class = kind
        if not isinstance(public, type):
            function = _with_n_jobs(public) if "n_jobs" in parameters else public
            return _checked(function, public.__qualname__, parameters)
        for name in SHARED_METHODS & vars(public).keys():
            setattr(public, name, _method_with_n_jobs(public, getattr(public, name)))
        public.__init__ = _checked(public.__init__, public.__name__, parameters)  # type: ignore[misc]
        return public

    return decorate


def _entries(kind: type[Options], parameters: Mapping[str, Parameter]) -> Iterable[str]:
    """The options among the parameters, as a docstring lists them."""
    helps = {declared.name: spec_of(declared) for declared in fields(kind)}
    for name, parameter in parameters.items():
        if name == "comm":
            yield COMM_PARAMETER
        elif name == "n_jobs":
            yield N_JOBS_PARAMETER
        elif name == "progress":
            yield PROGRESS_PARAMETER
        elif spec := helps.get(name):
            values = formatannotation(parameter.annotation).replace("collections.abc.", "")
            if spec.choices:
                values = "{" + ", ".join(map(repr, spec.choices)) + "}"
            yield f"{name} : {values}, default={parameter.default!r}"
            sentence = as_keywords(spec.help[0].upper() + spec.help[1:] + ".")
            yield textwrap.indent(textwrap.fill(sentence, 92), "    ")


def _checked(function: Callable[..., Any], name: str, known: Collection[str]) -> Any:
    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        require_known(name, keywords, known)
        return function(*arguments, **keywords)

    return call


def _with_n_jobs(function: Callable[..., Any]) -> Any:
    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if keywords.get("n_jobs") is None:
            return function(*arguments, **keywords)
        return later(N_JOBS_CALLS, "call_function")(function, arguments, keywords)

    return call


def _method_with_n_jobs(kind: type, method: Callable[..., Any]) -> Any:
    @wraps(method)
    def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if self._n_jobs_meant() is None:
            return method(self, *arguments, **keywords)
        return later(N_JOBS_CALLS, "call_method")(kind, method, (self, *arguments), keywords)

    return call


def require_known(owner: str, keywords: Iterable[str], known: Collection[str]) -> None:
    """Refuse a keyword that isn't known, and name the nearest that is."""
    for keyword in keywords:
        if keyword not in known:
            close = get_close_matches(keyword, known, 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise UnknownKeyword(f"{owner} has no parameter {keyword!r}{hint}")


def show_if_asked(team: Team, progress: object) -> None:
    """Act on a call's keyword `progress`."""
    if progress not in (None, False, True):
        raise UserError("progress must be True or False")
    if progress:
        team.show_progress(as_bar=True)


def agreed_options(
    team: Team, kind: type[OptionsT], source: Source, keywords: Mapping[str, Any]
) -> OptionsT:
    """The options among the keywords, once all ranks are seen to give the same. Collective.

    The keyword `progress` is no option, since ranks may differ in it. It takes effect here.
    """
    show_if_asked(team, keywords.get("progress", False))
    options = kind.among(keywords)
    team.require_same(path=paths_in(source), **vars(options))
    return options


def run_call(job: Job[OptionsT, ResultT], source: Source, keywords: Mapping[str, Any]) -> ResultT:
    """Run a job for a function, whose `locals()` hold `comm` and the options. Collective."""
    with Team(keywords["comm"]) as team:
        options = agreed_options(team, job.options, source, keywords)
        if paths_in(source):
            options.warn_if_given(team, ["replicated"], "all ranks read a file together, once")
        check_side_files(team, job, options, paths_in(source))
        result = run_job(team, job, source, options)
        if isinstance(result, Estimate):
            return result  # type: ignore[return-value]
        with finishing(team, job, options, result):
            return result
