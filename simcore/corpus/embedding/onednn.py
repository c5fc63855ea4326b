"""Running a model's linear layers on oneDNN.

Nearly all of a transformer's work is in them. Torch sends float32 layers to MKL, which takes a
slow generic path on AMD processors and packs the weights again in every call. oneDNN, which is
also inside torch, does neither, and the arithmetic stays float32.
"""

from typing import Any

import torch

# Encoders that are known to call their linear layers as modules and to keep no state in a call.
PLAIN_ENCODERS = {
    "albert", "bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta",
}  # fmt: skip


def suits(model: Any) -> bool:
    config = getattr(getattr(model[0], "auto_model", None), "config", None)
    return (
        getattr(config, "model_type", None) in PLAIN_ENCODERS
        and model.device.type == "cpu"
        and all(parameter.dtype == torch.float32 for parameter in model.parameters())
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


def speed_up(model: torch.nn.Module) -> None:
    """Override `forward` on the layers themselves, so that `restore` only has to delete it."""
    for module in model.modules():
        if type(module) is torch.nn.Linear:
            module.forward = _packed(module, "none")
    for module in model.modules():
        activation = getattr(module, "intermediate_act_fn", None)
        if type(activation).__name__ == "GELUActivation":
            # Applied while the product is still in registers.
            module.forward = _packed(module.dense, "gelu")


def restore(model: torch.nn.Module) -> None:
    for module in model.modules():
        vars(module).pop("forward", None)


def _packed(layer: torch.nn.Linear, activation: str) -> Any:
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), None)
    multiply, bias = torch.ops.mkldnn._linear_pointwise.default, layer.bias
    algorithm = "none" if activation == "gelu" else ""
    return lambda inputs: multiply(inputs, weight, bias, activation, [], algorithm)
