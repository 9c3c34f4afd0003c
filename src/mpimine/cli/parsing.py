"""From a command's words to its arguments, and from a dataclass of options to its flags."""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import Field, fields
from inspect import get_annotations
from typing import Any, NoReturn

from mpimine._utils.errors import UserError
from mpimine._utils.options import Options, flag_of, spec_of
from mpimine.cli.commands import find_command, purposes
from mpimine.cli.starting import FLAGS, rank_count


class Parser(ArgumentParser):
    """Leaves out the options that weren't given, so that each default is stated only once."""

    def __init__(self, command: str, warn: Callable[[str], None]) -> None:
        super().__init__(
            f"mpimine {command}",
            description=purposes()[command],
            allow_abbrev=False,
            argument_default=SUPPRESS,
        )
        self.warn = warn
        self.register("action", None, _Replace)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see --help)")


class _Replace(Action):
    """Of an option given twice, the last holds."""

    def __call__(self, parser: Any, given: Namespace, value: Any, flag: str | None = None) -> None:
        if flag and hasattr(given, self.dest):
            parser.warn(f"{flag} is given more than once; the last, {value}, holds")
        setattr(given, self.dest, value)


class _Join(Action):
    """A comma-separated list, which a repeated option adds to."""

    def __call__(self, parser: Any, given: Namespace, value: Any, flag: str | None = None) -> None:
        earlier = getattr(given, self.dest, None)
        setattr(given, self.dest, f"{earlier},{value}" if earlier else value)


ACTIONS = {"replaces": _Replace, "joins": _Join, "appends": "append"}


def parse(command: str, words: list[str], warn: Callable[[str], None]) -> dict[str, Any]:
    """The arguments that were given; or only `help`, with its text."""
    declare = find_command(command).add_arguments
    parser = Parser(command, warn)
    declare(parser)
    if command != "scaling":  # which starts ranks by options of its own
        help = "with no launcher, start so many ranks on this machine; `all` is one for each core"
        parser.add_argument(*FLAGS, metavar="N", type=rank_count, help=help)
    if "-h" in words or "--help" in words:
        return {"help": parser.format_help()}
    return vars(parser.parse_intermixed_args(words))


def add_printing(parser: ArgumentParser) -> None:
    """The flags that every command has."""
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object in place of the summary")
    add("-q", "--quiet", action="store_true", help="print no progress")


def add_options(parser: ArgumentParser, kind: type[Options]) -> None:
    """A flag for each option, in a group for each class: the job's own first."""
    left = {declared.name: declared for declared in fields(kind) if spec_of(declared).is_flag}
    for group in kind.__mro__:
        own = [left.pop(name) for name in get_annotations(group) if name in left]
        if own and issubclass(group, Options):
            add = parser.add_argument_group(group.title).add_argument
            for declared in own:
                add(flag_of(declared.name), **_how_to_parse(declared))


def _how_to_parse(declared: Field[Any]) -> dict[str, Any]:
    spec = spec_of(declared)
    help = spec.help.replace("%", "%%")
    if spec.metavar is None:
        return {"action": "store_true", "help": help}
    if declared.default not in (None, ()):
        help += f" (default: {declared.default})"
    action = ACTIONS[spec.repeated]
    return {"action": action, "type": spec.parse, "metavar": spec.metavar, "help": help}
