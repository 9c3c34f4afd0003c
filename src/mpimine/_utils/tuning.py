"""The sizes and thresholds that decide how a job does its work, but never what it answers.

Tests replace them, so that a small input takes the paths of a large one. So code reads a value as
`tuning.name` when it needs it, and never copies one at import time.
"""

from collections.abc import Iterator
from contextlib import contextmanager


class Tuning:
    """The class holds the defaults, and the one instance holds what a test has replaced."""

    # --- apply ---
    # Under any budget, so that memory doesn't grow with the input.
    apply_most_held_bytes: int = 32 << 20

    # --- baskets ---
    basket_batch_baskets: int = 1 << 16
    basket_fingerprints: int = 256  # mined baskets that a result can know again

    # --- dbscan ---
    dbscan_first_look: int = 256  # own points that a block meets before it is seen what it can skip
    # Kept on a rank; with more, the products are made again instead.
    dbscan_most_open_pairs: int = 8_000_000
    # A smaller --max-points cuts up the partitions where they are.
    dbscan_least_tiled_points: int = 100_000
    # Bytes allowed for each, since all of a rank's may go to one rank's partitions.
    dbscan_sent_value_bytes: int = 128
    dbscan_pass_values: int = 1 << 22  # the coordinates of new points that a rank sends out at once
    # Products win once a tree compares a point with this many times sqrt(all points).
    dbscan_break_even: int = 6
    dbscan_bitmap_points: int = 256  # for each local cluster of a rank, up to which a bitmap pays

    # --- tables ---
    # On many ranks the passes grow, or their messages would be tiny.
    table_least_message_rows: int = 2000
    table_least_narrowing_ranks: int = 4  # on fewer, too many rows stay for narrowing to pay
    table_light_rows: int = 20_000  # a bucket this small is never worth holding back
    table_pass_rows: int = 50_000  # what a rank takes in at once
    table_pass_hashes: int = 1 << 19  # the same, of their hashes
    table_least_hashed_rows: int = 10_000  # on a rank, before hashes are sent ahead of the rows,
    table_least_single_share: float = 0.6  # and the share of them that must be singletons
    table_most_counts: int = 1 << 17  # in one table that the ranks add up
    table_wide_columns: int = 200
    table_nearly_distinct: float = 0.8
    # The distinct rows by which it is judged whether combining pays.
    table_trial_rows: int = 30_000

    # --- hdbscan ---
    hdbscan_gemm_batch_values: int = 1 << 21  # of the queries and answers that a rank has under way
    # If a search for core distances multiplies a point with this share of all, each pair goes once.
    hdbscan_gemm_both_ways_share: float = 0.6
    # Products win once a tree compares a point with this share of all others.
    hdbscan_gemm_break_even: float = 0.1
    # With this share of all points waiting in a round, one search finds all remaining edges.
    hdbscan_gemm_full_search_share: float = 0.25
    # A typical pair's margin, as a share of a typical core total.
    hdbscan_gemm_most_error: float = 0.05
    # Products of single axes between two looks for a signal: under half a second's work.
    hdbscan_gemm_pause_work: int = 1 << 33
    hdbscan_gemm_tile_side: int = 512  # the queries, and the points, of one matrix product
    hdbscan_point_bytes: int = 125  # that a rank adds for each of its points, beside the axes
    # Of the questions and answers that a rank has under way.
    hdbscan_tree_batch_values: int = 1 << 19
    hdbscan_tree_box_points: int = 1024  # that one box stands for, unless there are too many boxes
    hdbscan_tree_few_questions: int = 1 << 14  # that a rank sends with no first pass to bound them
    hdbscan_tree_held_values: int = 4  # for each point: the distances that wait for other ranks'
    hdbscan_tree_top_values: int = 1 << 20  # of all ranks' top nodes

    # --- induce ---
    induce_most_rules: int = 100_000
    induce_many_rules: int = 2000  # certain ones, beyond which a long search tries a list first
    induce_long_search: int = 10**11  # rules, times distinct rows, times tests
    induce_small_cells: int = 1 << 17  # of a table on which ranks would mostly wait for each other
    induce_most_values: int = 100_000  # in one column

    # --- io ---
    input_block_bytes: int = 1 << 20
    input_sample_cells: int = 1 << 20
    timed_sample_seconds: float = 0.15  # less CPU time is too noisy to scale up
    io_least_block_bytes: int = 64 << 10
    io_reserved_bytes: int = 4 << 20  # so little is never refused: the budget's reserve holds it
    input_head_rows: int = 500
    array_fewest_block_rows: int = 256
    frame_fewest_block_rows: int = 1024
    text_block_bytes: int = 4 << 20
    text_head_bytes: int = 256 << 10
    text_most_line_bytes: int = 64 << 20
    text_tail_bytes: int = 8 << 10
    text_sample_bytes: int = 8 << 20
    write_block_rows: int = 1 << 16  # that a job hands to a writer at once,
    write_block_bytes: int = 64 << 20  # unless they take more than this
    sheet_most_rows: int = (1 << 20) - 1  # Excel's limit, less the header
    sheet_most_columns: int = 1 << 14
    las_chunk_points: int = 50_000  # as lazrs compresses them
    parquet_group_rows: int = 1 << 16  # a row group is closed once it has so many rows
    checksum_block_bytes: int = 1 << 20  # of a stored dataset that are checked at a time
    file_write_back_bytes: int = 4 << 20  # the disk starts on so many while the next are being made

    # --- itemsets ---
    itemset_item_bytes: int = 400  # a frequent item's name, task and places in the miner's arrays
    # `auto` takes SON only with this many baskets on each rank, and this least count in each.
    itemset_son_baskets: int = 20_000
    itemset_son_local_count: int = 40
    # Below this count, chance alone makes many itemsets frequent in a partition.
    itemset_least_local_count: int = 40
    itemset_most_candidates: int = 20_000_000  # of SON, summed over the partitions
    # The bytes that a rank may spend on the baskets of other ranks' tasks.
    itemset_shared_bytes: int = 96 << 20
    # The rounds in which some rank is idle, before it is worth sending baskets again.
    itemset_idle_rounds: int = 2
    # Seconds. A round costs a collective, and a walk from the root to where the work stopped. But
    # a rank that runs out of tasks waits for the round's end. So rounds grow with the time spent.
    itemset_shortest_round: float = 0.004
    itemset_longest_round: float = 0.5
    itemset_walk_seconds: float = 1e-9  # for each item of the baskets that a rank holds
    # The records that a rank receives at once, which keeps MPI's counts within 32 bits.
    itemset_pass_records: int = 1 << 26
    # A pass for each so many bytes between two ranks, after which the sender frees what has left.
    itemset_freed_bytes: int = 4 << 20
    itemset_valued_cells: int = 1 << 18  # items of the baskets whose values are summed at once
    itemset_most_narrow_items: int = 2**15 - 1  # whose streams are sent in 16 bits

    # --- n_jobs ---
    # Data with fewer values stays in the caller's process. A value of a file counts as 4 bytes.
    n_jobs_least_values: int = 400_000
    n_jobs_least_items: int = 50_000  # of baskets, whose search may be long however few they are
    n_jobs_idle_seconds: float = 60  # after which the ranks end
    n_jobs_least_array_bytes: int = 1 << 16  # a smaller array travels inside the pickle
    n_jobs_slot_bytes: int = 1 << 20  # of shared memory; small enough to stay in the cache
    n_jobs_held_share: float = 0.5  # of the budget, up to which a result's arrays are in memory

    # --- notebooks ---
    notebook_ranked_rows: int = 200_000  # of a longer table, the first rows are shown, not the best

    # --- parallel ---
    budget_least_available_bytes: int = 32 << 20
    # Of the budget, since the plans count arrays and not the allocator's waste.
    budget_safe_share: float = 0.92
    shuffle_fold_bytes: int = 4 << 20  # what one rank takes in at a level of a fold
    # In a round, so that on many ranks the messages aren't tiny.
    shuffle_least_peer_bytes: int = 256 << 10
    # What a rank sends in a round: it stays in cache, and far below MPI's 2^31.
    shuffle_round_bytes: int = 2 << 20
    sort_cached_rows: int = 1 << 16
    sort_least_samples_per_piece: int = 32
    sort_piece_rows: int = 1 << 16
    sort_samples_per_rank: int = 4096  # which evens the shares to about 3%
    mpi_message_bytes: int = 1 << 30  # MPI counts are 32-bit
    mpi_roll_call_bytes: int = 20 << 10  # from all ranks: about as quick as an empty message

    # --- progress ---
    progress_first_seconds: float = 5  # from a phase's name to its first line of progress,
    progress_later_seconds: float = 8  # and from each such line to the next

    # --- rules ---
    rule_most_block_rows: int = 1 << 17
    rule_most_copied: int = 500_000  # itemsets
    rule_spare_rules: int = 1 << 16  # held beside the top ones, between two cuts
    rule_itemset_bytes: int = 44  # that an itemset takes in the index of the rank that holds it
    rule_suggestion_bytes: int = 220  # at the peak, while the index is built
    rule_scored_bytes: int = 140  # the same, for a rule of a recommender
    rule_batch_itemsets: int = 1 << 15  # itemsets that a rank takes in one pass
    rule_grown_at_once: int = 1 << 15  # subsets whose children are made together
    rule_report_every: int = 1 << 20  # rules that a rank makes before it has the total checked
    rule_tested_at_once: int = 1 << 15  # which keeps a test's arrays in the cache
    # Of the baskets; with more, selecting saves less than counting again costs.
    rule_most_share: float = 0.25
    # Up to here all itemsets are cheap, and serve other filters later.
    rule_most_unselected: int = 1_000_000
    rule_first_look_itemsets: int = 200_000  # the most that the first look mines
    rule_offered_at_once: int = 1 << 11  # rules that a rank offers in a round of --diverse
    rule_recommender_itemsets: int = 500_000  # the most items and pairs, if no support is given
    rule_most_antecedents: int = 100  # of a recommender's rules that lead to one item
    rule_most_consequents: int = 200  # and of those that lead from one item
    rule_most_trials: int = 20_000  # for choosing a recommender, and as many for measuring it
    rule_weighed_at_once: int = 1 << 17  # rules
    rule_block_rules: int = 1 << 16  # rules in a block that is read, written or ranked

    # --- spatial ---
    gemm_cells_per_root: float = 1.5  # cells over the square root of the points
    gemm_least_values: int = 50_000
    gemm_most_error: float = 0.02  # a typical pair's margin, as a share of the limit
    gemm_pair_test_cost: int = 100  # of one axis, over its cost in a matrix product
    # Columns are totalled a few at a time, so that the temporaries stay small.
    aggregate_band_values: int = 1 << 20
    catalogue_totalled_share: float = 0.5  # of clusters; if fewer have several points, only those
    catalogue_cluster_bytes: int = 96  # that totalling takes for a cluster,
    catalogue_axis_bytes: int = 64  # and for each of its axes
    # With several passes: smaller regions have too many ghosts.
    point_most_regions_cut_alone: int = 32  # by rank 0; several ranks share more
    point_most_fetched_share: float = 0.04  # of the global indices; for more, all of them are sent
    point_least_region_points: int = 50_000
    # How much longer sending pass by pass may take than sending all at once, which needs a copy.
    point_most_pass_skew: float = 1.5
    gemm_block_points: int = 512
    # Multiplications on a rank, before pruning, between two chances for a checkpoint.
    gemm_work_between_checks: float = 5e9
    # The share of a tree's points that a noise point is compared with, above which products win.
    gemm_nearest_break_even: float = 0.1
    gemm_most_step_blocks: int = 32
    # Computed at once, so that they are still in cache when they are read.
    gemm_tile_products: int = 1 << 17
    standardize_band_values: int = 1 << 22  # the squares that a rank holds at once
    point_least_sample_per_tile: int = 100
    point_sample_per_tile: int = 1000  # so that the tiles' sizes differ by about 3%

    @contextmanager
    def replaced(self, **values: float) -> Iterator[None]:
        """Other values, for the length of a block. A name that doesn't exist is an error."""
        earlier = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(earlier)


tuning = Tuning()
