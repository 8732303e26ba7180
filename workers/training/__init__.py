"""Training through a frozen tracker: pairs, labels, losses and gradients."""
