"""From files and texts to vectors, and from answers back to files."""

from simcore.corpus.loading import Corpus, default_dataset, load
from simcore.corpus.records import DEFAULT_MODEL

__all__ = ["DEFAULT_MODEL", "Corpus", "default_dataset", "load"]
