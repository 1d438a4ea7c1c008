"""The parts that messages are made of: counts, lists, users' own text and spelling hints."""

from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from itertools import islice


def figure(count: int) -> str:
    """A count for people to read. It may have hundreds of digits, and be too large for a float."""
    return f"{count:,}" if count < 10**15 else f"{Decimal(count):.1e}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{figure(count)} {noun if count == 1 else plural or noun + 's'}"


def listed(words: Iterable[str], last: str = ", ", most: int = 12) -> str:
    """Words as a list in a sentence, cut short if it is long."""
    shown = list(islice(words, most + 1))
    if len(shown) > most:
        return ", ".join([*shown[:most], "..."])
    return last.join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed_safely(names: Iterable[str], most: int = 12) -> str:
    """As `listed`, for text from a data file: what is long or would break the line is quoted."""
    shown = (name if name.isprintable() and len(name) <= 60 else quoted(name) for name in names)
    return listed(shown, most=most)


def closest(word: str, known: Iterable[str]) -> str | None:
    spellings = {name[:40].casefold(): name for name in islice(known, 1000) if name != word}
    close = get_close_matches(word[:40].casefold(), spellings, n=1)
    return spellings[close[0]] if close else None


def nearest(word: str, known: Iterable[str]) -> str:
    """A hint with the closest spelling, or nothing if none is close."""
    close = closest(word, known)
    return f"did you mean `{close}`?" if close else ""


def suggestion(word: str, known: Iterable[str]) -> str:
    """As `nearest`, for text from a data file."""
    close = closest(word, known)
    return f"did you mean {quoted(close)}?" if close else ""
