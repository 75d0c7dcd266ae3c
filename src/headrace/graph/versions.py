"""The release of TensorFlow that Headrace stands in for. Programs branch on these."""

VERSION = "1.15.5"
GIT_VERSION = f"v{VERSION}-headrace"
COMPILER_VERSION = "XLA"
GRAPH_DEF_VERSION = 134
GRAPH_DEF_VERSION_MIN_CONSUMER = 0
GRAPH_DEF_VERSION_MIN_PRODUCER = 0
