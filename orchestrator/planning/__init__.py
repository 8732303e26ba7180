"""From a job to its units and trainings: checked, keyed by content, and compared with the store."""
