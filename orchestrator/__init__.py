"""The driver: decides and records, and never runs a network."""

from orchestrator.api import available, check, query, run
from workers.errors import InputError

__all__ = ["InputError", "available", "check", "query", "run"]
