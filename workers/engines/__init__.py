"""Fast ways to run a network that is written once, in torch."""
