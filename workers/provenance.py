"""The versions that made a result."""

import platform
import sys

from workers import IMPLEMENTATION, __version__

LIBRARIES = ("cv2", "numpy", "onnxruntime", "ray", "torch")


def library_versions() -> dict[str, str]:
    loaded = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    own = {"trackstress": __version__, "implementation": str(IMPLEMENTATION)}
    return {**own, "python": platform.python_version(), **loaded}
