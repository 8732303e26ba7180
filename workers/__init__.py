"""What an actor runs. Only `actor` knows Ray; the rest works in one plain process."""

__version__ = "0.1.0"

# Part of every unit's key. Raise it when a change alters the rows that given settings produce.
IMPLEMENTATION = 2
