"""Synthetic baskets: farms and their products, as in the paper that docs/miner.md cites."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mpimine._framework.job import Rows
from mpimine._io.write.inputs import StoredBaskets
from mpimine._utils.arrays import Array, offsets_of
from mpimine.generate.chunks import Chunks

PRODUCTS = 739
DRAWS_PER_FARM = 9.5  # with repeats dropped, this gives the paper's 7.2 products a farm
REGIONS = ("north", "east", "south", "west", "coast", "hills")
SIZES = 5
FARM_TYPES = len(REGIONS) * SIZES
LEAST_AREA = 1000  # each size spans a factor of two
PLACES = 997


class Farms(NamedTuple):
    """Farm i grows `products[offsets[i]:offsets[i + 1]]`. Its type is a region with a size."""

    offsets: Array
    products: Array
    types: Array
    areas: Array


def farms(chunks: Chunks) -> StoredBaskets:
    """Each farm's products, as a basket."""
    names = [f"product {number:03}" for number in range(PRODUCTS)]
    return StoredBaskets(names, lambda: ((some.offsets, some.products) for some in _draw(chunks)))


def _draw(chunks: Chunks) -> Iterator[Farms]:
    """A few products are grown nearly everywhere. Each type of farm leans to some of the rest."""
    leanings = np.random.default_rng(chunks.seed).gamma(0.6, size=(FARM_TYPES, PRODUCTS))
    shares = np.cumsum(leanings / (1 + np.arange(PRODUCTS)) ** 1.05, axis=1)
    # Type t's products share out the stretch from t to t + 1, so one search draws for all types.
    ladder = (shares / shares[:, -1:] + np.arange(FARM_TYPES)[:, None]).ravel()
    for rng, count in chunks:
        draws = 1 + rng.negative_binomial(2, 2 / (1 + DRAWS_PER_FARM), count)
        farm = np.repeat(np.arange(count), draws)
        types = rng.integers(0, FARM_TYPES, count)
        product = np.searchsorted(ladder, types[farm] + rng.random(len(farm))) % PRODUCTS
        grown = np.sort(farm * PRODUCTS + product)
        farm, product = np.divmod(grown[np.diff(grown, prepend=-1) > 0], PRODUCTS)
        areas = LEAST_AREA * 2 ** (types // len(REGIONS) + rng.random(count))
        yield Farms(offsets_of(np.bincount(farm)), product, types, areas.astype(np.int64))


def farm_records(baskets: StoredBaskets, chunks: Chunks) -> Rows:
    """One (farm, product) a row, with the farm's area and region.

    The other columns only bring a row to the width of a register's, about 210 bytes.
    """
    import pyarrow as pa

    products, regions = pa.array(baskets.names), pa.array(REGIONS)
    filler = {name: pa.array(texts) for name, texts in _filler().items()}
    no_farms = Farms(np.zeros(1, int), *np.empty((3, 0), int))
    first_farm = chunks.rows.start
    for some in chain([no_farms], _draw(chunks)):
        farm = np.repeat(np.arange(len(some.types)), np.diff(some.offsets))
        ids = first_farm + farm
        first_farm += len(some.types)
        yield pa.table(
            {
                "farm": ids,
                "product": products.take(some.products),
                "area": some.areas[farm],
                **{name: texts.take(ids % PLACES) for name, texts in filler.items()},
                "region": regions.take(some.types[farm] % len(REGIONS)),
            }
        )


def _filler() -> dict[str, list[str]]:
    """Text for each of `PLACES` places, by column."""
    places = range(PLACES)
    return {
        "province": [f"Synthetic Province {place % 17:02}" for place in places],
        "address": [
            f"{place:03} Example Field Road, Synthetic Township {place % 89:02}" for place in places
        ],
        "office": [
            f"Synthetic Agricultural Registration Office {place % 53:02}" for place in places
        ],
        "land_use": [
            f"open field cultivation on leased land, class {place % 7}" for place in places
        ],
    }
