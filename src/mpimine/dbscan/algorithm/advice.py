"""What to try when a run finds fewer than two clusters."""

from typing import Any

from mpimine._utils.options import flag_of


def advise(counts: dict[str, int], given: dict[str, Any], suggested_eps: float | None) -> str:
    """One sentence, or nothing. It names only what can still be changed in that direction."""
    if counts["clusters"] > 1:
        return ""
    is_all_noise = counts["clusters"] == 0
    floors = {name: given.get(name, 1) for name in ("min_samples", "min_cluster_size")}
    has_enough = counts["points"] >= max(floors.values())

    hint = ""
    if suggested_eps is None:
        if has_enough and counts["points"] > 1:
            hint = " (--suggest-eps shows where to start)"
    else:
        would_help = suggested_eps > given["eps"] if is_all_noise else suggested_eps < given["eps"]
        if would_help:
            hint = f" (try --eps {suggested_eps:g})"
    if not is_all_noise:
        return f"There is only one cluster: a lower --eps may part it{hint}."

    cures = []
    if has_enough:
        cures.append("raise --eps" if given.get("time") is None else "raise --eps and --time-eps")
    if lowerable := [flag_of(name) for name, floor in floors.items() if floor > 1]:
        cures.append("lower " + " and ".join(lowerable))
    return f"All points are noise: {' or '.join(cures)}{hint}."
