"""Training in float16: loss scales, the optimizer that applies one, and the switch."""
