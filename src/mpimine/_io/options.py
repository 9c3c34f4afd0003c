"""How to read an input, where the file itself can't say."""

import codecs
from typing import Any

from mpimine._utils import options
from mpimine._utils.errors import UserError
from mpimine._utils.options import Options, require_text
from mpimine._utils.records import record

BLANKS = " "  # the delimiter that stands for any run of spaces and tabs
TIME_UNITS = ("s", "ms", "us", "ns", "days")
DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": BLANKS,
    "blank": BLANKS,
    "comma": ",",
    "semicolon": ";",
}


def as_delimiter(flag: str, value: Any) -> str:
    """The character that the user gave or named."""
    delimiter = DELIMITER_NAMES.get(require_text(flag, value).lower(), value)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise UserError(f"{flag} must be one ASCII character, tab or space, not {value!r}")
    return delimiter


def _as_encoding(flag: str, value: Any) -> str:
    try:
        "a".encode(require_text(flag, value))
    except LookupError:
        raise UserError(f"{flag}: {value} is unknown; try utf-8, cp1252 or utf-16") from None
    return codecs.lookup(value).name.removesuffix("-sig")


def _as_date_format(flag: str, value: Any) -> str:
    from mpimine._io.columns.date_formats import checked_format

    return checked_format(flag, require_text(flag, value))


def _as_bool(_: str, value: Any) -> bool:
    if value not in (False, True):
        raise UserError("replicated must be True, False or None")
    return bool(value)


@record(frozen=True, kw_only=True)
class ReadOptions(Options):
    """The options that every reader takes."""

    title = "reading"

    where: tuple[str, ...] = options.texts(
        "keep the rows for which this holds, such as 'area >= 10'; of several, all must hold",
        "'COL OP VALUE'",
    )
    dataset: str | None = options.text(
        "the HDF5 dataset or group, or the sheet, where there are several", "PATH"
    )
    header: bool = options.switch("the first line holds names, even if they are numbers")
    no_header: bool = options.switch("the first line of a table is data")
    delimiter: str | None = options.option(
        "a character, `tab` or `space`; by default it is detected from the content",
        as_delimiter,
        "C",
    )
    encoding: str = options.option("the encoding of text", _as_encoding, "NAME", "utf-8")
    decimal: str | None = options.choice(
        "the decimal mark; by default it is detected from the content", (".", ",")
    )
    skip_lines: int | None = options.count(
        "the lines above the header; by default they are detected from the content", least=0
    )
    skip_footer: int | None = options.count(
        "the rows at the end of a file that are not data; by default, totals and footnotes",
        least=0,
    )
    comment: str | None = options.text(
        "skip the lines that start with this text, anywhere in the file", "TEXT"
    )
    missing_words: tuple[str, ...] = options.words("more words that mean missing, or no item")
    spelling: str | None = options.choice(
        "whether values that differ only in letter case, blanks, Unicode form or a final full stop "
        "are one; by default words in text files and sheets are",
        ("fold", "exact"),
    )
    date_format: str | None = options.option(
        "how dates are written, such as %d/%m/%Y; by default it is detected from the column",
        _as_date_format,
        "FORMAT",
    )
    time_unit: str | None = options.choice(
        "the unit of times that are numbers; by default it is detected from their size", TIME_UNITS
    )
    replicated: bool | None = options.option(
        "whether all ranks pass the same data in memory, which then counts once",
        _as_bool,
        None,
        is_flag=False,
    )

    def may_spell_vectors(self, column: str) -> bool:
        """Whether a cell such as `[0.5, 2]` in this column is a vector, and no label or basket."""
        return False

    def check(self) -> None:
        super().check()
        if self.header and self.no_header:
            raise UserError("give either --header or --no-header")
        if self.comment and not self.comment.strip():
            raise UserError("--comment needs the text that starts a comment, such as '#'")
