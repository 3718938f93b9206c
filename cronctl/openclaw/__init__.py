"""OpenClaw's own formats: store files, run logs and the gateway protocol."""
