"""Every feature through both interfaces, on an input and on one ten times larger."""
