"""Scores, derived from stored boxes alone. docs/datasets.md defines them."""
