"""OAuth 2.1 for MCP clients, on the SDK's handlers. The console is the login, and has the consent page."""
