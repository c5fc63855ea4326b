"""Count false near-duplicates in each language, from the translations installed on a Linux system.

python scripts/measure_unreadable.py [MODEL]

Two messages are unrelated if their English originals score below 0.5.
"""

import gettext
import random
import re
import sys
import warnings
from pathlib import Path

import numpy as np

import simcore
from simcore.corpus import DEFAULT_MODEL

LANGUAGES = ["de", "vi", "ru", "el", "ar", "he", "hi", "th", "zh_CN", "ja", "ko"]
MESSAGES = 400


def translations(language: str) -> list[tuple[str, str]]:
    """Translated and original sentences of 4 to 12 words, free of placeholders and options."""
    originals = {}
    for path in sorted(Path("/usr/share/locale", language).glob("LC_MESSAGES/*.mo")):
        if path.name.startswith("iso"):  # Lists of names.
            continue
        try:
            with path.open("rb") as file:
                catalog = gettext.GNUTranslations(file)._catalog
        except (ValueError, IndexError):
            continue
        for original, translated in catalog.items():
            is_sentence = isinstance(original, str) and 4 <= len(original.split()) <= 12
            if is_sentence and original != translated and not re.search("[%\n\x04_-]", original):
                originals[translated.strip()] = original
    return random.Random(0).sample(sorted(originals.items()), min(MESSAGES, len(originals)))


def main(model: str = DEFAULT_MODEL) -> None:
    warnings.simplefilter("ignore")
    print("language, unrelated pairs, at 0.9 or more with unreadable=embed, and with isolate")
    for language in LANGUAGES:
        texts, originals = zip(*translations(language), strict=True)
        unrelated = np.triu(simcore.matrix(simcore.embed(originals)) < 0.5)
        false = [
            (simcore.matrix(simcore.embed(texts, model, unreadable=way))[unrelated] >= 0.9).sum()
            for way in ("embed", "isolate")
        ]
        print(language, unrelated.sum(), *false, sep=", ")


if __name__ == "__main__":
    main(*sys.argv[1:])
