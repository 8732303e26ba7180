"""The user's own components: where their code is, and whether it has changed."""

import sys
from pathlib import Path

from workers.hashing import digest, sha256_of


def code_of(import_path: str) -> Path | None:
    """The top-level package or module, once imported. Code typed at a prompt has none."""
    top = sys.modules.get(import_path.partition(":")[0].partition(".")[0])
    locations = [*getattr(top, "__path__", ()), getattr(top, "__file__", None)]
    return Path(locations[0]) if locations[0] else None


def code_digest(import_path: str) -> str | None:
    if not (code := code_of(import_path)):
        return None
    files = sorted(code.rglob("*.py")) if code.is_dir() else [code]
    return digest([sha256_of(file) for file in files])


def code_to_ship(import_paths: list[str], job_folder: Path) -> list[str]:
    """Their code, and whatever it has imported from beside the job."""
    named = {code_of(path) for path in import_paths if ":" in path}
    imported = {code_of(name) for name in list(sys.modules) if "." not in name}
    beside = {code for code in imported if code and code.parent == job_folder}
    return sorted(str(code) for code in named | beside if code and not _is_compiled(code))


def _is_compiled(code: Path) -> bool:
    """Such a package, OpenCV for one, has to be installed on each node."""
    return any(code.rglob("*.so")) if code.is_dir() else code.suffix != ".py"
