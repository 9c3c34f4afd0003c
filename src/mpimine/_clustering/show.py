"""The part of a readable summary that every clustering has."""

from typing import Any

from mpimine._clustering.digits import spell_centres
from mpimine._utils.formatting import aligned


def largest_clusters(clusters: list[dict[str, Any]]) -> list[str]:
    """The lines of a table of what `Catalogue.largest` gives."""
    places = ([cluster[name] for cluster in clusters] for name in ("centre", "lower", "upper"))
    rows = [
        [str(cluster["label"]), centre, f"{cluster['size']:,}", f"{cluster['core']:,}"]
        for cluster, centre in zip(clusters, spell_centres(*places), strict=True)
    ]
    return aligned(["cluster", "centre", "points", "core"], rows, left=2)
