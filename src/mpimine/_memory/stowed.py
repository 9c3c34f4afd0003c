"""Any value that pickles, kept in scratch. Its arrays go there and back with no further copy."""

import pickle
from typing import Generic, TypeVar

import numpy as np

from mpimine._memory.spill import ScratchFile

T = TypeVar("T")


class Stowed(Generic[T]):
    """The file lasts as long as anything that is stowed in it."""

    def __init__(self, file: ScratchFile, value: T) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._file, self._pickle = file, pickle.dumps(value, 5, buffer_callback=buffers.append)
        self._places = [file.write(np.frombuffer(buffer.raw(), np.uint8)) for buffer in buffers]

    def load(self) -> T:
        """A new copy."""
        buffers = [np.empty(place.shape, np.uint8) for place in self._places]
        for place, buffer in zip(self._places, buffers, strict=True):
            self._file.read(place, buffer)
        value: T = pickle.loads(self._pickle, buffers=buffers)
        return value
