"""Prints each benchmark as a Markdown table. A wrong answer stops it."""

import argparse

from benchmarks import (
    calls,
    decision_rules,
    from_csv,
    hit_rates,
    machine,
    memory,
    nested,
    point_options,
    race,
    reading,
    recommending,
    rule_generation,
    scale,
    sweep_baskets,
    sweep_points,
    sweep_tables,
    value,
    wide_csv,
    writing,
)
from benchmarks.running import print_table

BENCHMARKS = {
    "machine": [machine.description, machine.start_up],
    "race": [race.against_peers],
    "calls": [calls.against_peers, calls.on_all_cores],
    "csv": [from_csv.csv_to_rules],
    "recommend": [recommending.top_five_for_farms],
    "hits": [hit_rates.against_peers],
    "rules": [rule_generation.level_wise_against_all_subsets],
    "value": [value.cost_of_each],
    "accuracy": [decision_rules.accuracy],
    "induce": [decision_rules.speed],
    "options": [point_options.cost_of_each, point_options.keeping_all_groups],
    "hdbscan": [nested.against_peers, nested.in_many_dimensions],
    "hard": [race.hard_inputs, sweep_points.lopsided_inputs, nested.hard_inputs],
    "tables": [sweep_tables.against_polars, sweep_tables.wide_reducts],
    "baskets": [sweep_baskets.against_pyfim],
    "points": [sweep_points.against_peers],
    "files": [wide_csv.against_pandas, reading.against_libraries, writing.output_formats],
    "scale": [scale.fixed_size, scale.growing],
    "growth": [scale.ten_times_the_rows],
    "capped": [memory.under_a_cap],
    "huge": [memory.far_beyond_memory],
    "estimates": [memory.estimates],
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)} (default: all)"
    )
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}")
    for name in names:
        for measure in BENCHMARKS[name]:
            print_table(f"{name}: {measure.__name__}", measure())


if __name__ == "__main__":
    main()
