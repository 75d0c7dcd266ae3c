"""`%load_ext headrace`."""

from typing import Any

import headrace


def load(shell: Any) -> None:
    headrace.install()
    shell.register_magic_function(tensorflow_version, "line")


def tensorflow_version(line: str) -> None:
    """Colab's `%tensorflow_version 1.x`, which is what Headrace is already."""
    wanted = line.partition("#")[0].strip()
    if wanted and wanted.partition(".")[0] != "1":
        from IPython.core.error import UsageError

        raise UsageError(
            f"Headrace is TensorFlow 1.x, not {wanted}. For another version, restart the kernel "
            "and leave out `%load_ext headrace`."
        )
    print("TensorFlow 1.x selected.")
