"""The driver: decides and records, and never runs a network."""

from orchestrator.api import available, check, export, query, run, score
from workers.errors import InputError

__all__ = ["InputError", "available", "check", "export", "query", "run", "score"]
