"""What a job is: its schema, normal form and mark, its runs, and what can be wrong with it."""
