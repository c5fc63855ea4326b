"""Running a transformer's linear layers in 8-bit integers, on the oneDNN that is inside torch.

Weights get a scale for each output, and inputs a scale and an offset for each token. With one
scale for a whole batch, a few tokens with huge values take the precision from all the others, and
a text's vector depends on its batch. Everything between the layers stays float32.
"""

from functools import cache
from typing import Any

import numpy as np
import torch

from simcore.corpus.embedding.onednn import replace_linear_layers
from simcore.kernels.compiler import kernel

# GELU(x) is x (1/2 + c P(c²)), with c = x clipped to ±4, to within 2e-4: a minimax fit of P.
_GELU_EDGE = np.float32(4)
_GELU_POLYNOMIAL = np.array(
    [
        2.2588584e-8,
        -1.5888492e-6,
        4.7764395e-5,
        -8.1219328e-4,
        8.7637247e-3,
        -0.064554503,
        0.39787035,
    ],
    np.float32,
)


def quantize(model: torch.nn.Module) -> None:
    replace_linear_layers(model, _Int8Linear)


class _Int8Linear:
    def __init__(self, layer: torch.nn.Linear, gelu: bool) -> None:
        self._gelu = gelu
        weight = layer.weight.detach()
        scales = weight.abs().amax(1).clamp(min=1e-30) / 127
        codes = (weight / scales[:, None]).round()
        self._multiply = _packed(codes, scales)
        self._weight_sums = (codes.sum(1) * scales).numpy()
        self._bias = (0 * scales if layer.bias is None else layer.bias.detach()).numpy()

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        tokens = inputs.reshape(-1, inputs.shape[-1]).contiguous().numpy()
        codes, grids = np.empty(tokens.shape, np.uint8), np.empty((len(tokens), 2), np.float32)
        _encode(tokens, tokens.view(np.int32), _highest_code(), codes, grids)
        products = self._multiply(torch.from_numpy(codes))
        _decode(products.numpy(), grids, self._weight_sums, self._bias, self._gelu)
        return products.view(*inputs.shape[:-1], -1)


def _packed(codes: torch.Tensor, scales: torch.Tensor) -> Any:
    """A function from uint8 rows to their float32 products with the rows of `codes * scales`."""
    weight = torch.ops.onednn.qlinear_prepack(codes.to(torch.int8), None)
    multiply, zeros = torch.ops.onednn.qlinear_pointwise.default, torch.zeros(len(codes)).long()
    no_bias_or_activation: Any = (None, 1.0, 0, torch.float32, "none", [], "")
    return lambda rows: multiply(rows, 1.0, 0, weight, scales, zeros, *no_bias_or_activation)


@cache
def _highest_code() -> np.float32:
    """255; or 127 on a CPU without VNNI, which adds two products in 16 bits and so overflows."""
    multiply = _packed(torch.full((64, 64), 127), torch.ones(64))
    is_exact = (multiply(torch.full((64, 64), 255, dtype=torch.uint8)) == 64 * 255 * 127).all()
    return np.float32(255 if is_exact else 127)


@kernel()
def _encode(tokens: Any, bits: Any, highest: Any, codes: Any, grids: Any) -> None:
    """Write each token as `codes * step + low`, with its step and low in `grids`."""
    for i in range(len(tokens)):
        # The range is found on the floats' bits, because a maximum of integers vectorizes.
        above = below = np.int32(0)
        for j in range(tokens.shape[1]):
            above = max(above, bits[i, j])
            below = max(below, np.int32(bits[i, j] ^ np.int32(-(2**31))))
        low = -np.int32(below).view(np.float32)
        step = max((np.int32(above).view(np.float32) - low) / highest, np.float32(1e-30))
        inverse = np.float32(1) / step
        for j in range(tokens.shape[1]):
            codes[i, j] = np.int32((tokens[i, j] - low) * inverse + np.float32(0.5))
        grids[i, 0], grids[i, 1] = step, low


@kernel({"contract"})
def _decode(products: Any, grids: Any, weight_sums: Any, bias: Any, gelu: bool) -> None:
    """Turn the products of the codes into those of the tokens, in place."""
    for i in range(len(products)):
        step, low = grids[i, 0], grids[i, 1]
        for j in range(products.shape[1]):
            products[i, j] = products[i, j] * step + weight_sums[j] * low + bias[j]
        for j in range(products.shape[1] if gelu else 0):
            clipped = min(max(products[i, j], -_GELU_EDGE), _GELU_EDGE)
            series = np.float32(0)
            for power in range(len(_GELU_POLYNOMIAL)):
                series = series * (clipped * clipped) + _GELU_POLYNOMIAL[power]
            products[i, j] *= np.float32(0.5) + clipped * series
