"""What `simcore bench` itself costs for each case, and how close its memory figure comes."""

import sys
import tempfile
import time
from pathlib import Path

from simcore import bench
from simcore.corpus.synthetic import synthetic

CASES = 10


def overhead(n: int, specs: list[str]) -> float:
    """Seconds for each case beyond its timed calls, with nothing cached but the exact answers."""
    vectors = synthetic(n)
    bench.run(vectors, strategies="simd", sizes=n, repeats=1)
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        table = bench.run(vectors, strategies=specs, sizes=n, repeats=3, out=out)
        return (time.perf_counter() - started - table.samples.map(sum).sum()) / len(table)


def known_allocations() -> None:
    with tempfile.TemporaryDirectory() as site:
        info = Path(site, "misbehaving-1.dist-info")
        info.mkdir()
        (info / "METADATA").write_text("Name: misbehaving\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[simcore.strategies]\nfaulty=misbehaving:Faulty\n")
        sys.path += [site, str(Path(__file__).parents[1] / "tests" / "bench")]
        spec = "faulty:how=allocate/malloc,megabytes=10/100/1000"
        table = bench.run(synthetic(100, dim=8), strategies=spec, repeats=3)
    print(table[["strategy", "peak_mb"]].to_string(index=False))


if __name__ == "__main__":
    print(f"one case, 1,000 rows: {overhead(1000, ['chunked']):.2f} s")
    probes = [f"cells:probes={count}" for count in range(1, CASES + 1)]
    print(f"{CASES} cases, 13,000 rows, three seeds: {overhead(13_000, probes):.2f} s a case")
    known_allocations()
