"""What a run keeps for the runs after it."""
