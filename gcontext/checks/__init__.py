"""The name under which installed git hooks call gcontext. The checks themselves are in `githooks`."""
