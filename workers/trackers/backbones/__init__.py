"""Feature extractors. Attribute names follow the keys of the published checkpoints."""
