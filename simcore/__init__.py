"""All-pairs cosine similarity, and a harness that charts its speed against its recall."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simcore.api import iter_pairs, iter_top_k, matrix, pairs, top_k
    from simcore.core.answers import Neighbors, Pairs
    from simcore.corpus.embedding import embed
    from simcore.deduplication import Deduplication, dedupe
    from simcore.index import Index
    from simcore.rowwise import paired

__all__ = [
    "Deduplication",
    "Index",
    "Neighbors",
    "Pairs",
    "dedupe",
    "embed",
    "iter_pairs",
    "iter_top_k",
    "matrix",
    "paired",
    "pairs",
    "top_k",
]

_HOMES = {
    "Deduplication": "deduplication",
    "Index": "index",
    "Neighbors": "core.answers",
    "Pairs": "core.answers",
    "dedupe": "deduplication",
    "embed": "corpus.embedding",
    "paired": "rowwise",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `simcore --help` does not wait for numpy.
    if name == "__version__":
        return import_module("importlib.metadata").version("simcore")
    if name == "sklearn":
        return import_module("simcore.sklearn")
    if name not in __all__:
        raise AttributeError(f"module 'simcore' has no attribute {name!r}")
    return getattr(import_module(f"simcore.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
