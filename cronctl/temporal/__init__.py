"""The same jobs on Temporal: a target and a worker. Needs the `temporal` extra."""
