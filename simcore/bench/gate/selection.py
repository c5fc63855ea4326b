"""Which cases to measure: `--bench`, `--skip`, and a pull request's `Gate-skip:` lines."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt

_SKIP_LINE = re.compile(r"^[ \t]*Gate-skip:[ \t]*(\S.*?)[ \t\r]*$", re.MULTILINE | re.IGNORECASE)
# A comment, or a tag, whose attributes may span lines.
_HIDDEN = re.compile(r"<!--.*?(-->|\Z)|<[a-z][a-z0-9]*\s[^<>]*>", re.DOTALL | re.IGNORECASE)


def check_patterns(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error


@dataclass(frozen=True)
class Selection:
    """Cases whose names match one of `bench`, if it has any, and none of `skip`."""

    bench: Sequence[str] = ()
    skip: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_patterns((*self.bench, *self.skip))

    def __contains__(self, name: str) -> bool:
        wanted = any(re.search(pattern, name) for pattern in self.bench or [""])
        return wanted and not any(re.search(pattern, name) for pattern in self.skip)

    def notes(self, names: Collection[str]) -> list[str]:
        """What each skip left out, and each pattern that matches nothing."""
        notes = []
        for pattern in (*self.bench, *self.skip):
            count = sum(bool(re.search(pattern, name)) for name in names)
            if not count:
                notes.append(f"The pattern `{pattern}` matches no case.")
            elif pattern in self.skip:
                notes.append(f"The skip `{pattern}` leaves out {count} of {len(names)} cases.")
        return notes


def skips_in(description: str) -> tuple[list[str], list[str]]:
    """The patterns on the `Gate-skip:` lines that a reader of this Markdown sees, and notes."""
    blocks = [token.content for token in MarkdownIt().parse(description) if token.type == "inline"]
    shown = [found for block in blocks for found in _SKIP_LINE.findall(_HIDDEN.sub("", block))]
    shown = [each[1:-1] if each[0] == each[-1] == "`" and each[2:] else each for each in shown]
    if ignored := description.lower().count("gate-skip:") - len(shown):
        return shown, [
            f"Ignored {ignored} `Gate-skip:` in the description: it counts only at the start of "
            "a line, outside comments, HTML and code blocks."
        ]
    return shown, []
