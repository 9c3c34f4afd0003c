"""Where a result came from, in the words that a report, a workbook and a notebook share."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from mpimine._framework.registry import find_job
from mpimine._io.numbering import InputEntry
from mpimine._io.write.hdf5 import as_json
from mpimine._memory.options import MemoryOptions
from mpimine._utils.ambiguity import as_flags
from mpimine._utils.options import spec_of

MOST_FILES = 20
UNTOLD_DEFAULTS = ("encoding", "method", "max_results")  # they say nothing of the answer
Fact = tuple[str, str]  # a label and a text


def provenance(
    job: str, parameters: Mapping[str, Any], inputs: Sequence[InputEntry], notes: Sequence[str]
) -> list[Fact]:
    """The job, its files, its filters, the options that shape the answer, and the notes."""
    settings = _flattened(json.loads(as_json(parameters)))
    settings |= settings.get("swept", {})  # a sweep's parameters have only its first value
    paths = list(dict.fromkeys(entry["path"] for entry in inputs))
    if len(paths) > MOST_FILES:
        paths[MOST_FILES - 1 :] = [f"and {len(paths) - MOST_FILES + 1:,} more, up to {paths[-1]}"]
    facts = [("Job", f"mpimine {job}")]
    facts += [("File", path) for path in paths or ["None is recorded, as for data in memory"]]
    if model := settings.get("model"):
        facts.append(("Model", model))
    facts += [("Filter", condition) for condition in settings.get("where") or ["None"]]
    facts.append(("Options", " ".join(_flags(job, settings, at_default=False)) or "The defaults"))
    if defaults := " ".join(_flags(job, settings, at_default=True)):
        facts.append(("Defaults", defaults))
    return facts + [("Note", note) for note in notes]


def _flattened(parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters, with an earlier job's, such as the itemsets', in place of unset ones."""
    settings: dict[str, Any] = {}
    for earlier in parameters.values():
        if isinstance(earlier, dict):
            settings |= earlier
    return settings | {name: value for name, value in parameters.items() if _is_set(value)}


def _is_set(value: object) -> bool:
    return value is not None and value is not False and value != []


def _flags(job: str, settings: dict[str, Any], at_default: bool) -> Iterator[str]:
    """The options that differ from their defaults, or those that don't."""
    # How the data lay on ranks and in memory changes no answer. Filters have lines of their own.
    left_out = {"where", "replicated", *(declared.name for declared in fields(MemoryOptions))}
    left_out.update(settings.get("derived", ()))  # these follow from other options
    for declared in fields(find_job(job).options):
        name, spec, value = declared.name, spec_of(declared), settings.get(declared.name)
        is_default = value == declared.default and name not in settings.get("explicit", ())
        if name in left_out or not _is_set(value) or is_default != at_default:
            continue
        if at_default and (not spec.is_flag or name in UNTOLD_DEFAULTS):
            continue
        for each in value if isinstance(value, list) and spec.repeated == "appends" else [value]:
            plain = int(each) if isinstance(each, float) and each.is_integer() else each
            yield as_flags({name: plain}) if spec.is_flag else f"{name}={each!r}"
