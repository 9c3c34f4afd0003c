"""`apply` for a saved HDBSCAN model. new_points.py has the rule."""

from mpimine._clustering.predict import PointApplier
from mpimine._data.points.points import Points
from mpimine._memory.columns import LongColumn
from mpimine._mpi.team import Team
from mpimine.apply.options import ApplyOptions
from mpimine.hdbscan.new_points import NearestLabeller
from mpimine.hdbscan.result import NestedClusters


class NearestApplier(PointApplier):
    """Gives each new point the label of the model's nearest, if it is dense enough for that."""

    def __init__(self, team: Team, model: NestedClusters, options: ApplyOptions) -> None:
        super().__init__(team, model, options)
        self._labeller = NearestLabeller(team, model)

    def label(self, points: Points) -> LongColumn:
        return self._labeller.label(self.team, points)

    def data_bytes(self) -> tuple[float, float]:
        own = self.new_bytes / self.team.size
        return own, own
