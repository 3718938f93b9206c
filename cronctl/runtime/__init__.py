"""The scheduler: a pure policy, a ledger, one run, and the loop that joins them."""
