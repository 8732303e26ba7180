"""Speed, memory and attack strength. docs/performance.md has the method and the figures."""
