"""The CPU engine: an ONNX Runtime export, cached by content."""

import hashlib
import inspect
import io
import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from workers.engines.base import Embedding, Engine
from workers.files import cache_folder, write_atomically
from workers.perturbation import Array
from workers.trackers.network import PeakFinder, as_network_input

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads

import onnxruntime


def open_session(model: bytes | Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxEngine(Engine):
    # Queries run one by one: on a CPU a batch only spills the features out of the cache.
    batch_size = 1

    def __init__(self, finder: PeakFinder) -> None:
        self._network = finder.network
        self._session = open_session(_exported(finder), torch.get_num_threads())
        self._input_names = [argument.name for argument in self._session.get_inputs()]

    def embed(self, template_bgr: Array) -> Embedding:
        templates = as_network_input(torch.from_numpy(template_bgr))
        return tuple(part.contiguous().numpy() for part in self._network.embed(templates))

    def find_peaks(
        self,
        crops_bgr: Array,
        previous_wh: Sequence[tuple[float, float]],
        embeddings: Sequence[Embedding],
    ) -> Iterable[Sequence[float]]:
        (embedding,) = embeddings
        inputs = (crops_bgr, np.array(previous_wh, np.float32), *embedding)
        (peaks,) = self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))
        return peaks.tolist()


def _exported(finder: PeakFinder) -> bytes:
    path = cache_folder() / "onnx" / f"{_fingerprint(finder)}.onnx"
    if path.exists():
        return path.read_bytes()
    model = io.BytesIO()
    with warnings.catch_warnings():
        # The TorchScript exporter is deprecated, but several times quicker than its successor.
        # Its tracer warns about fixed shapes, which are what we want.
        warnings.simplefilter("ignore")
        torch.onnx.export(finder, finder.blank_inputs(1), model, dynamo=False, opset_version=17)  # type: ignore[arg-type]
    with suppress(OSError):  # a read-only cache costs time, not the run
        write_atomically(path, model.getbuffer())
    return model.getvalue()


def _fingerprint(finder: PeakFinder) -> str:
    """Covers the weights, the settings, and the code that is traced."""
    digest = hashlib.sha256(f"{torch.__version__} {finder!r}".encode())
    sources = {Path(inspect.getfile(type(module))) for module in finder.modules()}
    sources |= {Path(__file__), *Path(inspect.getfile(PeakFinder)).parent.rglob("*.py")}
    for source in sorted(sources):
        digest.update(source.read_bytes())
    for tensor in (*finder.parameters(), *finder.buffers()):
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
