"""Who can talk to whom, how long it takes, what gets lost, and what it all costs."""
