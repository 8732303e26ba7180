"""Carrying out a plan on Ray: the cluster, its actors, and the work that they are given."""
