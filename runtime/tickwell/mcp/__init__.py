"""The MCP server: a client of a running device's tools, under the agents' token."""
