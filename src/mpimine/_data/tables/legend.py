"""What the codes of one run stand for. Each rank knows the values that it has read."""

from dataclasses import field

import numpy as np

from mpimine._data.tables.bins import interval_name
from mpimine._data.tables.codebook import MISSING_NAME, names_of_numbers
from mpimine._data.tables.sharing import SharedValues
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, DType
from mpimine._utils.records import record

Spelled = dict[int, dict[int, str]]  # by column, then by code


@record
class Legend:
    """Columns are those of the counting table. A code here is one before it was packed."""

    names: list[str]
    dtypes: list[DType | None]
    nominal: set[int]
    words: set[int]  # the columns whose values are no numbers
    shared: dict[int, SharedValues] = field(default_factory=dict)  # for those with a dictionary
    cuts: dict[int, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        attributes = range(len(self.names) - 1)
        self.cuttable = [a for a in attributes if a not in self.words and a not in self.nominal]

    def spell(self, team: Team, codes: dict[int, Array]) -> Spelled:
        """The text of some codes of some columns, which all ranks name alike. Collective."""
        own = {column: self._spell_known(column, wanted) for column, wanted in codes.items()}
        return fold(team, own, lambda first, second: {c: first[c] | second[c] for c in first})

    def _spell_known(self, column: int, codes: Array) -> dict[int, str]:
        if column in self.cuts:
            cuts = self.cuts[column]
            names = [
                interval_name(cuts, code, code) if code <= len(cuts) else MISSING_NAME
                for code in codes.tolist()
            ]
        elif column in self.shared:
            shared = self.shared[column]
            span = shared.values.spans[column]
            entries = span.start + np.flatnonzero(np.isin(shared.codes[span], codes))
            codes, names = shared.codes[entries], self._spell_entries(column, entries)
        else:
            names = names_of_numbers(codes.astype(self.dtypes[column]))
        return dict(zip(codes.tolist(), names, strict=True))

    def _spell_entries(self, column: int, entries: Array) -> list[str]:
        values = self.shared[column].values
        if values.spellings is None:
            assert values.numbers is not None
            return names_of_numbers(values.numbers[entries].astype(self.dtypes[column]))
        texts = values.spellings.take(entries).texts()
        return [
            MISSING_NAME if is_missing else text
            for text, is_missing in zip(texts, values.is_missing[entries], strict=True)
        ]
