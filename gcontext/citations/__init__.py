"""Facts that cite code: what they cite, and whether it still stands in a checkout."""
