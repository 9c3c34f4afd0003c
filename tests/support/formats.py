"""Write a data frame, or baskets, in each format that we read. Each writer returns the path."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def text(**how):
    def write(frame, folder):
        frame.to_csv(folder / "table.txt", index=False, **how)
        return folder / "table.txt"

    return write


def parquet(frame, folder):
    frame.to_parquet(folder / "table.parquet", row_group_size=7)
    return folder / "table.parquet"


def spark_folder(suffix):
    def write(frame, folder):
        for index, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
            part, path = frame.iloc[rows], folder / f"part-{index}{suffix}"
            part.to_parquet(path, index=False) if suffix == ".parquet" else part.to_csv(
                path, index=False
            )
        (folder / "_SUCCESS").touch()
        (folder / ".part-0.crc").write_bytes(b"\0\1")
        return folder

    return write


def _records(frame):
    kinds = [
        (name, "S40" if cells.dtype.kind == "O" else cells.dtype.newbyteorder(">"))
        for name, cells in frame.items()
    ]
    rows = [
        tuple(cell.encode() if isinstance(cell, str) else cell for cell in row)
        for row in frame.to_numpy(object)
    ]
    return np.array(rows, kinds)


def npy(frame, folder):
    np.save(folder / "table.npy", _records(frame))
    return folder / "table.npy"


def hdf5_compound(frame, folder):
    with h5py.File(folder / "table.h5", "w") as file:
        file.create_dataset(
            "deep/rows", data=_records(frame), chunks=(min(5, len(frame)),), compression="gzip"
        )
    return folder / "table.h5"


def hdf5_columns(frame, folder):
    with h5py.File(folder / "table.h5", "w") as file:
        group = file.create_group("columns", track_order=True)
        for name, cells in frame.items():
            group[name] = cells.to_numpy(h5py.string_dtype() if cells.dtype.kind == "O" else None)
    return folder / "table.h5"


def arff(frame, folder):
    def spell(cell):
        return "'" + cell.replace("'", "\\'") + "'" if isinstance(cell, str) else str(cell)

    lines = ["% a comment", "@RELATION test"]
    lines += [
        f"@attribute '{name}' {'string' if cells.dtype.kind == 'O' else 'REAL'}"
        for name, cells in frame.items()
    ]
    lines += ["@data", *(", ".join(map(spell, row)) for row in frame.to_numpy(object))]
    (folder / "table.arff").write_text("\n".join(lines), "utf-8")
    return folder / "table.arff"


TABLES = {
    "csv": text(),
    "tsv with CRLF": text(sep="\t", lineterminator="\r\n"),
    "semicolons, decimal commas, BOM": text(sep=";", decimal=",", encoding="utf-8-sig"),
    "gzip": text(compression="gzip"),
    "parquet": parquet,
    "csv parts": spark_folder(".csv"),
    "gzip parts": spark_folder(".csv.gz"),
    "parquet parts": spark_folder(".parquet"),
    "npy": npy,
    "hdf5 compound": hdf5_compound,
    "hdf5 columns": hdf5_columns,
    "arff": arff,
}


def lines(delimiter, end="\n", pack=bytes):
    def write(baskets, folder):
        (folder / "baskets").write_bytes(
            pack("".join(delimiter.join(basket) + end for basket in baskets).encode())
        )
        return folder / "baskets"

    return write


def spmf(baskets, folder):
    names = sorted(set().union(*baskets))
    header = [
        ["@CONVERTED_FROM_TEXT"],
        *([f"@ITEM={number}={name}"] for number, name in enumerate(names)),
    ]
    return lines(" ")(
        header + [[str(names.index(item)) for item in basket] for basket in baskets], folder
    )


def long(write):
    def write_long(baskets, folder):
        records = [(number, item, 1.5) for number, basket in enumerate(baskets) for item in basket]
        return write(
            pd.DataFrame(records, columns=["Farm", "Product", "area"]).sample(
                frac=1, random_state=0
            ),
            folder,
        )

    return write_long


def onehot(write, kind):
    def write_onehot(baskets, folder):
        names = [*sorted(set().union(*baskets)), "never"]
        return write(
            pd.DataFrame(
                [[name in basket for name in names] for basket in baskets], None, names, kind
            ),
            folder,
        )

    return write_onehot


def parquet_lists(baskets, folder):
    pq.write_table(
        pa.table({"id": range(len(baskets)), "items": baskets}),
        folder / "lists.parquet",
        row_group_size=4,
    )
    return folder / "lists.parquet"


def hdf5_ragged(baskets, folder):
    with h5py.File(folder / "baskets.h5", "w") as file:
        names, items = np.unique(np.concatenate(baskets), return_inverse=True)
        file.update(
            offsets=np.cumsum([0, *map(len, baskets)]),
            items=items.astype(">i2"),
            item_names=names.tolist(),
        )
    return folder / "baskets.h5"


LINES, LONG, ONEHOT = (
    {"layout": "lines"},
    {"basket_column": "farm", "item_column": "product"},
    {"layout": "onehot"},
)
BASKETS = {
    "blanks": (lines(" "), LINES),
    "padded commas with CRLF": (lines(" , ", ",,\r\n"), LINES),
    "gzipped tabs": (lines("\t", pack=gzip.compress), LINES),
    "spmf": (spmf, {}),
    "long csv": (long(text()), LONG),
    "long parquet": (long(parquet), LONG),
    "one-hot csv": (onehot(text(), int), ONEHOT),
    "one-hot words": (onehot(text(sep=";"), bool), ONEHOT),
    "one-hot parquet": (onehot(parquet, bool), ONEHOT),
    "parquet lists": (parquet_lists, {}),
    "hdf5": (hdf5_ragged, {}),
}
