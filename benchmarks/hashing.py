"""The trade-offs of hashing: too few bits cannot tell rows apart, and too many cost time."""

from .metrics import ERROR, INDEX, MEMORY, RECALL, TIME
from .profiles import PROFILE
from .suite import Suite
from .workloads import Workload

TEXTBOOK = "planes=uniform,center=false,rerank=0"
VARIANTS = [
    *(f"lsh:nbits=256,planes={planes}" for planes in ("itq", "uniform", "gaussian", "orthogonal")),
    *(f"buckets:nbits=12,tables={tables}" for tables in (4, 1, 16)),
    *(f"lsh:nbits=256,rerank={rerank}" for rerank in (0, 20, 200)),
    *(f"buckets:nbits={nbits},tables=1,radius=0,{TEXTBOOK}" for nbits in (2, 4, 8, 16)),
]


def _by_nbits(template):
    return {template.format(nbits): PROFILE.sizes["nbits"] for nbits in PROFILE.nbits}


class Bits(Suite):
    """LSH as it comes, against the length of its codes."""

    workload = Workload("top-k")
    metrics = (TIME, MEMORY, RECALL, *INDEX)
    cases = _by_nbits("lsh:nbits={}")


class Front(Suite):
    """Shorter and longer codes than the default's, to tell whether a change moved the front."""

    workload = Workload("top-k")
    metrics = (TIME, RECALL)
    cases = dict.fromkeys(("lsh:nbits=128", "lsh:nbits=1024"), PROFILE.sizes.get("front"))


class TextbookBits(Suite):
    """LSH with uniform planes, no centering and no rescoring."""

    workload = Workload("top-k")
    metrics = (TIME, RECALL, *INDEX[1:])
    cases = _by_nbits("lsh:nbits={}," + TEXTBOOK)


class Estimate(Suite):
    """How far the cosine estimated from the codes can be from the true one."""

    workload = Workload("matrix")
    metrics = (ERROR,)
    cases = _by_nbits("lsh:nbits={},rerank=0,center=false")


class Variants(Suite):
    """Plane types, rescoring and tables."""

    workload = Workload("top-k")
    metrics = (TIME, MEMORY, RECALL, *INDEX)
    cases = dict.fromkeys(VARIANTS[:: PROFILE.variant_step], PROFILE.sizes["variants"])
