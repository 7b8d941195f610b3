"""What agents ask of the memory: reading it, and filing facts and lessons."""
