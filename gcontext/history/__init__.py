"""The vault's past: the log, earlier versions, where each fact came from, and undo."""
