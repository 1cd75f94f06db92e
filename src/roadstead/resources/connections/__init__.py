"""MCP servers that agents and users reach through Roadstead, with credentials that they never see."""
