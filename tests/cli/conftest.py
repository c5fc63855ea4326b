import io
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from simcore.cli.main import main
from simcore.corpus import loading


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), keep_default_na=False)


@pytest.fixture
def simcore_command(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        return Run(main(line.split()), *capsys.readouterr())

    return run


@pytest.fixture
def word_counts(monkeypatch):
    """Stands in for a model: texts that share words are similar."""

    def embed(texts, **_):
        vectors = np.zeros((len(texts), 256), np.float32)
        for row, text in enumerate(texts):
            for word in text.lower().split():
                vectors[row, zlib.crc32(word.encode()) % 256] += 1
        return vectors

    monkeypatch.setattr(loading, "embed", embed)
