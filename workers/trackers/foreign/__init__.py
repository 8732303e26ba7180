"""Trackers that were written for another toolkit, and are run unmodified."""
