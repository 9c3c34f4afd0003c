"""`apply` for a saved DBSCAN model. new_points.py has the rule."""

from mpimine._clustering.predict import PointApplier
from mpimine._data.points.options import PointOptions
from mpimine._data.points.points import Points
from mpimine._io.sampling import Source
from mpimine._memory.columns import LazyColumn, LongColumn
from mpimine.dbscan.new_points import Predictor
from mpimine.dbscan.result import Clusters


class ClusterApplier(PointApplier[Clusters]):
    """Gives each new point the label that it would have as a border point."""

    def read(self, source: Source, options: PointOptions) -> Points:
        return Predictor(self.model).read(self.team, source, options, self.require_width)

    def label(self, points: Points) -> LongColumn:
        team, model = self.team, Predictor(self.model)
        model.warn_of_passes(team)
        return model.label(team, points)

    def nearest(self, points: Points, labels: LongColumn) -> None:
        self.team.note("new points get no column `nearest`, since the model has no border points")

    def data_bytes(self) -> tuple[float, float]:
        result, team = self.model, self.team
        assert result.cores is not None
        columns = result.labels, result.flags, result.cores.points, *result.kept.values()
        unloaded = team.max(
            sum(column.nbytes for column in columns if isinstance(column, LazyColumn))
        )
        spilled = unloaded + self.new_bytes / team.size
        return spilled + Predictor(result).index_bytes(team), spilled
