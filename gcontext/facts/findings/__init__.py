"""What looks wrong in the vault. Findings are worked out from the tip, and only a decision on one is stored."""
