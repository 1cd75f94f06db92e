"""The stateful half of the Responses API."""
