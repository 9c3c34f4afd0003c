"""The share of a long step that is done, and the time left.

A loop counts its work in units of its own, which should take about equal times:

    for block in progress.over(blocks):
        ...

    with progress.counting(total_pairs, "round 2") as work:
        while ...:
            with work.doing(pairs):  # or `work.advance(pairs)` afterwards, or `work.reach(done)`
                ...

Counts nest: a count inside `over` or `doing` fills that unit of the outer count, as does a kernel
that calls `report_progress` of _status.pxd. Any other inner count is ignored. Counting is local to
a rank and costs about a microsecond, so any code may count. Rank 0's count is the one shown.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import TextIO, TypeVar

from mpimine._native import _status
from mpimine._utils.tuning import tuning

T = TypeVar("T")

REDRAW_SECONDS = 0.2
LINE_CELLS = 79


class Work:
    """One loop's count. The loop may revise its `total`; while that is 0, no share is shown."""

    def __init__(self, total: float, name: str) -> None:
        self.total, self.name = total, name
        self.done = 0.0
        self.untimed = 0.0  # the units that were done before the time left began to be measured
        self.under_way = 0.0  # the units that an inner count fills

    def reach(self, done: float) -> None:
        """So many units are done in all."""
        self.done, self.under_way = done, 0
        progress.publish()

    def advance(self, units: float = 1) -> None:
        """So many more units are done."""
        self.reach(self.done + units)

    def resume(self, done: float) -> None:
        """As `reach`, for units from a checkpoint, which say nothing of the time left."""
        self.done = self.untimed = done
        progress.time_from_here()

    @contextmanager
    def doing(self, units: float = 1) -> Iterator[None]:
        """The block does so many units."""
        self.under_way = units
        progress.publish()
        yield
        self.advance(units)


class Progress:
    """The open counts of this process, outermost first, and their display."""

    def __init__(self) -> None:
        self._counts: list[Work] = []
        self._phase = ""
        self._label = ""
        self._long_counts = 0  # that have ended in this phase, after a line may have shown them
        self.is_shown = False

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Name the work. A count that the block leaves open, in a generator, is dropped."""
        self._name_phase(name)
        outer = len(self._counts)
        try:
            yield
        finally:
            del self._counts[outer:]
            self.publish()

    def _name_phase(self, name: str) -> None:
        if name != self._phase:
            self._phase, self._label, self._long_counts = name, name, 0
            _status.set_label(name, True)
            self.publish()

    @contextmanager
    def counting(self, total: float, name: str = "") -> Iterator[Work]:
        """Count `total` units. `name` tells apart the counts that follow each other in a phase."""
        work, started = Work(total, name), perf_counter()
        if is_outermost := not self._counts:
            _status.start_timing()
            if self._long_counts and not name:
                work.name = f"step {self._long_counts + 1}"
        self._counts.append(work)
        self.publish()
        try:
            yield work
        finally:
            with suppress(ValueError):  # a generator may be closed long after its job
                self._counts.remove(work)
                if is_outermost and perf_counter() - started > tuning.progress_first_seconds:
                    self._long_counts += 1
                self.publish()

    def over(self, items: Iterable[T], total: int | None = None, name: str = "") -> Iterator[T]:
        """The items, each as one unit. `total` is needed where they have no length."""
        if total is None:
            assert isinstance(items, Sized)
            total = len(items)
        with self.counting(total, name) as work:
            yield from _counted(work, items, lambda item: 1)

    def unless_counted(
        self, items: Iterable[T], size: Callable[[T], int], total: int
    ) -> Iterable[T]:
        """For the loops that serve any step, as over spilled blocks: count them if nothing else is.

        An item has `size(item)` of the `total` units.
        """
        return self.weighed(items, size, total) if self.is_shown and not self._counts else items

    def weighed(self, items: Iterable[T], size: Callable[[T], int], total: int) -> Iterator[T]:
        """The items, each as `size(item)` of the `total` units."""
        with self.counting(total) as work:
            yield from _counted(work, items, size)

    @contextmanager
    def kernel(self, name: str = "") -> Iterator[None]:
        """A block whose share is what its one kernel call reports."""
        with self.counting(1, name) as work, work.doing():
            yield

    def time_from_here(self) -> None:
        """Judge the time left only by the work from now on."""
        if self._counts and (outermost := self._counts[0]).total:
            outermost.untimed = self.publish() * outermost.total
        _status.start_timing()
        self.publish()

    def publish(self) -> float:
        """Hand the state to the thread that prints it. Returns the share done, or -1."""
        share, width, label = 0.0, 1.0, self._phase
        for work in self._counts:
            if work.total > 0:
                done = min(work.done / work.total, 1)
                share += width * done
                width *= min(work.under_way / work.total, 1 - done)
            else:
                width = 0
        if self._counts and (outermost := self._counts[0]).total:
            untimed = outermost.untimed / outermost.total
            label += f", {outermost.name}" if outermost.name else ""
        else:
            share, width, untimed = -1, 0, 0
        if label != self._label:
            self._label = label
            _status.set_label(label, False)
        _status.set_share(share, width, untimed)
        return share

    @contextmanager
    def shown(self, as_bar: bool, age: float) -> Iterator[None]:
        """Show the progress on stderr during the block, unless it is shown already.

        The job began `age` seconds ago.
        """
        stream = sys.stderr
        if self.is_shown or stream is None:
            yield
            return
        self.is_shown, self._counts = True, []
        self._phase = ""
        self._name_phase("start")
        _status.restart(age, as_bar, tuning.progress_first_seconds, tuning.progress_later_seconds)
        try:
            with _bar(stream) if as_bar else _printing(in_place=False):
                yield
        finally:
            self.is_shown = False


progress = Progress()


def _counted(work: Work, items: Iterable[T], size: Callable[[T], int]) -> Iterator[T]:
    for item in items:
        held = [item]  # so that the caller alone decides how long an item lives
        del item
        with work.doing(size(held[0])):
            yield held.pop()


@contextmanager
def _printing(in_place: bool) -> Iterator[None]:
    _status.start_printing(in_place)
    try:
        yield
    finally:
        _status.stop_printing()


@contextmanager
def _bar(stream: TextIO) -> Iterator[None]:
    """A bar that is drawn in place, but as lines in a log. It ends with the time taken."""
    is_replaced = stream is not sys.__stderr__  # as in a notebook
    in_place, started = is_replaced or stream.isatty(), perf_counter()
    last = "stopped"
    try:
        with _redrawing(stream) if is_replaced else _printing(in_place):
            yield
        last = f"done: [{'#' * 20}] 100%"
    finally:
        last += f" after {perf_counter() - started:.1f} s"
        print(f"\r{last:{LINE_CELLS}}" if in_place else last, file=stream, flush=True)


@contextmanager
def _redrawing(stream: TextIO) -> Iterator[None]:
    """Only Python can write to such a stream, so this bar stands still during a kernel call."""
    is_over = threading.Event()

    def redraw() -> None:
        while not is_over.wait(REDRAW_SECONDS):
            print(f"\r{_status.line(False):{LINE_CELLS}}", end="", file=stream, flush=True)

    thread = threading.Thread(target=redraw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
