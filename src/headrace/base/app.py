"""`tf.app.run`."""

import sys
from collections.abc import Callable, Sequence
from typing import Any


def run(main: Callable[[list[str]], Any] | None = None, argv: Sequence[str] | None = None) -> None:
    """Parse the flags, call `main` with the arguments that are left, and exit with its result.

    `main` defaults to the script's own function of that name.
    """
    import absl.app
    import absl.flags

    from headrace.base import logging

    def parse_known_flags(arguments: list[str]) -> list[str]:
        try:
            return absl.flags.FLAGS(arguments, known_only=True)
        except absl.flags.Error as error:
            sys.exit(f"FATAL Flags parsing error: {error}\nPass --help to list the flags.")

    main = main or getattr(sys.modules["__main__"], "main", None)
    if main is None:
        raise AttributeError(
            "module '__main__' has no attribute 'main'. Define main(argv) before calling "
            "tf.app.run(), or pass it the function to run."
        )
    logging.get_logger()  # before absl gives the root logger a handler
    arguments = None if argv is None else list(argv)
    absl.app.run(main, arguments, flags_parser=parse_known_flags)
