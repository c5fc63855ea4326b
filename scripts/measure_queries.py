"""Times `Index` beside its peers, on 2,000 rows held out of a file of vectors.

    python scripts/measure_queries.py FILE.npy [graph] [exact] [lsh] [load]

Building uses every core and searching one. Peers are called directly, with no wrapper, at the
least effort that reaches the recall that was asked, which they get to choose on the test queries.
Times are medians of five alternating rounds, each after a warm-up.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
import rabitqlib
from threadpoolctl import threadpool_limits

import simcore

K, TARGETS = 10, (0.9, 0.95, 0.99)
rows = np.load(sys.argv[1])
rows /= np.linalg.norm(rows, axis=1, keepdims=True)
queries, corpus = np.split(rows, [2000])
kth = simcore.top_k(corpus, K, queries=queries).scores[:, -1:]


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def recall(ids):
    return np.mean(np.vecdot(corpus[ids], queries[: len(ids), None]) >= kth[: len(ids)] - 1e-5)


def compare(searches, count=2000):
    """Each search takes queries of shape (m, d) and gives ids. The first is simcore's."""
    asked, rates = queries[:count], {name: ([], []) for name in searches}
    with threadpool_limits(1):
        for _ in range(5):
            for name, search in searches.items():
                batch, each = rates[name]
                search(asked)  # the one before has pushed this index out of the cache
                batch.append(count / timed(lambda s=search: s(asked))[0])
                each.append(count / timed(lambda s=search: [s(q) for q in asked[:, None]])[0])
        medians = {name: [statistics.median(r) for r in both] for name, both in rates.items()}
        ours = next(iter(medians.values()))
        for name, (batch, each) in medians.items():
            print(
                f"  {name}: recall {recall(searches[name](asked)):.3f}, {batch:,.0f}/s in a batch "
                f"({ours[0] / batch:.2f}×), {each:,.0f}/s one call each ({ours[1] / each:.2f}×)",
                flush=True,
            )


def built(**options):
    small = simcore.Index(corpus[:20_000], **options)
    small.top_k(queries[0])
    seconds, index = timed(lambda: simcore.Index(corpus, **options))
    print(f"{options}: {index.spec}, built in {seconds:.2f} s, {index.nbytes / 1e6:,.0f} MB")
    return index


def searching(index):
    return lambda asked: index.top_k(asked, K, threads=1).ids


def least_effort(index, target):
    """rabitqlib's search at the lowest beam width or number of probes that reaches the target."""
    effort = K if isinstance(index, rabitqlib.SymqgIndex) else 4
    while effort < 2000 and recall(index.search(queries, K, effort, num_threads=0)[0]) < target:
        effort += max(1, effort // 10)
    return effort, lambda asked: index.search(asked, K, effort, num_threads=1)[0]


def graph():
    peers = {
        "SymphonyQG": rabitqlib.SymqgIndex(corpus.shape[1], metric="ip", seed=0),
        "IVF": rabitqlib.IvfIndex(
            corpus.shape[1], 2 * int(len(corpus) ** 0.5), nbits=32, metric="ip", seed=0
        ),
    }
    for name, peer in peers.items():
        print(f"{name}: built in {timed(lambda p=peer: p.add(corpus))[0]:.2f} s")
    for target in TARGETS:
        searches = {"simcore": searching(built(recall=target))}
        for name, peer in peers.items():
            effort, search = least_effort(peer, target)
            searches[f"{name} at {effort}"] = search
        compare(searches)


def exact():
    def plain(asked):
        return np.argpartition(
            asked @ corpus.T if len(asked) > 1 else (corpus @ asked[0])[None], -K
        )[:, -K:]

    compare({"simcore": searching(built()), "numpy": plain}, 20)
    unindexed = {
        "top_k": lambda: simcore.top_k(corpus, K, queries=queries[:1]),
        "numpy": lambda: np.argpartition(
            corpus / np.linalg.norm(corpus, axis=1)[:, None] @ queries[0], -K
        ),
    }
    for name, call in unindexed.items():
        seconds = statistics.median(timed(call)[0] for _ in range(5))
        print(f"  with no index, {name}: {seconds * 1e3:.0f} ms")


def lsh():
    """Each side at 256 and at 512 bits, with the fewest rows rescored that reach the target."""
    count, peers = min(2000, 200_000_000 // len(corpus)), {}
    for bits in 256, 512:
        peers[bits] = faiss.IndexRefineFlat(faiss.IndexLSH(corpus.shape[1], bits, True, True))
        peers[bits].train(corpus[:8192])
        peers[bits].add(corpus)

    def ours(bits, factor):
        spec = (
            f"lsh:nbits={bits},rerank={K * factor},planes={'itq' if bits == 256 else 'orthogonal'}"
        )
        return spec, searching(simcore.Index(corpus, strategy=spec))

    def theirs(bits, factor):
        settings = faiss.IndexRefineSearchParameters(k_factor=factor)
        name = f"faiss, {bits} bits, {K * factor} rescored"
        return name, lambda asked: peers[bits].search(asked, K, params=settings)[1]

    factors = {(make, bits): 2 for make in (ours, theirs) for bits in peers}
    for target in TARGETS:
        searches = {}
        for make, bits in factors:
            while recall((found := make(bits, factors[make, bits]))[1](queries[:count])) < target:
                factors[make, bits] += 1 + factors[make, bits] // 5
            searches.update([found])
        print(f"lsh at {target}")
        compare(searches, count)


def load():
    with tempfile.TemporaryDirectory() as folder:
        built(recall=0.95).save(path := Path(folder, "rows.index"))
        ones = f"__import__('numpy').ones({corpus.shape[1]})"
        program = f"import simcore; simcore.Index.load({str(path)!r}).top_k({ones})"
        runs = [
            timed(lambda: subprocess.run([sys.executable, "-c", program], check=True))[0]
            for _ in range(4)
        ]
        print(
            f"  a new process loads it and answers one query in {statistics.median(runs[1:]):.2f} s"
        )


for part in graph, exact, lsh, load:
    if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
        part()
