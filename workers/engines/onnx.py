"""The CPU engine: an ONNX Runtime export, cached by content."""

import hashlib
import inspect
import io
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from workers.engines.base import Embedding, Engine, QueryNetwork
from workers.files import cache_folder, write_atomically
from workers.perturbation import Array

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads

import onnxruntime


def open_session(model: bytes | Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxEngine(Engine):
    # Queries run one by one: on a CPU a batch only spills the features out of the cache.
    batch_size = 1

    def __init__(self, finder: QueryNetwork) -> None:
        self._finder = finder
        self._session = open_session(
            exported(finder, lambda: finder.blank_inputs(1)), torch.get_num_threads()
        )
        # The export drops inputs that are not used.
        self._input_names = [(each.name, int(each.name[2:])) for each in self._session.get_inputs()]

    def embed(self, template_bgr: Array) -> Embedding:
        templates = torch.from_numpy(template_bgr)
        return tuple(part.contiguous().numpy() for part in self._finder.embed(templates))

    def find_peaks(
        self,
        crops_bgr: Array,
        previous_wh: Sequence[tuple[float, float]],
        embeddings: Sequence[Embedding],
    ) -> Iterable[Sequence[float]]:
        (embedding,) = embeddings
        inputs = (crops_bgr, np.array(previous_wh, np.float32), *embedding)
        (peaks,) = self._session.run(
            None, {name: inputs[place] for name, place in self._input_names}
        )
        return peaks.tolist()


def exported(network: nn.Module, example_inputs: Callable[[], tuple[Tensor, ...]]) -> bytes:
    """With inputs named in0, in1 and so on. Their shapes must follow from the network's repr."""
    path = cache_folder() / "onnx" / f"{_fingerprint(network)}.onnx"
    if path.exists():
        return path.read_bytes()
    model = io.BytesIO()
    with warnings.catch_warnings():
        # The TorchScript exporter is deprecated, but several times quicker than its successor.
        # Its tracer warns about fixed shapes, which are what we want.
        warnings.simplefilter("ignore")
        inputs = example_inputs()
        names = [f"in{number}" for number in range(len(inputs))]
        torch.onnx.export(network, inputs, model, input_names=names, dynamo=False, opset_version=17)  # type: ignore[arg-type]
    with suppress(OSError):  # a read-only cache costs time, not the run
        write_atomically(path, model.getbuffer())
    return model.getvalue()


def _fingerprint(network: nn.Module) -> str:
    """Covers the weights, the settings, and the code that is traced."""
    digest = hashlib.sha256(f"{torch.__version__} {network!r}".encode())
    sources = {Path(inspect.getfile(type(module))) for module in network.modules()}
    sources |= {
        *Path(__file__).parent.glob("*.py"),
        *(Path(__file__).parents[1] / "trackers").rglob("*.py"),
    }
    for source in sorted(sources):
        digest.update(source.read_bytes())
    for tensor in (*network.parameters(), *network.buffers()):
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
