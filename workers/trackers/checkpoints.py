"""Reading published checkpoints without letting them run code."""

import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from workers.errors import InputError
from workers.trackers import unpickling
from workers.trackers.base import Weights

CONTAINER_KEYS = ("state_dict", "model_state_dict", "net")


def read_checkpoint(path: Path) -> Weights:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        # Archives of TorchScript would be loaded as programs.
        if zipfile.is_zipfile(path) and any(
            "constants.pkl" in n for n in zipfile.ZipFile(path).namelist()
        ):
            raise ValueError("a TorchScript archive")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            content: Any = (
                safetensors.torch.load_file(path)
                if path.suffix == ".safetensors"
                else torch.load(
                    path, map_location="cpu", pickle_module=unpickling, weights_only=False
                )
            )
        tensors = next((content[key] for key in CONTAINER_KEYS if key in content), content)
        return _unwrapped({key: tensor.detach().float().numpy() for key, tensor in tensors.items()})
    except OSError as error:
        raise InputError(f"{path}: cannot be read as a torch checkpoint: {error}") from error
    except Exception as error:  # torch has no one error for a damaged or foreign file
        raise InputError(
            f"{path}: not a torch checkpoint, or one with objects other than weights in their place"
        ) from error


def _unwrapped(weights: Weights) -> Weights:
    """Without the prefixes that trainers' wrappers add to keys."""
    weights = {key.removeprefix("module."): values for key, values in weights.items()}
    # Ocean's online trainer holds the whole tracker under a name that DiMP gives its backbone.
    if any(key.startswith("feature_extractor.connect_model.") for key in weights):
        return {key.removeprefix("feature_extractor."): values for key, values in weights.items()}
    return weights


class ShapesOnly(TorchFunctionMode):
    """Layers built under it skip their random start, which is most of the cost of building.

    The meta device would too, but its first use imports torch's whole compiler.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == nn.init.__name__:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def needed_shapes(network: nn.Module) -> dict[str, tuple[int, ...]]:
    return {
        key: tuple(tensor.shape)
        for key, tensor in network.state_dict().items()
        if tensor.is_floating_point()  # batch counters mean nothing to a frozen network
    }


def describe_mismatch(
    weights: Weights, network: nn.Module, may_ignore: Callable[[str], bool]
) -> str:
    """Why the weights do not fit the network; empty if they do."""
    shapes = needed_shapes(network)
    known = network.state_dict()
    faults = {
        "missing": [key for key in shapes if key not in weights],
        "unexpected": [key for key in weights if key not in known and not may_ignore(key)],
        "wrongly shaped": [
            key for key in shapes if key in weights and weights[key].shape != shapes[key]
        ],
        "not finite": [
            key for key in shapes if key in weights and not np.isfinite(weights[key]).all()
        ],
    }
    return "; ".join(
        f"{len(keys)} {fault} ({', '.join(keys[:2])}{', ...' if len(keys) > 2 else ''})"
        for fault, keys in faults.items()
        if keys
    )
