"""The operator: it watches runs, gives each a Job, and turns their pages into status."""
