"""`apply` with decision rules: classify new rows, and score those whose decision is known."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from mpimine._data.tables.new_rows import (
    RowCoder,
    column_named,
    columns_named,
    kept_columns,
    open_new_table,
    passing_originals,
)
from mpimine._io.columns.schema import columns_of
from mpimine._io.sampling import Source
from mpimine._io.table import Table
from mpimine._memory.blocks import BLOCK_BYTES
from mpimine._memory.workspace import Share
from mpimine._utils.arrays import Array, joined, spans
from mpimine._utils.errors import UserError, listed
from mpimine._utils.formatting import counted
from mpimine.apply.applier import Applier
from mpimine.induce.algorithm.voting import NO_RULE, Voter
from mpimine.induce.confusion import Confusion
from mpimine.induce.report import conditions_text
from mpimine.induce.result import DecisionRules


class DecisionRuleApplier(Applier[DecisionRules]):
    """One row of output for each row that passes `--where`."""

    takes = ("keep", "explain", "ignore")
    numbered = "row"

    def rows(self, source: Source) -> Iterator[pa.Table]:
        """The predicted decision of each row, block by block. Collective."""
        table = open_new_table(self.team, source, self.options, self.model.parameters)
        self._voter = Voter(self.model.rule_set)
        columns = columns_named(table, [coding.name for coding in self._voter.codings])
        # A model that was stored without the option compares text exactly.
        spelling = self.options.spelling or self.model.parameters.get("spelling", "exact")
        reading = spelling, self.model.parameters.get("date_format")
        coder = RowCoder(self.team, table, columns, self._voter.codings, *reading)
        decision = self._known_decision(table, columns)
        scored = [] if decision is None else [decision]
        decision_coding = self.model.codebook.codings[-1:] if scored else []
        decision_coder = RowCoder(self.team, table, scored, decision_coding, *reading)
        self._decisions = pa.array(self.model.decisions, pa.string())
        self._confusion = Confusion(self.team, self.model.decisions)
        self._unmatched = 0

        empty = self._classified(*[np.empty(0, np.int64)] * 4)
        kept = kept_columns(table, self.options.keep, taken=list(empty))
        names = [table.names[column] for column in kept]
        blank = [pa.array([], table.original_type(column)) for column in kept]
        yield _with_kept(empty, names, blank)
        most_rows = self._rows_at_once()
        for batch in coder.batches(scored, kept):
            found = [
                (v.decisions, v.matched, v.rules) for v in self._voter.classify(coder.codes(batch))
            ]
            decisions, matched, rules = (joined([f[k] for f in found], np.int64) for k in range(3))
            self._unmatched += int(np.count_nonzero(matched == 0))
            if decision is not None:
                known = columns_of(batch.passing())[-1]
                self._confusion.add(*decision_coder.values_in(known, *decision_coding), decisions)
            answers, originals = (
                (batch.places(), decisions, matched, rules),
                passing_originals(batch),
            )
            for span in spans(0, len(decisions), most_rows):
                output = self._classified(*(column[span] for column in answers))
                yield _with_kept(output, names, [column[span] for column in originals])
        coder.settle()
        decision_coder.settle()
        coder.check_known_values()
        self._numbering, self.inputs = table.numbering, table.numbering.inputs
        self.rows_read = len(table.numbering.own)

    def _known_decision(self, table: Table, needed: list[int]) -> int | None:
        """The column that the predictions are scored by."""
        ignored = table.find_all(self.options.ignore, "--ignore")
        if clash := [repr(table.names[column]) for column in ignored if column in needed]:
            raise UserError(f"the model needs {listed(clash)}; leave it out of --ignore")
        decision = column_named(table, self.model.decision)
        return None if decision in ignored else decision

    def _rows_at_once(self) -> int:
        """Each row spells out its decision and perhaps its rule, however long those are."""
        row_bytes = max(map(len, self.model.decisions), default=0)
        if self.options.explain:
            for coding in self._voter.codings:
                row_bytes += len(coding.name) + max(map(len, coding.values), default=0)
        return self.team.workspace.block_bytes(4 * BLOCK_BYTES, Share.PIECE) // (row_bytes + 1) + 1

    def _classified(
        self, places: Array, decisions: Array, matched: Array, rules: Array
    ) -> dict[str, pa.Array]:
        output = {
            "row": pa.array(places),
            "decision": self._decisions.take(decisions),
            "matched": pa.array(matched),
        }
        if self.options.explain:
            distinct, numbers = np.unique(rules, return_inverse=True)
            rule_at = self.model.voter
            texts = [None if r == NO_RULE else conditions_text(rule_at(r)) for r in distinct]
            output["rule"] = pa.array(rules, mask=rules == NO_RULE)
            output["because"] = pa.array(texts, pa.string()).take(numbers)
        return output

    def totals(self) -> dict[str, Any]:
        """The JSON summary, with `accuracy` and `confusion` if a decision is known. Collective."""
        numbering = self._numbering
        totals: dict[str, Any] = {
            "rows": numbering.total - numbering.filtered,
            "filtered": numbering.filtered,
            "unmatched": self.team.sum(self._unmatched),
        }
        if table := self._confusion.table():
            self._require_common_decision(set(table))
            right = sum(counts.get(known, 0) for known, counts in table.items())
            totals["accuracy"] = right / sum(sum(counts.values()) for counts in table.values())
            totals["confusion"] = table
        return totals

    def _require_common_decision(self, known: set[str]) -> None:
        if known.isdisjoint(self.model.decisions):
            name = self.model.decision
            unscored = self.team.spell({"ignore": name})
            raise UserError(
                f"{name!r} holds {listed(sorted(known), 5)} in the data but "
                f"{listed(self.model.decisions, 5)} in the model, so no prediction can be right; "
                f"spell them alike, or classify without a score: {unscored}"
            )

    def describe(self, totals: dict[str, Any]) -> list[str]:
        """The first lines of the readable summary."""
        lines = [f"{counted(totals['rows'], 'row')}, of which {totals['unmatched']:,} met no rule"]
        if "accuracy" in totals:
            lines.append(f"Accuracy: {totals['accuracy']:.1%}")
        return lines


def _with_kept(output: dict[str, pa.Array], names: list[str], kept: list[pa.Array]) -> pa.Table:
    return pa.table(output | dict(zip(names, kept, strict=True)))
