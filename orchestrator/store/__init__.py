"""Results on disk, and SQL over them. docs/store.md describes the format."""

LABELS = ("tracker", "dataset", "attack", "defence")  # the columns that name a result
