"""--linking-length: friends-of-friends at a share of the particles' mean separation.

With b the linking length, V the volume of the periodic box, N the number of particles and d that of
the dimensions, it stands for `--eps b * (V / N)^(1/d) --min-samples 1`.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import exp, fsum, log

from mpimine._data.points.points import Points
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import counted
from mpimine.dbscan.options import DbscanOptions


def as_friends_of_friends(team: Team, points: Points, options: DbscanOptions) -> DbscanOptions:
    """The settled options, with those that the linking length stands for in its place."""
    share, box, numbering = options.linking_length, box_for(options), points.table.numbering
    assert share
    separation = mean_separation(box, numbering.total)
    smallest = options.min_cluster_size
    meant = {"eps": share * separation, "min_samples": 1, "min_cluster_size": smallest}
    if passed := numbering.filtered and numbering.total - numbering.filtered:
        # A filter may pick a region of the box, or one kind of particles in all of it.
        of_passed = meant | {"eps": share * mean_separation(box, passed)}
        raise UserError(
            f"--where keeps {passed:,} of {numbering.total:,} particles, and the mean separation "
            "could be that of either; in place of --linking-length, give one of:\n"
            f"    {team.spell(meant)}  for all particles, as when the filter picks a region\n"
            f"    {team.spell(of_passed)}  for those that are kept, as when it picks a kind"
        )
    team.note(
        f"friends-of-friends with eps {share * separation:.7g}, which is {share:g} of the mean "
        f"separation of {counted(numbering.total, 'particle')} in the box, and halos of at least "
        f"{smallest:,}; --eps sets a length instead, and --min-cluster-size the smallest halo"
    )
    return replace(options, linking_length=None, **meant)  # type: ignore[arg-type]


def box_for(options: DbscanOptions) -> Sequence[float]:
    """The length of each axis, from the settled options. Refuses an open one."""
    if not (options.periodic and all(options.periodic)):
        raise UserError(
            "--linking-length needs the volume of a box that is periodic on every axis; give its "
            "side as --periodic, or for open space give the length itself as --eps, with "
            "--min-samples 1, in place of --linking-length"
        )
    return options.periodic


def mean_separation(box: Sequence[float], particles: int) -> float:
    """(volume / particles)^(1 / dimensions). That of a lattice in a cube is its exact spacing."""
    dimensions = len(box)
    side = box[0] * exp(fsum(log(length / box[0]) for length in box) / dimensions)
    along_side = max(particles, 1) ** (1 / dimensions)
    if round(along_side) ** dimensions == particles:
        along_side = round(along_side)
    return side / along_side
