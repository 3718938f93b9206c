"""GitOps for an AI agent's scheduled jobs. The public Python API is `cronctl.api`."""

__version__ = "0.1.0"
