"""The formats that callers speak. Values in, values out; no I/O."""
