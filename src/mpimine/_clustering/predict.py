"""Read new points in the way that a model's own were read, and label them for `apply`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from mpimine._clustering.result import Clustering
from mpimine._data.points.axes import Roles, matching_axes
from mpimine._data.points.options import PointOptions
from mpimine._data.points.passthrough import numbered_rows, with_free_names
from mpimine._data.points.points import Points, check_space, read_columns
from mpimine._framework.job import Rows
from mpimine._io.sampling import sampled
from mpimine._io.sources import open_table
from mpimine._io.table import Table
from mpimine._memory.columns import LongColumn, count_where, mapped
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError, listed
from mpimine._utils.formatting import counted
from mpimine.apply.applier import Applier

NUMBER_BYTES = 8  # of a row's number, and of its label


def options_for_new_points(model: Clustering, keywords: Mapping[str, Any]) -> PointOptions:
    """The options for new points: the caller's keywords, with the model's metric and box."""
    own = model.stated
    if keywords["angles"] and own["metric"] != "haversine":
        raise UserError("--angles is for a model that was made with haversine; leave it out")
    if keywords["wrap"] and not any(own["periodic"] or ()):
        raise UserError("--wrap is for a model that has a periodic box; leave it out")
    space = {name: own[name] for name in ("metric", "periodic")}
    space |= {name: keywords[name] or own[name] for name in ("angles", "wrap")}
    return PointOptions.among({**keywords, **space, "standardize": bool(model.scaling)})


def read_new_points(
    team: Team,
    model: Clustering,
    source: Any,
    options: PointOptions,
    require_width: Callable[[int], None],
    roles_in: Callable[[Table], Roles] = lambda _: Roles(),
) -> Points:
    """Read this rank's new points, with the coordinates that match the model's. Collective.

    `require_width` may refuse the number of coordinates that were found. `roles_in` finds the other
    columns that the model needs, such as its groups.
    """
    table = open_table(team, source, options)
    roles = replace(roles_in(table), kept=table.find_all(options.keep, "--keep"))
    # Before it had --wrap, the program took row labels for a column like any other.
    takes_row_labels = "wrap" not in model.parameters
    axes = matching_axes(table, model.axes, roles.all(), options.metric, takes_row_labels)
    require_width(len(axes.names))
    points = read_columns(team, table, axes, roles, options, may_spill=True)
    check_space(team, points, options)
    in_radians = options.angles == "radians"
    if in_radians == (model.stated["angles"] == "radians"):
        return points
    convert = partial(np.degrees if in_radians else np.radians, dtype=float)
    return replace(points, coordinates=mapped(convert, points.coordinates))


class PointApplier(Applier):
    """`apply` for a clustering. A subclass says how its model labels the new points."""

    takes = ("keep", "missing", "angles", "wrap")
    new_bytes: float  # after `output_bytes`: of all ranks' new points and their labels

    def read(self, source: Any, options: PointOptions) -> Points:
        """This rank's new points, with the coordinates that `require_width` lets through."""
        return read_new_points(self.team, self.model, source, options, self.require_width)

    @abstractmethod
    def label(self, points: Points) -> LongColumn:
        """A label, or -1, for each row that was read."""

    def rows(self, source: Any) -> Rows:
        points = self.read(source, options_for_new_points(self.model, asdict(self.options)))
        labels = self.label(points)
        self._numbering = points.table.numbering
        self.inputs = self._numbering.inputs
        self._labelled = count_where(lambda some: some >= 0, labels)
        columns = with_free_names(points.kept, {"row", "label"}) | {"label": labels}
        yield from numbered_rows(self._numbering.own.start, columns)

    def output_bytes(self, source: Any) -> float:
        with sampled(self.team, source) as sample:
            points = self.read(sample, options_for_new_points(self.model, asdict(self.options)))
        rows = points.table.numbering.total
        self.new_bytes = (self.team.sum(points.nbytes) + rows * NUMBER_BYTES) * sample.scale
        kept = self.team.sum(sum(cells.nbytes for cells in points.kept.values()))
        return (kept + rows * 2 * NUMBER_BYTES) * sample.scale

    def totals(self) -> dict[str, Any]:
        filtered = self._numbering.filtered
        points, labelled = self._numbering.total - filtered, self.team.sum(self._labelled)
        return {
            "points": points,
            "labelled": labelled,
            "noise": points - labelled,
            "filtered": filtered,
        }

    def describe(self, totals: dict[str, Any]) -> list[str]:
        return [
            f"{counted(totals['points'], 'new point')}: {totals['labelled']:,} in a cluster, "
            f"and {totals['noise']:,} noise"
        ]

    def require_width(self, given: int) -> None:
        """Refuse new points that have not as many coordinates as the model."""
        names = self.model.columns
        if given != len(names):
            raise UserError(
                f"the model has {counted(len(names), 'coordinate')} ({listed(names)}), and the "
                f"input has {given}, with no names to match them by; name its other columns in "
                "--keep"
            )
