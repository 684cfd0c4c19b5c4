"""What an agent can do, whether it is an MCP client or a model in a turn. One table serves both."""
