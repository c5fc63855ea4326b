import pytest

from simcore.execution.cluster import executor


@pytest.fixture(scope="module")
def client():
    with executor(None, workers=2, threads=2) as client:
        yield client
