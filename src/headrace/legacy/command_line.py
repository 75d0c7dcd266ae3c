"""Python's own command line. Every process under `headrace run` may load this as it starts."""


def split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The interpreter's short options, one to an item, and the program with its arguments."""
    flags: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            break
        if not argument.startswith("-") or argument == "-" or argument.startswith("--"):
            return flags, [argument, *remaining]
        for end, letter in enumerate(argument[1:], 2):
            if letter in "cm":
                return flags, [f"-{letter}", *filter(None, [argument[end:]]), *remaining]
            if letter in "WX":
                flags.append(f"-{letter}{argument[end:] or next(remaining, '')}")
                break
            flags.append(f"-{letter}")
    return flags, list(remaining)
