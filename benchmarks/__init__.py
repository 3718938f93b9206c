"""Whole commands, timed beside their peers. `make bench` runs all; `make bench ONLY="commands peers"` some."""
