"""When and how often. Pure: every instant is Unix milliseconds, handed in."""
