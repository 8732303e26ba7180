"""A stand-in for `pickle` that can build tensors and nothing else.

Trainers save their settings and statistics beside the weights, as objects of their own classes.
torch's `weights_only` refuses such a file. Here each foreign object becomes an inert blank.
"""

import pickle
from typing import IO, Any

ALLOWED = {
    ("collections", "OrderedDict"),
    ("torch._utils", "_rebuild_parameter"),
    ("torch._utils", "_rebuild_tensor"),
    ("torch._utils", "_rebuild_tensor_v2"),
}


class Blank:
    """Takes whatever a pickle does to an object, and keeps none of it."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __call__(self, *_: Any) -> "Blank":
        return self

    __setstate__ = __setitem__ = append = extend = add = __init__


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return (
            super().find_class(module, name)
            if (module, name) in ALLOWED
            else type("Blank", (Blank,), {})
        )


def load(file: IO[bytes], **options: Any) -> Any:
    return Unpickler(file, **options).load()
