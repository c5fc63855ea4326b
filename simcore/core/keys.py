"""A neighbor as one int64, so that plain sorting ranks by score and then by lowest id.

The high half is the negated score, with its bits arranged to sort as an integer; the low half
is the id. The best key is the smallest. Kernels use the same form.
"""

import sys

import numpy as np
from numpy.typing import NDArray

from simcore.core.mapping import release
from simcore.core.rows import Floats, Ints
from simcore.core.source import row_chunks
from simcore.core.threads import Workers

Keys = NDArray[np.int64]
Ranked = tuple[Ints, Floats]
"""Ids and scores, of shape (queries, k), best first."""

EMPTY = 0x7F80_0000_FFFF_FFFF
"""Id -1 with a score of minus infinity."""
_LOW = int(sys.byteorder == "big")


def pack(ids: Ints, scores: Floats) -> Keys:
    bits = _swap_order((np.float32(0) - scores).view(np.int32))
    halves = np.empty((*np.broadcast(ids, bits).shape, 2), np.int32)
    halves[..., _LOW], halves[..., 1 - _LOW] = ids, bits
    return halves.view(np.int64)[..., 0]


def scores_of(keys: Keys) -> Floats:
    return np.float32(0) - _swap_order((keys >> 32).astype(np.int32)).view(np.float32)


def ids_of(keys: Keys) -> NDArray[np.int32]:
    return keys.astype(np.int32)


def unpack(keys: Keys, workers: Workers | None = None) -> Ranked:
    if keys.size <= 1 << 16:
        return ids_of(keys).astype(np.int64), scores_of(keys)
    ids, scores = np.empty(keys.shape, np.int64), np.empty(keys.shape, np.float32)

    def split(chunk: slice) -> None:
        halves, bits = keys[chunk].view(np.int32), scores[chunk].view(np.int32)
        ids[chunk], bits[:] = halves[:, _LOW::2], halves[:, 1 - _LOW :: 2]
        np.subtract(0, _swap_order(bits).view(np.float32), out=scores[chunk])
        release(keys[chunk])

    (workers or Workers()).map(split, row_chunks(keys))
    return ids, scores


def empty(rows: int, k: int) -> Keys:
    return np.full((rows, k), EMPTY, np.int64)


def best(k: int, *lists: Keys) -> Keys:
    """The k best of each row, from lists that share no key."""
    keys = np.concatenate(lists, axis=1)
    if keys.shape[1] > k + 256:
        keys.partition(k - 1, axis=1)
        keys = keys[:, :k]
    keys.sort(axis=1)
    return keys[:, :k]


def merged(a: Keys, b: Keys) -> Keys:
    """The best of each row, from two lists of one length that may share keys."""
    keys = np.sort(np.concatenate([a, b], axis=1), axis=1)
    keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = EMPTY
    return best(a.shape[1], keys)


def without_self(keys: Keys, own_ids: Ints) -> Keys:
    """Drop each row's own id from its list, or else the list's last entry."""
    drop = ids_of(keys) == own_ids[:, None]
    drop[:, -1] |= ~drop.any(axis=1)
    return keys[~drop].reshape(len(keys), -1)


def _swap_order(bits: NDArray[np.int32]) -> NDArray[np.int32]:
    swapped = bits >> 31
    swapped &= 0x7FFF_FFFF
    swapped ^= bits
    return swapped
