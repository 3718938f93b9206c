"""The machine: its clock, files and processes."""
