"""Models: names for OpenAI-compatible services, served like any endpoint."""
