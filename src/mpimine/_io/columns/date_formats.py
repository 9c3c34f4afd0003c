"""How dates are written: `strptime` formats, and the patterns that find their fields in a cell.

Arrow's `strptime` can't take a cell whole: it has no `%f`, reads `24` as a year of antiquity and
ignores `%Z`. So a pattern splits the cell into fields, each named by its directive's letter.
"""

import re
from functools import cache

from mpimine._utils.errors import UserError

# Hours ahead of UTC. Names that stand for several zones, as CST, BST and IST do, are left out.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ZONES |= {"JST": 9, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
FIELDS = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "b": MONTH,
    "j": r"\d{1,3}",
    "f": r"\d+",
    "p": r"[ap]\.?m\.?",
    "z": rf"(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|{'|'.join(ZONES)}",
} | dict.fromkeys("mdHMS", r"\d\d?")
OTHER_DIRECTIVES = {"%": "%", "a": WEEKDAY, "A": WEEKDAY}  # which give no field
SYNONYMS = {"e": "%d", "B": "%b", "h": "%b", "I": "%H", "Z": "%z"}
SYNONYMS |= {"F": "%Y-%m-%d", "D": "%m/%d/%y", "T": "%H:%M:%S", "R": "%H:%M"}
DIRECTIVE = re.compile("%-?(.?)")

# The usual ways, as patterns with directives in them.
MARK, GAP = "[-/.] ?", "[-/., ]*"
DAY = "%d(?:st|nd|rd|th)?"
BLANK = r"[\s\x{202f}\x{a0}]?"
HALF_AND_ZONE = f"{BLANK}%p?{BLANK}%z?"
CLOCK = f"%H:%M(?::%S(?:[.,]%f)?)?{HALF_AND_ZONE}"
AFTER_DATE = f"(?:(?:[T_:]|,? +| at )%H(?:[:.]?%M(?:[:.]?%S(?:[.,]%f)?)?)?{HALF_AND_ZONE})?"
# Durations of a day or more, as a sheet shows them and as Python and pandas write them.
DURATIONS = (
    r"(?P<hours>2[4-9]|[3-9]\d|[1-9]\d{2,5}):%M:%S(?:[.,]%f)?",
    r"(?P<days>-?\d{1,6}) days?(?:,? \+?%H:%M:%S(?:[.,]%f)?)?",
)
CLEAR_DATES = (
    f"%b{GAP}%Y",
    "%m/%Y",
    "%Y%m%d(?:[T_ ]?%H:?%M(?::?%S)?%z?)?",
    f"%b +%d {CLOCK} %Y",  # as C's ctime writes it
    f"%Y{GAP}%b{GAP}%d{AFTER_DATE}",
    f"{DAY}{GAP}%b{GAP}%Y{AFTER_DATE}",
    f"{DAY}{GAP}%b{GAP}%y{AFTER_DATE}",
    f"%b{GAP}{DAY}[-/., ]+%Y{AFTER_DATE}",
    f"%b{GAP}{DAY}[-/., ]+%y{AFTER_DATE}",
)
ZONED = rf"(?i).*\d[:T]\d\d.*(?:{FIELDS['z']})(?: \d{{4}})?"  # a date with a time and a zone
ORDERS = ("dmy", "mdy", "ymd")
# Three numbers that may stand in any of those orders.
UNORDERED = (
    rf"(?i)^(?:{WEEKDAY}\.?,? )?(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?){MARK}"
    r"(?P<third>\d{4}|\d\d?)(?:[T_, ].*)?$"
)


def checked_format(flag: str, date_format: str) -> str:
    """The format, if each of its directives is known and stands once."""
    letters = DIRECTIVE.findall(_plain(date_format))
    fields = [letter for letter in letters if letter not in OTHER_DIRECTIVES]
    if not fields or len(set(fields)) < len(fields) or not FIELDS.keys() >= set(fields):
        known = " ".join(f"%{letter}" for letter in sorted([*FIELDS, *SYNONYMS, "a", "A"]))
        raise UserError(
            f"{flag} takes a format for strptime, such as %d/%m/%Y, not {date_format!r}; "
            f"it may have each of these once: {known}"
        )
    return date_format


def format_like(order: str, mark: str = "/", is_year_short: bool = False) -> str:
    """`%d/%m/%Y` for `dmy`."""
    spelled = mark.join(f"%{letter}" for letter in order)
    return spelled if is_year_short else spelled.replace("y", "Y")


def order_of(date_format: str | None) -> str:
    """`dmy` for `%d/%m/%Y`. It is shorter if the format lacks one of the three numbers."""
    letters = DIRECTIVE.findall(_plain(date_format or ""))
    return "".join(letter.lower() for letter in letters if letter in ("d", "m", "y", "Y"))


def is_all_digits(date_format: str | None) -> bool:
    """Whether dates in this format pass for numbers, as those in `%d%m%Y` do."""
    return bool(re.fullmatch("(%[YymdjHMS])+", date_format or ""))


def date_and_clock(date_format: str | None) -> tuple[str | None, str | None]:
    """The part of a format that is for the date, and that for the time of day."""
    date, hour, rest = _plain(date_format or "").partition("%H")
    clock, *later = re.split("(%[Yymbdj])", hour + rest, maxsplit=1)
    return "".join([date, *later]).rstrip("T_, ") or None, clock.rstrip("T_, ") or None


@cache
def date_patterns(date_format: str | None) -> list[str]:
    """The patterns to try in turn: the format itself, and then the usual ways, in its order.

    So one format serves dates with and without a time, and a table's other columns of dates too.
    """
    order = order_of(date_format)
    orders = [f"Y{order[1:]}" if order == "ydm" else "Ymd"]
    if len(order) == 3:
        orders += [order.replace("y", "Y"), order]
    numeric = [MARK.join(f"%{letter}" for letter in each) + AFTER_DATE for each in orders]
    usual = [rf"(?:%a\.?,? )?{each}" for each in dict.fromkeys([*numeric, *CLEAR_DATES])]
    if date_format is None or not date_and_clock(date_format)[0]:
        return list(map(_pattern, usual))
    return list(map(_pattern, [_literal(date_format), *usual]))


@cache
def clock_patterns(date_format: str | None) -> list[str]:
    """As `date_patterns`, for a time of day that stands alone, or a duration."""
    clock = date_and_clock(date_format)[1]
    usual = [*DURATIONS, CLOCK, f"%H{BLANK}%p"]
    return list(map(_pattern, [_literal(clock), *usual] if clock else usual))


def _plain(date_format: str) -> str:
    return DIRECTIVE.sub(lambda found: SYNONYMS.get(found[1], f"%{found[1]}"), date_format)


def _literal(date_format: str) -> str:
    """A user's format as a pattern with directives. A time may follow if it names none."""
    plain = _plain(date_format)
    has_clock = not set("HMSfpz").isdisjoint(DIRECTIVE.findall(plain))
    return re.escape(plain).replace("\\ ", r"\s*") + ("" if has_clock else AFTER_DATE)


def _pattern(with_directives: str) -> str:
    # Numbers keep their zeros where no mark separates them, and in a lone time: 16:9 is no time.
    padded = "md" if re.search("%m%d|%d%m", with_directives) else ""
    padded += "MS" if padded or "%H%M" in with_directives or with_directives == CLOCK else ""
    fields = FIELDS | dict.fromkeys(padded, r"\d\d")

    def group(found: re.Match[str]) -> str:
        letter = found[1]
        return OTHER_DIRECTIVES.get(letter) or f"(?P<{letter}>{fields[letter]})"

    return f"(?i)^{DIRECTIVE.sub(group, with_directives)}$"
