"""The whole page: the finding, where it came from, a job's own sections, and then the times."""

import base64
import hashlib
import json
from math import ceil
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator

from mpimine import __version__
from mpimine._framework.provenance import provenance
from mpimine._framework.registry import find_job
from mpimine._framework.results import finding_of, opened_result, stored_in
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import counted
from mpimine.report.markup import Page

HERE = Path(__file__).parent
MOST_BARS = 64
MOST_LOADED_BYTES = 32 << 20


def page_of(result: Path) -> str:
    """The HTML of a saved result's report."""
    page = Page()
    with opened_result(result) as file:
        report = find_job(file.attrs["job"]).report
        if report is None:
            raise UserError(f"{result} is a result of `{file.attrs['job']}`, which has no report")
        # All of this is in the block, which words any damage.
        if finding := _finding_in(file):
            page.finding(finding)
        parameters = json.loads(file.attrs["parameters"])
        inputs, notes = (json.loads(file.attrs.get(n, "[]").encode()) for n in ("inputs", "notes"))
        page.facts(provenance(file.attrs["job"], parameters, inputs, notes))
        report.add_sections(page, file)
        if summary := json.loads(file.attrs.get("summary", "{}").encode()):  # only from a command
            page.heading("Time by phase and rank")
            _add_times(page, summary)
    page.parts.append(f"<footer>This page was made by mpimine {__version__}.</footer>")
    return _document(report.title, page)


def _finding_in(file: h5py.File) -> str | None:
    """A file of an earlier release has none. If that file is small, it is loaded to make one."""
    if "finding" in file.attrs:
        return json.loads(file.attrs["finding"].encode())
    if file.id.get_filesize() > MOST_LOADED_BYTES:
        return None
    stored = stored_in(file)
    return finding_of(stored.layout.unpack(stored))


def _add_times(page: Page, summary: dict[str, Any]) -> None:
    megabytes = max(summary["peak_memory_bytes"]) / 1e6
    page.paragraph(
        f"{counted(summary['ranks'], 'rank')} on {counted(len(summary['hosts']), 'host')}, "
        f"mpimine {summary['version']}. The largest rank's peak memory was {megabytes:,.0f} MB."
    )
    _plot_times(page, summary["phases"], summary["ranks"])
    rows = [
        [name, phase["seconds"], max(phase["cpu_seconds"]), phase["bytes_sent"]]
        for name, phase in summary["phases"].items()
    ]
    page.table(["phase", "seconds", "CPU seconds of the busiest rank", "bytes sent"], rows)


def _plot_times(page: Page, phases: dict[str, Any], rank_count: int) -> None:
    step = ceil(rank_count / MOST_BARS)
    ranks = np.arange(0, rank_count, step)
    if step > 1:
        page.paragraph(f"The plot shows a sample of {len(ranks)} ranks.")
    with page.plot("CPU seconds of each rank, by phase") as axes:
        bottom = np.zeros(len(ranks))
        for index, (name, phase) in enumerate(phases.items()):
            seconds = np.array(phase["cpu_seconds"])[ranks]
            colour = colormaps["tab20"](index)
            axes.bar(ranks, seconds, 0.8 * step, bottom, label=name, color=colour)
            bottom += seconds
        axes.set(xlabel="rank", ylabel="CPU seconds, waits aside")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), reverse=True, frameon=False)


def _document(title: str, page: Page) -> str:
    script = (HERE / "page.js").read_text()
    style = (HERE / "page.css").read_text()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
        f"script-src 'sha256-{digest}'"
    )
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>",
            *page.parts,
            f"<script>{script}</script></body></html>",
        ]
    )
