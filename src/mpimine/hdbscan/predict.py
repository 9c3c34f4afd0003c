"""`apply` for a saved HDBSCAN model. new_points.py has the rule."""

from mpimine._clustering.predict import PointApplier
from mpimine._data.points.passthrough import chosen
from mpimine._data.points.points import Points
from mpimine._data.points.space import Space
from mpimine._memory.columns import LongColumn, mapped, whole
from mpimine._mpi.team import Team
from mpimine._neighbors.point_set import PointSet
from mpimine.apply.options import ApplyOptions
from mpimine.hdbscan.algorithm.engine import radius_test_around
from mpimine.hdbscan.new_points import NearestLabeller
from mpimine.hdbscan.result import NestedClusters


class NearestApplier(PointApplier[NestedClusters]):
    """Gives each new point the label of the model's nearest, if it is dense enough for that."""

    def __init__(self, team: Team, model: NestedClusters, options: ApplyOptions) -> None:
        super().__init__(team, model, options)
        self._labeller = NearestLabeller(team, model)

    def label(self, points: Points) -> LongColumn:
        return self._labeller.label(self.team, points)

    def nearest(self, points: Points, labels: LongColumn) -> LongColumn:
        from mpimine._neighbors.nearest import nearest_labels

        team, result = self.team, self.model
        space = Space.of(result.parameters, result.scaling)
        assert result.model is not None
        known = space.embed(result.model.coordinates)
        model = PointSet(known), whole(result.labels)[result.last_clusters >= 0]
        new, own = (
            PointSet(mapped(space.embed, points.coordinates)),
            chosen(labels, points.is_point),
        )
        radius_test = radius_test_around(team, known, space.geometry)
        return points.for_rows(nearest_labels(team, new, own, radius_test, model), -1)

    def data_bytes(self) -> tuple[float, float]:
        own = self.new_bytes / self.team.size
        return own, own
