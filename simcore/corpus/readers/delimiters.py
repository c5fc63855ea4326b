"""Which character separates the fields of a table."""

import re
from collections import Counter

from simcore.corpus.readers.cells import HEAD, Kind, kind_of
from simcore.corpus.readers.header import MAX_TITLE_ROWS
from simcore.corpus.readers.printed import is_printed_vector
from simcore.corpus.readers.table import plain

DELIMITERS = "\t,;|"
# ASCII's unit separator, which no text holds.
NO_DELIMITER = "\x1f"

_QUOTED = re.compile(r'(?<![^\n\t,;|]) *+"((?:[^"]++|"")*+)(?:"|\Z)')
_BRACKETED_LINE = re.compile(r"\s*[\[({][^\n\[{]*[])}] *(\n|$)")
_EXCEL_HINT = re.compile(r"sep=(.)\n")


def outline(opening: str) -> list[str]:
    """The first rows, each on one line, without the separators that stand in quotes."""
    if '"' in opening:
        opening = _QUOTED.sub(lambda field: re.sub(r"[\n\t,;|]", " ", field[1][:80]), opening)
    return [line for line in opening.split("\n", 2 * HEAD)[: 2 * HEAD] if line.strip()][:HEAD]


def find_delimiter(opening: str, wanted: str, default: str) -> str:
    """The one that splits the header at the wanted name, or else splits most rows, most evenly."""
    if hint := _EXCEL_HINT.match(opening):
        return hint[1]
    lines = outline(opening)
    if lines and plain(lines[0]) == wanted and not any(d in wanted for d in DELIMITERS):
        # One column. Saved with semicolons or tabs, it has commas that are not in quotes.
        return NO_DELIMITER
    if _BRACKETED_LINE.match(opening) and is_printed_vector(lines[0]):
        # A list a line, without quotes.
        return NO_DELIMITER
    if default == "\t" and "\t" in opening:
        return default
    ranks = {}
    for delimiter in DELIMITERS:
        counts = Counter(count for line in lines if (count := line.count(delimiter)))
        top = (
            line for line in lines[:MAX_TITLE_ROWS] if delimiter in line and wanted in plain(line)
        )
        named = any(wanted in map(plain, line.split(delimiter)) for line in top)
        # Titles and comments are not split, but the table below them is.
        if 2 * counts.total() > len(lines) or (counts.total() > 1 and delimiter in lines[-1]):
            ranks[delimiter] = (named, counts.total(), max(counts.values()))
    best = [delimiter for delimiter, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) < 2 or "\t" in best:
        return (best or [default])[0]
    # In `0,5;1,5` and in `a;[1, 2]`, the commas are inside numbers.
    clean = [one for one in best if _splits_cleanly(lines[-2:], one, best)]
    if len(clean) > 1 and ";" in clean:
        return ";"
    if len(clean) != 1:
        raise ValueError(
            f"the separator may be {' or '.join(map(repr, best))}; name it with --delimiter"
        )
    return clean[0]


def _splits_cleanly(lines: list[str], delimiter: str, candidates: list[str]) -> bool:
    """Whether the other candidates then stand only inside numbers and vectors."""
    cells = [cell for line in lines for cell in line.split(delimiter)[:HEAD]]
    return all(
        kind_of([cell]) in (Kind.NUMBER, Kind.VECTOR) and cell.count("[") == cell.count("]")
        for cell in cells
        if any(other in cell for other in candidates)
    )
