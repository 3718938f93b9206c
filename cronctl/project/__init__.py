"""A project's files: YAML in and out, lint and policy."""
