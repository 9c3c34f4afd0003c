"""One rank of `launching.Pool`."""

import sys
import traceback
import warnings
from contextlib import ExitStack, suppress
from multiprocessing.connection import Client
from pathlib import Path
from unittest.mock import patch

from mpi4py import MPI

from mpimine._utils.tuning import tuning

sys.path.insert(0, str(Path(__file__).parents[2]))  # the functions that come are in `tests`
world = MPI.COMM_WORLD
first = {
    size: world.Split(0 if world.rank < size else MPI.UNDEFINED)
    for size in range(1, world.size + 1)
}
warnings.simplefilter("error", RuntimeWarning)
warnings.simplefilter("ignore", UserWarning)

with Client(sys.argv[1]) as link, suppress(EOFError):
    link.send(world.rank)
    while True:
        size, function, arguments, tuned = link.recv()
        with ExitStack() as patches:
            try:
                for name, value in tuned.items():
                    replace = (
                        patch(f"mpimine.{name}", value)
                        if "." in name
                        else tuning.replaced(**{name: value})
                    )
                    patches.enter_context(replace)
                outcome = function(first[size], *arguments)
            except Exception as error:
                error.add_note(traceback.format_exc())
                outcome = error
        link.send(outcome)
