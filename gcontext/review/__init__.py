"""Deciding whether a change lands or waits, and the proposals that wait for a person."""
