"""The authors' outputs for synthetic weights, and those weights, rebuilt from their recipe."""

import json
import math
import zlib

import cv2
import numpy as np
import pytest
import torch

from workers.boxes import Box
from workers.trackers.network import as_network_input


class Vectors:
    """One tracker's folder under `parity/` in the outside data."""

    def __init__(self, shared, tracker):
        self.folder = shared / "parity" / tracker
        self.recipe = json.loads((self.folder / "recipe.json").read_text())
        self.first_box = Box(*self.recipe["init_box"])
        _, *rows = (row.split("\t") for row in (self.folder / "keys.tsv").read_text().splitlines())
        self.keys = {key: (tuple(json.loads(shape)), dtype) for key, shape, dtype in rows}
        self.track = np.genfromtxt(self.folder / "track.txt", delimiter=",", names=True)
        with np.load(self.folder / "outputs.npz") as outputs:
            self.outputs = dict(outputs)

    def frames(self):
        return [cv2.imread(str(path)) for path in sorted(self.folder.parent.glob("frames/*.png"))]

    def crop(self, name):
        """The template `z` or the search crop `x`."""
        return cv2.imread(str(self.folder / f"{name}.png"))

    def network_input(self, name):
        return as_network_input(torch.from_numpy(self.crop(name))[None])

    def state_dict(self):
        arrays = {key: self._values(key, *layout) for key, layout in self.keys.items()}
        total = sum(np.abs(values).sum(dtype=np.float64) for values in arrays.values())
        assert total == pytest.approx(self.recipe["weights_abs_sum"], abs=1e-3)
        return {key: torch.from_numpy(values) for key, values in arrays.items()}

    def _values(self, key, shape, dtype):
        if np.issubdtype(dtype, np.integer):
            return np.zeros(shape, dtype)
        rng = np.random.Generator(np.random.PCG64(zlib.crc32(key.encode())))
        values = 2 * rng.random(math.prod(shape)) - 1
        if key.endswith("weight") and len(shape) >= 2:
            filters = values.reshape(shape[0], -1)
            if shape[1] > 3:
                filters = filters - filters.mean(axis=1, keepdims=True)
            values = filters.ravel() * (self.recipe["gain"] * math.sqrt(3 / filters.shape[1]))
        elif key.endswith(("weight", "running_var")):
            values = 1 + values / 4
        else:
            values = values / 10
        if adjustment := self.recipe["adjust"].get(key):
            values = values * adjustment["mul"] + np.ravel(adjustment["add"])
        return values.reshape(shape).astype(dtype)


def layout_of(network):
    """In the form of `Vectors.keys`."""
    return {
        key: (tuple(tensor.shape), str(tensor.dtype).removeprefix("torch."))
        for key, tensor in network.state_dict().items()
    }
