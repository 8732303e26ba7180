"""The driver: it decides what to run, and records the results."""

import os

# Read when Ray is imported. Under `uv run`, Ray would build every worker a new environment.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")

from orchestrator.api import (
    available,
    check,
    compact,
    compare,
    estimate,
    export,
    query,
    render,
    report,
    run,
    score,
)
from workers.errors import InputError

__all__ = [
    "InputError",
    "available",
    "check",
    "compact",
    "compare",
    "estimate",
    "export",
    "query",
    "render",
    "report",
    "run",
    "score",
]
