"""Run a command on all ranks.

Only rank 0 prints. A `UserError` ends the command with one message and status 2; any other error
aborts all ranks at once.
"""

import gc
import json
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

from mpimine import __version__
from mpimine._memory import machine
from mpimine._mpi import launch, launchers
from mpimine._mpi.checkpoints import Suspended
from mpimine._mpi.clock import summarise
from mpimine._mpi.team import Team
from mpimine._native import _status
from mpimine._utils.ambiguity import Keywords, as_flags
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import counted
from mpimine.cli.commands import find_command
from mpimine.cli.parsing import parse
from mpimine.cli.process import Stopped, complain, fatal_signals, print_note, print_result

if TYPE_CHECKING:
    from mpimine._io.numbering import InputEntry

# A signal usually reaches all ranks. Then rank 0 speaks, and its end ends the others meanwhile.
OTHER_RANKS_WAIT_SECONDS = 0.7


class Console(Team):
    """A team that has a terminal or a log."""

    def __init__(self) -> None:
        super().__init__()
        self.quiet = False
        self.as_json = False
        self.start_seconds = time.process_time()  # that Python and MPI took to start
        self.has_written = False  # whether the result is in its place

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, MemoryError):
            traceback.clear_frames(trace)  # which frees the job's arrays
            shortage = UserError(
                f"Out of memory on rank {self.rank}. Give --memory, below what a rank can really "
                "have; or use more hosts, or fewer ranks on each"
            )
            super().__exit__(kind, shortage, trace)
            raise shortage from None
        if error is None or isinstance(error, UserError | Suspended):
            return super().__exit__(kind, error, trace)
        # The other ranks may be deep in their work, so don't wait for a roll call.
        if isinstance(error, Stopped):
            if not self.is_root:
                time.sleep(OTHER_RANKS_WAIT_SECONDS)
            self.checkpoints.on_change()
            print_note(_status.last_words(str(error)))
        else:
            account = "".join(traceback.format_exception(error)).rstrip()
            print_note(f"mpimine: rank {self.rank} failed:\n{account}")
        if self.size > 1:
            time.sleep(0.2)  # the launcher drops what it hasn't passed on yet
            self.comm.Abort(1)
        sys.exit(1)

    def roll_call(self, error: BaseException | None = None) -> None:
        """Even a single rank makes the call, so that an MPI profiler sees where each phase ends."""
        self._call_roll(error=error)

    def speak_when_stopped(self, command: str) -> None:
        """From now on, a signal that ends this rank makes it say what was stopped and kept."""
        speaker = f"mpimine {command}" + ("" if self.is_root else f", rank {self.rank}")
        delay = 0 if self.is_root else OTHER_RANKS_WAIT_SECONDS

        def update() -> None:
            outcome = f"No result was written. {self.checkpoints.outcome()}"
            if self.has_written:
                outcome = "The result was written"
            _status.set_last_words(speaker, outcome, delay)

        update()
        self.checkpoints.on_change, self.checkpoints.is_command = update, True
        self.checkpoints.signals = tuple(fatal_signals())
        for number in self.checkpoints.signals:
            _status.speak_on(number, signal.Signals(number).name)

    def respell(self, message: str) -> str:
        return message

    def spell(self, options: Keywords) -> str:
        return as_flags(options)

    def tell(self, message: str) -> None:
        """Print to stderr, once."""
        if self.is_root:
            print_note(message)

    def announce(self, phase: str) -> None:
        if not self.quiet:
            self.tell(f"[{self.clock.age():7.2f} s] {phase}")
            _status.mark_printed()

    def warn(self, message: str) -> None:
        self.tell(f"warning: {message}")

    def show_note(self, message: str) -> None:
        self.tell(f"note: {message}")

    def run_summary(self, inputs: Sequence["InputEntry"] = ()) -> dict[str, Any]:
        """The fields that every JSON summary has. Collective."""
        own = machine.peak_bytes(), self.clock.table()
        peaks, costs = zip(*self.allgather(own), strict=True)
        return {
            "inputs": list(inputs),
            "notes": self.notes,
            "ranks": self.size,
            "version": __version__,
            "hosts": launch.hosts(self),
            "peak_memory_bytes": list(peaks),
            "phases": summarise(costs),
        }

    def show(self, summary: dict[str, Any], readable: object) -> None:
        """Print the outcome to stdout, in the form that was asked for."""
        if self.is_root:
            print_result(json.dumps(summary) if self.as_json else readable)

    def show_written(
        self, output: Path, totals: dict[str, int], inputs: Sequence["InputEntry"] = ()
    ) -> None:
        """Print what a new input file holds. Collective."""
        facts = ", ".join(f"{count:,} {name}" for name, count in totals.items())
        self.show(totals | self.run_summary(inputs), f"Wrote {output}: {facts}")


def run_command(command: str, words: list[str]) -> int:
    """Parse the words and run the command. Returns the exit status."""
    console = Console()
    if refusal := launch.wrong_launcher(console):
        _refuse_launcher(command, refusal)
        return 2
    try:
        with console:
            _run(console, command, words)
    except UserError as error:
        if console.is_root:
            complain(command, error)
        console.comm.Barrier()  # so that no rank's exit cuts the message off
        return 2
    except Suspended as stop:
        console.tell(str(stop))
        console.comm.Barrier()
        return 128 + stop.number
    return 0


def _refuse_launcher(command: str, refusal: str) -> None:
    found = launchers.launcher()
    if found and found.order:
        time.sleep(1)  # a launcher may kill the first process, which speaks, when another ends
    else:
        complain(command, UserError(refusal))


def _run(console: Console, command: str, words: list[str]) -> None:
    arguments = parse(command, words, console.warn)
    gc.freeze()  # what the imports made is no garbage
    gc.enable()
    console.quiet = arguments.pop("quiet", False)
    console.as_json = arguments.pop("json", False)
    if (asked := arguments.pop("n_jobs", None)) == console.size:
        launch.unlink_shared_memory(console)
    elif asked and launchers.is_launched():
        console.warn(f"-n has no effect: the launcher has started {counted(console.size, 'rank')}")
    if "help" in arguments:
        console.show({}, arguments["help"])
    else:
        console.speak_when_stopped(command)
        if not console.quiet:
            console.show_progress(as_bar=False)
        find_command(command).run(console, arguments)
