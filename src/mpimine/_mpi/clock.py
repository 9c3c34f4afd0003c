"""What each named step of a job cost one rank."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter, process_time
from typing import Any

from mpimine._utils.records import record


@record
class Cost:
    """Of one phase on one rank. Its CPU time leaves out MPI's calls."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    bytes_sent: int = 0


class Clock:
    """The costs so far, by phase."""

    def __init__(self) -> None:
        self.costs: dict[str, Cost] = {}
        self.running: Cost | None = None
        self._started = perf_counter()

    def age(self) -> float:
        """The seconds since the job began."""
        return perf_counter() - self._started

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charge the block to `name`. A repeated name adds up."""
        cost = self.running = self.costs.setdefault(name, Cost())
        wall, cpu = perf_counter(), process_time()
        try:
            yield
        finally:
            cost.seconds += perf_counter() - wall
            cost.cpu_seconds += process_time() - cpu
            self.running = None

    def waited(self, cpu: float, bytes_sent: int) -> None:
        """Take the CPU time since `process_time` gave `cpu` off the phase: a waiting rank spins."""
        if self.running:
            self.running.cpu_seconds -= process_time() - cpu
            self.running.bytes_sent += bytes_sent

    def table(self) -> dict[str, tuple[float, float, int]]:
        """Each phase's `Cost`, rounded, and as a plain tuple, which is quick to unpickle."""
        return {
            name: (round(cost.seconds, 6), round(max(cost.cpu_seconds, 0), 6), cost.bytes_sent)
            for name, cost in self.costs.items()
        }


def summarise(tables: Sequence[dict[str, tuple[float, float, int]]]) -> dict[str, Any]:
    """The `phases` of a JSON summary, from each rank's `Clock.table`."""
    phases = {}
    for name in tables[0]:
        seconds, cpu_seconds, bytes_sent = zip(*[table[name] for table in tables], strict=True)
        phases[name] = {
            "seconds": max(seconds),
            "cpu_seconds": list(cpu_seconds),
            "bytes_sent": sum(bytes_sent),
        }
    return phases
