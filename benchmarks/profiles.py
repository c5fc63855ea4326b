"""What runs at which size. SIMCORE_PROFILE chooses; SIMCORE_SIZES and SIMCORE_NBITS adjust."""

import os
from dataclasses import dataclass, replace

ALL_JOBS, SEARCHES, TOP_K = ("matrix", "top-k", "pairs"), ("top-k", "pairs"), ("top-k",)

# Spec: (its tier in the profiles below, its jobs). A strategy joins the suites by one line here.
STRATEGIES = {
    "loops": ("python", ALL_JOBS),
    "half": ("python", ALL_JOBS),
    "matmul": ("blas", ALL_JOBS),
    "chunked": ("blas", ALL_JOBS),
    "simd": ("tuned", ALL_JOBS),
    "auto": ("tuned", ALL_JOBS),
    "auto:recall=0.95": ("tuned", SEARCHES),
    "lsh": ("tuned", SEARCHES),
    "buckets": ("tuned", SEARCHES),
    "cells": ("tuned", SEARCHES),
    "graph": ("tuned", TOP_K),
    "torch": ("extra", ALL_JOBS),
    "faiss-flat": ("extra", SEARCHES),
    "faiss-lsh": ("extra", TOP_K),
    "faiss-ivfpq": ("extra", TOP_K),
    "faiss-hnsw": ("extra", TOP_K),
    "sklearn": ("extra", ALL_JOBS),
    "sentence-transformers": ("extra", ("matrix", "top-k")),
    "rabitq-symqg": ("extra", TOP_K),
    "rabitq-ivf": ("extra", TOP_K),
    "usearch": ("extra", TOP_K),
    "pynndescent": ("slow start", TOP_K),
}


@dataclass(frozen=True)
class Profile:
    """Corpus sizes for each tier of strategies and each suite. What is left out does not run."""

    sizes: dict[str, tuple[int, ...]]
    largest_matrix: int
    nbits: tuple[int, ...]
    # Every nth entry of the lists of hashing variants.
    variant_step: int = 1
    timeout: int = 300
    # For `asv run`: processes for each timed case, and the fewest samples, most and seconds of one.
    rounds: int = 2
    repeat: tuple[int, int, float] = (2, 10, 0.25)

    @property
    def largest(self):
        return max(max(sizes, default=0) for sizes in self.sizes.values())

    @property
    def needs_extras(self):
        return not self.sizes.keys().isdisjoint({"extra", "slow start", "text"})

    def at_sizes(self, chosen):
        """Each tier at the chosen sizes, up to the largest that it has in the large profile."""
        large = PROFILES["large"]
        limits = {tier: max(sizes) for tier, sizes in large.sizes.items() if tier != "tuned"}
        matrices = [n for n in chosen if n <= large.largest_matrix]
        return replace(
            self,
            sizes={
                tier: tuple(n for n in chosen if n <= limits.get(tier, n)) for tier in self.sizes
            },
            largest_matrix=max(matrices, default=self.largest_matrix),
            timeout=large.timeout,
        )


EVERY_NBITS = tuple(2**power for power in range(1, 12))
PROFILES = {
    # For checking that the suites work: everything that starts quickly, once, at a small size.
    "smoke": Profile(
        sizes={"python": (20,), "text loops": (2,), "text": (2,)}
        | dict.fromkeys(("blas", "tuned", "extra", "nbits", "variants", "shapes"), (300,)),
        largest_matrix=300,
        nbits=(2, 2048),
        variant_step=4,
    ),
    "ci": Profile(
        sizes={
            "python": (50,),
            "blas": (2_000,),
            "tuned": (6_000,),
            "paths": (30_000,),
            "nbits": (2_500,),
            "front": (6_000,),
            "variants": (2_500,),
            "shapes": (2_500,),
        },
        largest_matrix=2_500,
        nbits=(8, 2048),
        # Each process has a bias of a few percent, which would hide small steps from the history.
        rounds=6,
        repeat=(1, 3, 0.06),
        variant_step=4,
    ),
    "default": Profile(
        sizes={
            "python": (30, 100),
            "blas": (100, 1_000, 10_000),
            "tuned": (100, 1_000, 10_000, 50_000),
            "extra": (1_000, 10_000),
            "nbits": (1_000, 10_000),
            "variants": (10_000,),
            "paths": (30_000,),
            "shapes": (4_000,),
            "shapes baseline": (4_000,),
            "text loops": (4, 8),
            "text": (4, 8, 64),
        },
        largest_matrix=10_000,
        nbits=EVERY_NBITS,
    ),
    "large": Profile(
        sizes={
            "python": (100, 1_000),
            "blas": (100, 1_000, 10_000, 30_000),
            "tuned": (100, 1_000, 10_000, 100_000, 1_000_000),
            "extra": (1_000, 10_000, 100_000),
            "slow start": (10_000, 100_000),
            "nbits": (1_000, 10_000, 100_000),
            "variants": (10_000, 100_000),
            "paths": (30_000, 100_000),
            "shapes": (4_000, 30_000),
            "shapes baseline": (4_000, 30_000),
            "text loops": (8, 32),
            "text": (8, 32, 1_000),
        },
        largest_matrix=30_000,
        nbits=EVERY_NBITS,
        timeout=7200,
    ),
}


def _numbers(variable):
    """The list in an environment variable, such as "1000,10000"; empty if it is not set."""
    words = os.environ.get(variable, "").replace(",", " ").replace("/", " ").split()
    if not all(word.isdecimal() and not word.startswith("0") for word in words):
        raise ValueError(
            f"{variable} is {os.environ[variable]!r}; list whole numbers above 0, as in 128,1024"
        )
    return tuple(sorted(set(map(int, words))))


_name = os.environ.get("SIMCORE_PROFILE") or "default"
if _name not in PROFILES:
    raise ValueError(f"SIMCORE_PROFILE is {_name!r}; choose from {', '.join(PROFILES)}")
PROFILE = PROFILES[_name]
if _sizes := _numbers("SIMCORE_SIZES"):
    PROFILE = PROFILE.at_sizes(_sizes)
if _nbits := _numbers("SIMCORE_NBITS"):
    PROFILE = replace(PROFILE, nbits=_nbits)
