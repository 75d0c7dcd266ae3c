"""A segment as generated code, for any shapes: `pieces` cuts it up, and `tracer` fuses a piece."""
