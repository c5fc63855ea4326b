"""Attention for short texts, where torch's own spends its time on setting up tiny products."""

from typing import Any

import numpy as np
import torch
import transformers

from simcore.corpus.embedding.onednn import is_plain_encoder

# Up to here numpy's BLAS stays on the calling thread, and beats torch's kernel.
LONGEST = 48
_NAME = "simcore_short_texts"


def speed_up(model: torch.nn.Module) -> None:
    # Before version 5, these encoders chose their attention once, when they were built.
    if int(transformers.__version__.partition(".")[0]) < 5:
        return
    transformers.AttentionInterface.register(_NAME, _attend)
    transformers.AttentionMaskInterface.register(
        _NAME, transformers.AttentionMaskInterface()["sdpa"]
    )
    for part in model.modules():
        if is_plain_encoder(part) and part.config._attn_implementation == "sdpa":
            part.set_attn_implementation(_NAME)


def _attend(
    module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """The inputs are (text, head, token, value), and the output is (text, token, head, value)."""
    texts, heads, tokens, width = query.shape
    if tokens > LONGEST or module.is_causal or (mask is not None and mask.dtype != torch.bool):
        return transformers.AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    # Keys come first, so that the softmax over them runs along long rows.
    scores = torch.empty(tokens, texts, heads, tokens)
    np.matmul(key.numpy(), query.numpy().mT, out=scores.permute(1, 2, 0, 3).numpy())
    scores *= options.get("scaling") or width**-0.5
    if mask is not None:
        scores += torch.where(mask, 0.0, -torch.inf).permute(3, 0, 1, 2)
    output = torch.empty(texts, tokens, heads, width)
    weights = scores.softmax(0).permute(1, 2, 3, 0)
    np.matmul(weights.numpy(), value.numpy(), out=output.transpose(1, 2).numpy())
    return output, None
