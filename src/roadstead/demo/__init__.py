"""The example agent and the sample documents that `roadstead demo` serves."""
