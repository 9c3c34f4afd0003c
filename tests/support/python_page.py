"""The Python reference, from the signatures and docstrings. As a script, it rewrites the page."""

import re
import textwrap
from dataclasses import fields
from inspect import Parameter, getdoc, getmembers, isfunction, signature

from mpimine._io.options import ReadOptions
from tests.support.launching import ROOT
from tests.support.public import public_names

PAGE = ROOT / "docs/python.md"
MARK = "from the signatures and docstrings. -->\n"
READING = [option.name for option in fields(ReadOptions)]
FOR_OTHER_MODULES = ("write", "rule_set", "shown_names", "with_default")  # and not for users


def spelled(parameter):
    if parameter.default is Parameter.empty:
        return str(parameter.replace(annotation=Parameter.empty))
    return f"{parameter.name}={parameter.default!r}"


def call_of(name, function):
    parameters = signature(function).parameters
    words = []
    for keyword, parameter in parameters.items():
        if parameter.kind is Parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if keyword in READING and set(READING) <= set(parameters):
            words.append("READING")
        elif keyword != "self":
            words.append(spelled(parameter))
    return f"{name}({', '.join(dict.fromkeys(words))})"


def fenced(text):
    return f"```text\n{textwrap.fill(text, 110, subsequent_indent='    ')}\n```"


def opening(public):
    return " ".join((getdoc(public) or "").split("\n\n")[0].split())


def members_of(kind):
    """Rows for its documented attributes, its properties and the methods that users call."""
    section = re.search(r"Attributes\n-+\n(.*?)(\n\n|\Z)", getdoc(kind), re.DOTALL)
    documented = dict(re.findall(r"(?m)^(\S.*?) :.*((?:\n    .*)*)", section[1] if section else ""))
    for name, meaning in documented.items():
        yield f"| `{name}` | {' '.join(meaning.split())} |"
    for name, member in getmembers(kind):
        if name.startswith("_") or name in FOR_OTHER_MODULES or name in documented:
            continue
        if isinstance(member, property):
            yield f"| `{name}` | {opening(member)} |"
        elif isfunction(member):
            yield f"| `{call_of(name, member)}` | {opening(member)} |"


def entry(name, public):
    parts = [f"## `{name}`", textwrap.fill(opening(public), 120)]
    if not isinstance(public, type) or hasattr(public, "options_class"):
        parts.append(fenced(call_of(name.rsplit(".")[-1], public)))
    if names := getattr(public, "_fields", None):
        parts.append(fenced(f"{name.rsplit('.')[-1]}({', '.join(names)})"))
    if isinstance(public, type) and (rows := list(members_of(public))):
        parts.append("\n".join(["| Member | Meaning |", "|---|---|", *rows]))
    return "\n\n".join(parts)


def page():
    reading = ", ".join(f"{option.name}={option.default!r}" for option in fields(ReadOptions))
    entries = [entry(name, public) for name, public in public_names().items()]
    introduction = PAGE.read_text().split(MARK)[0] + MARK
    return "\n".join([introduction, "\n\n".join([fenced(reading), *entries]), ""])


if __name__ == "__main__":
    PAGE.write_text(page())
