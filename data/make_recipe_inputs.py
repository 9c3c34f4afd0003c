"""Write the small synthetic inputs of docs/recipes.md into the current folder."""

from pathlib import Path

import h5py
import laspy
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

rng = np.random.default_rng(16)


def blobs(centres, sizes, spread):
    """Normal clouds of points round the centres, in random order."""
    points = np.repeat(np.array(centres, float), sizes, axis=0)
    return rng.permutation(points + rng.normal(0, spread, points.shape))


def snapshot():
    """Three halos in a box of 100, one across its wall. The second file has only gas."""
    halos = blobs([[0, 50, 50], [30, 20, 70], [80, 80, 10]], [400, 150, 60], 0.2)
    places = np.vstack([halos, rng.uniform(0, 100, (990, 3))]) % 100
    Path("snapshot").mkdir(exist_ok=True)
    for index, (kind, ids) in enumerate([(1, range(800)), (0, range(9)), (1, range(800, 1600))]):
        with h5py.File(f"snapshot/snap.{index}.hdf5", "w") as file:
            header = file.create_group("Header").attrs
            header.update(BoxSize=100.0, MassTable=[0, 0.25], NumFilesPerSnapshot=3)
            header["NumPart_ThisFile"] = np.bincount([kind], minlength=2) * len(ids)
            header["NumPart_Total"] = [9, 1600]
            group = file.create_group(f"PartType{kind}")
            group["Coordinates"] = places[ids].astype(np.float32)
            group["ParticleIDs"] = np.array(ids, np.uint64)
            group["Potential"] = -rng.uniform(0.5, 1.5, len(ids))
            group["Velocities"] = np.random.default_rng(index).normal(0, 200, (len(ids), 3))


def tiles():
    """Three trees over flat ground, which has the class 2, in two tiles of UTM metres."""
    trees = blobs([[10, 10, 6], [25, 30, 8], [40, 15, 5]], [500, 700, 300], 1)
    ground = rng.uniform(0, [50, 50, 0.1], (2500, 3))
    points, classes = np.vstack([trees, ground]), np.repeat([5, 2], [len(trees), len(ground)])
    corner = np.array([512_000.0, 5_402_900, 300])
    Path("tiles").mkdir(exist_ok=True)
    for name, inside in [("west", points[:, 0] < 25), ("east", points[:, 0] >= 25)]:
        header = laspy.LasHeader(point_format=6)
        header.scales, header.offsets = np.full(3, 0.01), corner
        tile = laspy.LasData(header)
        tile.xyz = points[inside] + corner
        tile.classification = classes[inside]
        tile.write(f"tiles/{name}.laz")


def gps_log():
    """Two users walk 2 km to an office and back. One has a fix a minute, and one a fix a second."""
    office, lines = [48.137, 11.575], ["user,time,longitude,latitude"]
    stops = 60 * np.array([480, 504, 600, 624])
    for user, home, step in [("ann", [48.119, 11.575], 60), ("bo", [48.137, 11.602], 1)]:
        seconds = np.arange(7 * 3600, 11 * 3600, step)
        route = np.array([home, office, office, home])
        track = np.column_stack([np.interp(seconds, stops, axis) for axis in route.T])
        track += rng.normal(0, 0.0001, track.shape)
        times = np.datetime64("2025-03-03", "s") + seconds
        for time, (latitude, longitude) in zip(times, track, strict=True):
            lines.append(f"{user},{time},{longitude:.6f},{latitude:.6f}")
    Path("gps.csv").write_text("\n".join(lines) + "\n")


def embeddings():
    """Documents as vectors of 64 numbers: each the sum of its words', and some noise.

    There are five topics, and a few documents mix two. Some of each are set aside as new.
    """
    topics = ["late parcel", "wrong size", "refund", "login", "gift card"]
    kinds = ["question", "complaint", "follow-up"]
    vectors = {word: rng.normal(size=64) for word in topics}
    vectors |= {word: rng.normal(0, 0.2, 64) for word in kinds}
    subjects = [[topic] for topic in np.repeat(topics, [190, 140, 100, 80, 70])]
    subjects += [list(rng.choice(topics, 2, replace=False)) for _ in range(20)]
    documents = [[rng.choice(kinds), *subjects[at]] for at in rng.permutation(len(subjects))]
    sums = [sum(map(vectors.get, words)) + rng.normal(0, 0.3, 64) for words in documents]
    texts = [f"{kind}: {' and '.join(about)}" for kind, *about in documents]
    table = pa.table({"text": texts, "embedding": list(np.float32(sums))})
    pq.write_table(table[:500], "documents.parquet")
    pq.write_table(table[500:], "new_documents.parquet")


snapshot()
tiles()
gps_log()
embeddings()
