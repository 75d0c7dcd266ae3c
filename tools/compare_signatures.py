"""Compare Headrace's public modules with TensorFlow 1.15's: names, parameters and defaults.

    python tools/compare_signatures.py TENSORFLOW_PYTHON tf tf.nn tf.contrib.layers
    python tools/compare_signatures.py TENSORFLOW_PYTHON tf --match 'reduce_|segment'

Prints the names that Headrace lacks, those that only it has, and the signatures that differ, of
functions, constructors and public methods. Exits with 1 if there is any.

TensorFlow's side is described by this same file, run under its Python 3.7, and is then cached.
"""

import argparse
import enum
import functools
import hashlib
import importlib
import inspect
import json
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

NOT_API = {"absolute_import", "annotations", "division", "print_function"}


def resolve(root, path):
    """The object that `tf.a.b` names, below the module `root`."""
    found = importlib.import_module(root)
    for part in path.split(".")[1:]:
        root += "." + part
        found = getattr(found, part) if hasattr(found, part) else importlib.import_module(root)
    return found


def describe_default(value):
    """A spelling that is the same for equivalent defaults of either library."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(describe_default, value)) + "]"
    if value is None or isinstance(value, (int, float, str, bytes, dict)):
        return repr(value)
    if type(value).__name__ == "DType":
        return "tf." + value.name
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def describe_signature(function):
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    parts = []
    for parameter in parameters:
        if parameter.kind is parameter.VAR_POSITIONAL:
            parts.append("*args")
        elif parameter.kind is parameter.VAR_KEYWORD:
            parts.append("**kwargs")
        elif parameter.name not in ("self", "cls"):
            if parameter.kind is parameter.KEYWORD_ONLY and not {"*", "*args"} & set(parts):
                parts.append("*")
            has_default = parameter.default is not parameter.empty
            default = "=" + describe_default(parameter.default) if has_default else ""
            parts.append(parameter.name + default)
    return "(" + ", ".join(parts) + ")"


def public_names(holder):
    return [name for name in dir(holder) if not name.startswith("_") and name not in NOT_API]


def describe_class(name, cls):
    if hasattr(cls, "DESCRIPTOR"):  # messages are compared by tests/formats
        return {name: None}
    described = {name: describe_signature(cls.__init__)}
    if cls.__init__ is object.__init__:
        described[name] = None
    for member in public_names(cls):
        value = getattr(cls, member, None)
        is_method = inspect.isfunction(value) or inspect.ismethod(value)
        described[f"{name}.{member}"] = describe_signature(value) if is_method else None
    for base in cls.__mro__:  # what is a property in one may be a plain attribute in the other
        for member in vars(base).get("__annotations__", ()):
            if not member.startswith("_"):
                described.setdefault(f"{name}.{member}", None)
    return described


def describe_module(module):
    """Each public name, and each public member of a class, with its signature or None."""
    described = {}
    for name in public_names(module):
        value = getattr(module, name, None)
        if inspect.isclass(value):
            described.update(describe_class(name, value))
        else:
            is_function = inspect.isroutine(value) or isinstance(value, functools.partial)
            described[name] = describe_signature(value) if is_function else None
    return described


def describe_tensorflow(python, path):
    key = hashlib.sha256(Path(__file__).read_bytes() + f"{python} {path}".encode()).hexdigest()
    cached = Path(__file__).resolve().parent.parent / "build/signatures" / f"{key}.json"
    if not cached.exists():
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "described.json")
            command = [python, __file__, "--describe", path, str(output)]
            finished = subprocess.run(command, capture_output=True, text=True)
            if finished.returncode:
                last_line = finished.stderr.strip().splitlines()[-1]
                raise SystemExit(f"{python} could not describe {path}: {last_line}")
            cached.parent.mkdir(parents=True, exist_ok=True)
            cached.write_text(output.read_text())
    return json.loads(cached.read_text())


def differences(ours, theirs):
    """Lacking names, extra names, and names whose signatures differ."""

    def only_in(first, second):  # a missing class stands for all its members
        names = first.keys() - second.keys()
        return sorted(name for name in names if "." not in name or name.split(".")[0] in second)

    differing = [
        name
        for name in sorted(ours.keys() & theirs.keys())
        if ours[name] and theirs[name] and ours[name] != theirs[name]
    ]
    # Extra members of a class are its implementation, and no program can tell.
    extra = [name for name in only_in(ours, theirs) if "." not in name]
    return only_in(theirs, ours), extra, differing


def report(path, ours, theirs, pattern):
    lacking, extra, differing = (
        [name for name in names if re.search(pattern, name)] for names in differences(ours, theirs)
    )
    print(f"{path}: {len(lacking)} lacking, {len(extra)} not in 1.15, {len(differing)} differing")
    for heading, names in (("lacking", lacking), ("not in 1.15", extra)):
        if names:
            text = f"{heading}: {' '.join(names)}"
            print(textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    "))
    for name in differing:
        print(f"  {name}\n    1.15      {theirs[name]}\n    Headrace  {ours[name]}")
    return bool(lacking or extra or differing)


def main():
    if sys.argv[1:2] == ["--describe"]:
        path, output = sys.argv[2:]
        del sys.argv[1:]  # tf.flags.FLAGS parses the command line when it is first touched
        Path(output).write_text(json.dumps(describe_module(resolve("tensorflow", path))))
        return 0
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("python", help="an interpreter that has TensorFlow 1.15.5")
    parser.add_argument("modules", nargs="+", help="such as tf, tf.nn or tf.train")
    parser.add_argument("--match", default="", help="only names that match this regular expression")
    args = parser.parse_args()
    del sys.argv[1:]
    found = []
    for module in args.modules:
        path = module if module.split(".")[0] in ("tf", "tensorflow") else f"tf.{module}"
        try:
            ours = describe_module(resolve("headrace.tf", path))
        except ModuleNotFoundError as error:
            print(error)
            ours = {}
        found.append(report(path, ours, describe_tensorflow(args.python, path), args.match))
    return int(any(found))


if __name__ == "__main__":
    sys.exit(main())
