"""The chat agent, and the tools that it and MCP clients call."""
