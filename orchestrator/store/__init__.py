"""Results on disk, and SQL over them. docs/store.md describes the format."""
