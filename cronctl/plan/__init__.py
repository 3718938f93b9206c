"""The pure planner, and what a plan means in runs and tokens."""
