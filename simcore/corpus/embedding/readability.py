"""Finding the texts that a model cannot read, and giving them vectors that match nothing else.

To a model, all texts that become unknown tokens are one text. It does little better with a script
that it can only spell out, as an English model does with Cyrillic.
"""

import hashlib
import re
import unicodedata
from collections import Counter
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A text is unreadable when over this share of its letters is lost, counted in bytes of UTF-8 so
# that a Chinese character weighs more than a Latin one. An unknown symbol counts as one lost byte.
LOST_SHARE = 0.4
# A vocabulary only spells out a script that has under this many tokens for each Latin one.
SPELLED_SHARE = 0.05
# Larger vocabularies are made for many languages, and their models read even their rare scripts.
MULTILINGUAL_TOKENS = 100_000
# A long text is judged by this many evenly spaced excerpts, of this many characters.
EXCERPTS, EXCERPT_LENGTH = 8, 500
# WordPiece gives up on a longer word.
LONGEST_WORD = 100

_LETTER = re.compile("[A-Za-z]")
_SAME_SCRIPT = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK"}


def is_plain(text: str) -> bool:
    """Whether a text is words in ASCII, which any model reads."""
    return (
        text.isascii()
        and _LETTER.search(text) is not None
        and (len(text) <= LONGEST_WORD or max(map(len, text.split())) <= LONGEST_WORD)
    )


def stand_in(text: str, width: int) -> NDArray[np.float32]:
    """A unit vector of signs hashed from the text: about orthogonal to that of any other."""
    hashed = hashlib.shake_128(text.encode()).digest((width + 7) // 8)
    bits = np.unpackbits(np.frombuffer(hashed, np.uint8), count=width)
    return np.where(bits, width**-0.5, -(width**-0.5)).astype(np.float32)


class Vocabulary:
    """What a `tokenizers.Tokenizer` can read. It changes the tokenizer, so give it a copy."""

    def __init__(self, tokenizer: Any, unknown_token: str | None) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._tokenizer = tokenizer
        self._unknown_id = tokenizer.token_to_id(unknown_token or "[UNK]")

    def can_read(self, texts: list[str]) -> list[bool]:
        excerpts = list(map(_excerpts, texts))
        encodings = self._tokenizer.encode_batch(excerpts, add_special_tokens=False)
        return list(map(self._can_read, excerpts, encodings))

    def _can_read(self, text: str, encoding: Any) -> bool:
        tokens = zip(encoding.ids, encoding.offsets, strict=True)
        unknown = {at for token, span in tokens if token == self._unknown_id for at in range(*span)}
        lost = read = 0
        for at, character in enumerate(text):
            size = len(character.encode())
            if not character.isalpha():
                lost += at in unknown
            elif at in unknown or (size > 1 and self._only_spells(_script(character))):
                lost += size
            else:
                read += size
        return bool(encoding.ids) and lost <= LOST_SHARE * (lost + read)

    def _only_spells(self, script: str) -> bool:
        return (
            script != "LATIN"
            and self._size < MULTILINGUAL_TOKENS
            and self._tokens_by_script[script] < SPELLED_SHARE * self._tokens_by_script["LATIN"]
        )

    @cached_property
    def _size(self) -> int:
        return self._tokenizer.get_vocab_size()

    @cached_property
    def _tokens_by_script(self) -> Counter[str]:
        # Decoded, because a byte-level vocabulary stores every script as Latin letters.
        tokens = self._tokenizer.decode_batch([[token] for token in range(self._size)])
        letters = (next(filter(str.isalpha, token), None) for token in tokens)
        return Counter(map(_script, filter(None, letters)))


@cache
def _script(letter: str) -> str:
    """The first word of a letter's Unicode name, once any width or style is taken off it."""
    script = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "").partition(" ")[0]
    return _SAME_SCRIPT.get(script, script)


def _excerpts(text: str) -> str:
    if len(text) <= EXCERPTS * EXCERPT_LENGTH:
        return text
    starts = range(0, len(text), len(text) // EXCERPTS)
    return " ".join(text[start : start + EXCERPT_LENGTH] for start in starts)
