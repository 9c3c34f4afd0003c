"""Decision rules as a workbook and a notebook show them."""

import pyarrow as pa

from mpimine._framework.job import Rows
from mpimine._io.write.shown import ShownTable
from mpimine._mpi.slabs import slab
from mpimine._utils.arrays import spans
from mpimine.induce.report import conditions_text
from mpimine.induce.result import DecisionRules

BLOCK_RULES = 1000
MEANINGS = {
    "conditions": "what a row must meet; ? is a missing value",
    "decision": "what the rule then predicts",
    "covered": "the objects that meet the conditions",
    "correct": "those of them that have the decision",
    "precision": "correct, as a share of covered",
    "decided": "the objects that meet this rule and none above it; the first that is met decides",
    "right": "those of them that have the decision",
}


def shown_decision_rules(result: DecisionRules) -> ShownTable:
    """In their order, which is the strongest first. A list ends with its default."""
    return ShownTable(_blocks(result), shares=["precision"], meanings=MEANINGS)


def _blocks(result: DecisionRules) -> Rows:
    own = slab(len(result) + (result.decided is not None), result.comm.rank, result.comm.size)
    for span in list(spans(own.start, own.stop, BLOCK_RULES)) or [slice(0, 0)]:
        rules = map(result.__getitem__, range(len(result))[span])
        rows = [(conditions_text(rule), *rule[1:]) for rule in rules]
        if result.decided is not None and span.stop > len(result):
            objects, right = result.decided[-1].tolist()
            rows.append(("otherwise", str(result.default), objects, right))
        kinds = {"conditions": pa.string(), "decision": pa.string()}
        kinds |= {"covered": pa.int64(), "correct": pa.int64()}
        columns = {
            name: pa.array([row[place] for row in rows], kind)
            for place, (name, kind) in enumerate(kinds.items())
        }
        if result.decided is not None:
            columns["decided"], columns["right"] = result.decided[span].T
        shares = [correct / covered if covered else None for *_, covered, correct in rows]
        columns["precision"] = pa.array(shares, pa.float64())
        yield pa.table(columns)
