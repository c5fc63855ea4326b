import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import threadpoolctl

import simcore
from simcore.cli.main import main
from simcore.core import memory
from simcore.strategies import expand, parse, registry

ROWS = [[1, 0], [1, 0.1], [0, 1]]


def test_frames_and_sparse_matrices():
    neighbors, found = simcore.top_k(ROWS, 1), simcore.pairs(ROWS, 0.9)
    assert neighbors.to_frame().iloc[:, :3].to_dict("list") == {
        "row": [0, 1, 2],
        "rank": [1, 1, 1],
        "neighbor": [1, 0, 1],
    }
    assert neighbors.to_sparse()[2, 1] == neighbors.scores[2, 0]
    assert found.to_frame().to_dict("list") == {
        "left": [0],
        "right": [1],
        "score": [found.scores[0]],
    }
    assert found.to_sparse().shape == (3, 3)
    assert found.to_sparse().nnz == 1


def test_tensors_and_pandas_columns():
    import torch

    expected = simcore.matrix(ROWS)
    tensor = torch.tensor(ROWS, requires_grad=True)
    column, nullable = pd.Series(list(np.array(ROWS))), pd.DataFrame(ROWS).convert_dtypes()
    for form in tensor, tensor.bfloat16(), column, nullable:
        assert simcore.matrix(form) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"vectors": [1, 2]}, r"\[vector\]"),
        ({"vectors": [[1, 2], [3]]}, "one length"),
        ({"vectors": ["a text"]}, "simcore.embed"),
        ({"vectors": np.ones((2, 2), complex)}, "real numbers"),
        ({"vectors": np.ones((1, 20_000))}, "1 to 16,384"),
        ({"vectors": pd.DataFrame([[1, 2], [None, 3]]).convert_dtypes()}, "row 1"),
        ({"vectors": np.ma.masked_equal(ROWS, 0.1)}, "row 1"),
        ({"queries": [[1, 2, 3]]}, "3 dimensions"),
        ({"k": 0}, "k must"),
        ({"k": 2.5}, "k must"),
        ({"threads": 0}, "threads must"),
        ({"recall": 95}, "at most 1"),
        ({"recall": 0.9, "strategy": "lsh"}, "picks the strategy"),
        ({"memory": "lots"}, "such as 2GB"),
        ({"strategy": "hnsw"}, "choose from"),
        ({"strategy": "lsh:bits=3"}, "it takes nbits"),
        ({"strategy": "lsh:nbits=0"}, "1 or more"),
        ({"strategy": "lsh:nbits=64/128"}, "for sweeps"),
        ({"strategy": "lsh:planes=round"}, "planes"),
        ({"strategy": "lsh:512"}, "key=value"),
        ({"strategy": "torch:device=abacus"}, "abacus"),
    ],
)
def test_mistakes_are_named(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        simcore.top_k(**{"vectors": ROWS, **arguments})


def test_a_threshold_must_be_a_cosine():
    for threshold in 90, float("nan"):
        with pytest.raises(ValueError, match="-1 to 1"):
            simcore.pairs(ROWS, threshold)


def test_specs_round_trip_and_sweeps_expand():
    for kind in registry().values():
        assert parse(kind().spec) == parse(kind().short_spec) == kind()
        assert all(expand(sweep) for job in kind.jobs for sweep in kind.sweep(job, 100_000))
    assert [parse(spec).short_spec for spec in expand("lsh: nbits=64/128, center=true/false")] == [
        "lsh:nbits=64",
        "lsh:nbits=64,center=false",
        "lsh:nbits=128",
        "lsh:nbits=128,center=false",
    ]


def test_small_inputs_load_no_compiler():
    program = (
        "import sys, numpy, simcore; x = numpy.random.rand(2000, 8);"
        "simcore.top_k(x, recall=0.9); simcore.pairs(x); simcore.matrix(x);"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_blas_gets_its_threads_back():
    before = threadpoolctl.threadpool_info()
    simcore.top_k(ROWS, threads=1)
    assert threadpoolctl.threadpool_info() == before


def test_progress_goes_to_standard_error(capsys):
    simcore.top_k(ROWS, progress=True)
    output = capsys.readouterr()
    assert (output.out, "100%" in output.err) == ("", True)


def test_sizes():
    assert [memory.parse_size(size) for size in ("2GB", "1.5 MiB", "10k", 7)] == [
        2e9,
        1.5 * 2**20,
        1e4,
        7,
    ]


def test_info_lists_the_kernel_and_every_strategy(capsys):
    assert main(["info"]) == 0
    output = capsys.readouterr().out
    assert all(word in output for word in ["Kernel:", "BLAS:", *registry()])


def test_verbose_logs_the_plan(tmp_path, capsys):
    np.save(tmp_path / "rows.npy", ROWS)
    assert main(["-v", "pairs", str(tmp_path / "rows.npy")]) == 0
    assert "plan: chunked" in capsys.readouterr().err
