"""Other tools' memory: bringing it in, and writing the vault's essentials back out for agents without MCP."""
