"""Reducts and decision rules beside scikit-learn: accuracy by cross-validation, and speed.

MPIMINE_TABLES names a folder of tables: ARFF, or delimited text with a header. The decision is the
last column. Without it, the tables are those that come with scikit-learn.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import workloads
from benchmarks.running import FOLDER, Row, Run, in_new_process, median_of, mpimine

SUFFIXES = (".arff", ".csv", ".data", ".tsv")
FOLDS = 3
LONG_ROWS = 10_000  # of a longer table, only the first fold is held out
TREES = 50
PAGE = 16


def tables() -> Iterator[tuple[str, Any]]:
    """Each table's name and frame."""
    from sklearn import datasets

    if folder := os.environ.get("MPIMINE_TABLES"):
        paths = [path for path in Path(folder).iterdir() if set(path.suffixes) & set(SUFFIXES)]
        if not paths:
            sys.exit(f"{folder} has no file named like {', '.join(SUFFIXES)}")
        yield from ((path.name, _frame_of(path)) for path in sorted(paths))
    else:
        for name in ("breast_cancer", "digits", "iris", "wine"):
            yield name, getattr(datasets, f"load_{name}")(as_frame=True).frame


def _frame_of(path: Path) -> Any:
    import pandas as pd

    if path.suffix != ".arff":
        return pd.read_csv(path, sep=None, engine="python", na_values="?")
    lines = [line.strip() for line in path.read_text(errors="replace").splitlines()]
    declared = [line for line in lines if line.lower().startswith("@attribute")]
    nominal = {place: str for place, line in enumerate(declared) if "{" in line}
    return pd.read_csv(
        path,
        skiprows=[line.lower() for line in lines].index("@data") + 1,
        header=None,
        dtype=nominal,
        comment="%",
        quotechar="'",
        skipinitialspace=True,
        na_values="?",
    ).rename(columns="a{}".format)


def _one_hot(frame: Any) -> Any:
    """The attributes as scikit-learn takes them, with each word a column."""
    import pandas as pd

    return pd.get_dummies(frame).to_numpy(np.float32)


def tree_fit(path: Path) -> tuple[float, int]:
    """Fit a tree with default settings, and count its leaves. Only its fit is timed."""
    import pandas as pd
    from sklearn.tree import DecisionTreeClassifier

    frame = pd.read_parquet(path)
    X, y = _one_hot(frame.iloc[:, :-1]), pd.factorize(frame.iloc[:, -1])[0]
    started = perf_counter()
    return started, DecisionTreeClassifier(random_state=0).fit(X, y).get_n_leaves()


def scores(X: Any, y: Any, known: Any, new: Any) -> dict[str, float]:
    """One fold's accuracies in per cent, and the sizes of the models. Nothing is tuned."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    from mpimine.core import ReductSelector
    from mpimine.induce import RuleClassifier

    def theirs(model: Any, columns: Any) -> float:
        Z = _one_hot(X[columns])
        return 100 * model.fit(Z[known], y[known]).score(Z[new], y[new])

    reduct = ReductSelector().fit(X.iloc[known], y[known]).get_feature_names_out()
    forest = RandomForestClassifier(TREES, random_state=0)
    found = {"Reduct": len(reduct), "Forest on it": theirs(forest, reduct)}
    found["On all"] = theirs(forest, X.columns)
    for most, ours, peer in [(None, "Rules", "Tree"), (PAGE, f"{PAGE} rules", f"{PAGE} leaves")]:
        rules = RuleClassifier(max_rules=most).fit(X.iloc[known], y[known])
        found[ours] = 100 * rules.score(X.iloc[new], y[new])
        found[peer] = theirs(DecisionTreeClassifier(max_leaf_nodes=most, random_state=0), X.columns)
    return found


def cross_validated() -> tuple[float, dict[str, dict[str, float]]]:
    """Each table's mean scores over shuffled folds."""
    import pandas as pd
    from sklearn.model_selection import KFold

    started, found = perf_counter(), {}
    for name, frame in tables():
        X, y = frame.iloc[:, :-1], pd.factorize(frame.iloc[:, -1], sort=True)[0]
        folds = list(KFold(FOLDS, shuffle=True, random_state=0).split(X))
        each = [scores(X, y, *fold) for fold in folds[: 1 if len(X) > LONG_ROWS else FOLDS]]
        found[name] = {"Columns": X.shape[1], **pd.DataFrame(each).mean().to_dict()}
    return started, found | {"Mean": pd.DataFrame(found.values()).mean().to_dict()}


def accuracy() -> Iterator[Row]:
    """A reduct beside all columns, rules beside a tree, and a page of rules beside a small tree."""
    for name, found in in_new_process(cross_validated).answer.items():
        yield {"Table": name} | {
            title: f"{number:.0f}" if title in ("Columns", "Reduct") else f"{number:.1f}"
            for title, number in found.items()
        }


def speed() -> Iterator[Row]:
    """The whole command against the tree's fit on the longest table, and against the core."""
    name, frame = max(tables(), key=lambda table: len(table[1]))
    FOLDER.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(whole := FOLDER / "whole.parquet", index=False)
    fit = median_of(lambda: in_new_process(tree_fit, whole))
    yield _timed(name, whole, "the tree's fit", fit)
    yield _timed(f"{name}, {PAGE} rules", whole, "the tree's fit", fit, f"--max-rules={PAGE}")
    paper = workloads.CORE_PAPER.path()
    core = median_of(lambda: mpimine("core", paper))
    yield _timed("107 cases resampled to 30 million rows", paper, "`core`", core)


def _timed(title: str, path: Path, peer: str, theirs: Run, *options: str) -> Row:
    ours = median_of(lambda: mpimine("induce", path, *options))
    return {
        "Table": title,
        "Rules": f"{ours.answer['rules']:,}",
        "`induce`, s": f"{ours.seconds:.2f}",
        "Beside": peer,
        "Its s": f"{theirs.seconds:.2f}",
        "Ratio": f"{ours.seconds / theirs.seconds:.1f}",
    }
