"""`roadstead check`: reads an agent, loads it, calls it, and says what is wrong. It needs no server."""
