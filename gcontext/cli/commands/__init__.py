"""One module for each command, named after it, with a `command` in it. It is imported only when it is run or listed.

The MCP SDK takes a second to load, so what needs it is imported inside the function.
"""
