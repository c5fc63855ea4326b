"""Running a model's linear layers on oneDNN.

Nearly all of a transformer's work is in them. Torch sends float32 layers to MKL, which takes a
slow generic path on AMD processors and packs the weights again in every call. oneDNN, which is
also inside torch, does neither, and the arithmetic stays float32.
"""

from collections.abc import Callable
from typing import Any

import torch
from transformers import PreTrainedModel

# Encoders that are known to call their linear layers as modules and to keep no state in a call.
PLAIN_ENCODERS = {
    "albert", "bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta",
}  # fmt: skip


def is_plain_encoder(module: Any) -> bool:
    return isinstance(module, PreTrainedModel) and module.config.model_type in PLAIN_ENCODERS


def suits(model: Any) -> bool:
    return (
        is_plain_encoder(getattr(model[0], "auto_model", None))
        and model.device.type == "cpu"
        and all(parameter.dtype == torch.float32 for parameter in model.parameters())
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


def speed_up(model: torch.nn.Module) -> None:
    replace_linear_layers(model, _packed)


def replace_linear_layers(
    model: torch.nn.Module, build: Callable[[torch.nn.Linear, bool], Any]
) -> None:
    """Override each layer's `forward` with `build(layer, is_followed_by_gelu)`."""
    for transformer in model.modules():
        if not isinstance(transformer, PreTrainedModel):
            continue
        fused = set()
        for module in transformer.modules():
            activation = getattr(module, "intermediate_act_fn", None)
            if is_plain_encoder(transformer) and type(activation).__name__ == "GELUActivation":
                # Applied while the product is still in the core's cache.
                module.forward = build(module.dense, True)
                fused.add(module.dense)
            elif type(module) is torch.nn.Linear and module not in fused:
                module.forward = build(module, False)


def restore(model: torch.nn.Module) -> None:
    for module in model.modules():
        vars(module).pop("forward", None)


def _packed(layer: torch.nn.Linear, gelu: bool) -> Any:
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), None)
    multiply, bias = torch.ops.mkldnn._linear_pointwise.default, layer.bias
    activation: Any = ("gelu", [], "none") if gelu else ("none", [], "")
    return lambda inputs: multiply(inputs, weight, bias, *activation)
