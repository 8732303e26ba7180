"""From YAML or a mapping to a validated job. docs/jobs.md describes the format."""
