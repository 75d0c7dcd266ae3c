"""What each public class extends. Run under TensorFlow 1.15.5, it writes `bases.json`."""

import json
import os
from collections import defaultdict
from types import ModuleType

RECORDING = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bases.json")
NOT_PUBLIC = ("compat", "compiler", "core", "examples", "python", "tools")


def public_classes(module, prefix="", depth=3):
    for name in dir(module):
        value = None if name.startswith("_") or name in NOT_PUBLIC else getattr(module, name, None)
        if isinstance(value, type):
            yield prefix + name, value
        elif isinstance(value, ModuleType) and depth and "tensorflow" in value.__name__:
            yield from public_classes(value, f"{prefix}{name}.", depth - 1)


def describe(tf):
    """For each class: all its names, then its bases and its ancestors. A private one is ""."""
    tf.contrib.layers  # noqa: B018, contrib loads on first use
    names = defaultdict(list)
    for name, kind in sorted(public_classes(tf), key=lambda x: ("contrib" in x[0], x[0])):
        names[kind].append(name)

    def name_of(kind):
        return names[kind][0] if kind in names else kind.__name__ * (kind.__module__ == "builtins")

    return [
        [
            own,
            [name_of(x) for x in kind.__bases__],
            sorted({*map(name_of, kind.__mro__[1:])} - {""}),
        ]
        for kind, own in names.items()
    ]


if __name__ == "__main__":
    import tensorflow

    with open(RECORDING, "w") as file:
        file.write("[\n" + ",\n".join(map(json.dumps, describe(tensorflow))) + "\n]\n")
