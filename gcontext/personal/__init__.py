"""A person's own vault, laid over the team's at `~/`. The two share a process, and no file, index or log."""
