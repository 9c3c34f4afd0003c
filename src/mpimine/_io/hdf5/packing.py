"""Numbers packed as netCDF's conventions have it: a scale, an offset, and values that mean none."""

import h5py
import numpy as np

from mpimine._io.columns.schema import number_type
from mpimine._io.hdf5.storage import chunk_rows, written_share
from mpimine._utils.arrays import Array, DType, spans
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

FILLS = ("_FillValue", "missing_value")
ATTRIBUTES = ("scale_factor", "add_offset", *FILLS)
# What netCDF puts where nothing was written, if there is no _FillValue. Bytes have no such value.
DEFAULT_FILLS = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
SCANNED_CELLS = 1 << 20  # at a time


@record
class Packing:
    """A value is its stored number times `scale` plus `offset`, or missing if that is a fill."""

    what: str
    dtype: DType  # of the values
    scale: Array
    offset: Array
    fills: Array  # as they are stored
    meant: DType  # of the stored numbers, which `_Unsigned` may give another sign

    @classmethod
    def of(cls, dataset: h5py.Dataset) -> "Packing | None":
        """What the dataset's attributes say; None if its numbers are as they are stored."""
        stored, attributes = number_type(dataset.dtype), dataset.attrs
        given = {name: np.ravel(attributes[name]) for name in ATTRIBUTES if name in attributes}
        if stored is None:
            return None
        if "_FillValue" not in given and len(fills := _unstated_fills(dataset, stored)):
            given["_FillValue"] = fills
        meant = _meant_type(dataset, stored)
        if not given and meant == stored:
            return None
        what = f"{dataset.name} of {dataset.file.filename}"
        for name, values in given.items():
            sizes = (1, *dataset.shape[1:])
            if values.dtype.kind not in "iuf" or (name not in FILLS and len(values) not in sizes):
                raise UserError(f"the {name} of {what} must be a number, not {values}; mend it")
        fills = np.concatenate([given.get(name, np.empty(0, stored)) for name in FILLS])
        is_scaled = bool(given.keys() - set(FILLS))
        stays = not given or (stored.kind == "f" and not is_scaled)
        dtype = meant if stays else np.dtype(float)
        scale, offset = given.get("scale_factor", np.ones(1)), given.get("add_offset", np.zeros(1))
        if stored.kind == "f" or meant != stored:
            with np.errstate(all="ignore"):
                fills = fills.astype(stored)
        return cls(what, dtype, scale, offset, fills, meant)

    def unpacked(self, stored: Array) -> Array:
        """The values, with NaN for a fill."""
        numbers = stored.astype(self.meant, copy=False)
        if self.dtype.kind != "f":
            return numbers
        values = np.where(np.isin(stored, self.fills), np.nan, numbers.astype(self.dtype))
        if stored.dtype.kind in "iu" and (np.abs(values) >= 2.0**53).any():
            raise UserError(
                f"{self.what} has a _FillValue or a scale, and integers past 2^53, which would be "
                "rounded; remove that attribute, or leave the column out"
            )
        with np.errstate(all="ignore"):  # a job refuses what became infinite
            return (values * self.scale + self.offset).astype(self.dtype)


def _meant_type(dataset: h5py.Dataset, stored: DType) -> DType:
    """Classic netCDF has no unsigned integers, so an attribute tells of them."""
    if stored.kind not in "iu" or "_Unsigned" not in dataset.attrs:
        return stored
    is_unsigned = "true" in str(dataset.attrs["_Unsigned"]).lower()
    return np.dtype(f"{'u' if is_unsigned else 'i'}{stored.itemsize}")


def _unstated_fills(dataset: h5py.Dataset, stored: DType) -> Array:
    """The value that stands where nothing was written, though no attribute names it."""
    own = np.ravel(dataset.fillvalue)[:1].astype(stored)
    if own.any() and stored.kind != "b" and written_share(dataset) < 1:
        return own
    if stored.str[1:] not in DEFAULT_FILLS:
        return own[:0]
    default = np.array([DEFAULT_FILLS[stored.str[1:]]], stored)
    is_netcdf = (own == default).any() and stored.kind != "u"  # 65535 is anyone's choice
    is_netcdf = is_netcdf or "_NCProperties" in dataset.file.attrs
    # Integers become floats if they may be missing, so they must be seen to be.
    return default if is_netcdf and (stored.kind == "f" or _holds(dataset, default)) else own[:0]


def _holds(dataset: h5py.Dataset, value: Array) -> bool:
    step = max(SCANNED_CELLS * len(dataset) // max(dataset.size, 1), chunk_rows(dataset))
    return any((dataset[rows] == value).any() for rows in spans(0, len(dataset), step))
