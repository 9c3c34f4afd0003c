from mpimine._utils.arrays import Array

class ValueSums:
    of_records: Array
    of_items: Array
    def __init__(self, records: Array, item_count: int) -> None: ...
    def add(
        self, offsets: Array, items: Array, amounts: Array, codes: Array, stream: Array
    ) -> None: ...
