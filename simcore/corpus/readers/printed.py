"""A vector as programs print it: `[0.1, 0.2]`, `{0.1,0.2}`, `tensor([0.1, 0.2])`, `0.1 0.2`."""

import re

# How much of a text is enough to tell whether it is a vector.
_GLANCE = 300

_VALUE = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_ELLIPSIS = ("...", "…")
_IS_VALUE = re.compile(rf"{_VALUE}|\.\.\.|…", re.IGNORECASE)
_STARTS_LIKE_ONE = re.compile(
    r"""\s*(?:<tf\.|(?:[\w.]*+[(\[{'"]\s*)*+(?:[-+]?\.?\d|nan\b))""", re.IGNORECASE
)
# What stands around the numbers: `dtype=float32`, `np.float32(`, `::vector`, brackets and quotes.
_WRAPPING = re.compile(
    r"""<tf\.Tensor:|\bnumpy=|\b[a-z_]++=(?:\([^)]*\)|[^,)]*)|\b[A-Za-z_][\w.]*+(?=[(\[])"""
    r"""|::\w+(?:\(\d+\))?|[][(){}'">]"""
)
_SEPARATORS = str.maketrans(",;|", "   ")
_WITH_DECIMAL_COMMA = r"[-+]?\d++(?:,\d++)?(?:[eE][-+]?\d++)?"
_DECIMAL_COMMAS = re.compile(rf"\s*{_WITH_DECIMAL_COMMA}(?:[\s;|]++{_WITH_DECIMAL_COMMA})++\s*")
_LIST = re.compile(r"[\[{][-+\d.eE,\s]++[]}]")
_SEVERAL_ROWS = re.compile(r"[]}]\s*,?\s*[\[{]|\]\s*[,)][^\[]*\[")


def is_value(word: str) -> bool:
    return bool(_IS_VALUE.fullmatch(word))


def is_printed_vector(text: str) -> bool:
    if not _STARTS_LIKE_ONE.match(text):
        return False
    words = split_values(text[:_GLANCE])[: -1 if len(text) > _GLANCE else None]
    # `range(1, 10)` is code.
    fewest = 1 if "[" in text else 8 if text.lstrip()[0].isalpha() and "." not in text else 2
    return len(words) >= fewest and all(map(is_value, words))


def only_list(text: str) -> str | None:
    """The one list of numbers inside some other text, such as an API's whole reply."""
    lists = _LIST.findall(text)
    return lists[0] if len(lists) == 1 and 2 * len(lists[0]) > len(text) else None


def split_values(text: str) -> list[str]:
    """The words that are left without the wrapping and the separators."""
    bare = _WRAPPING.sub(" ", text)
    if _DECIMAL_COMMAS.fullmatch(bare):
        bare = bare.replace(",", ".")
    return bare.translate(_SEPARATORS).split()


def plain_values(text: str) -> list[str]:
    """A quick reading of the commonest forms. Any other gives words that are not numbers."""
    if "." not in text:
        return [""]
    inside = text[1:-1] if text[0] + text[-1] in ("[]", "{}", "()") else text
    return inside.replace(",", " ").split()


def printed_values(text: str) -> list[str]:
    """The numbers of one whole vector, as they are spelled."""
    if any(mark in text for mark in _ELLIPSIS):
        raise ValueError("it was printed with ... in place of most values; save it whole")
    if text.count("[") != text.count("]") or text.count("{") != text.count("}"):
        raise ValueError("a bracket is not closed, so it is cut short")
    if _SEVERAL_ROWS.search(text):
        raise ValueError("it holds several vectors")
    return split_values(text if is_printed_vector(text) else only_list(text) or text)
