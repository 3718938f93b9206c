"""Apply, import, pull, rollback and sync, on a target that is handed in."""
