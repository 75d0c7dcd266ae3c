"""The files of `tests/recorded`: a fingerprint of the family's code, then one case a line."""

import ast
import hashlib
import json

from oracle.cases import CASES

RECORDED = CASES.parent / "recorded"
_FORMAT = 1  # raise this when observations or seeded inputs change, to make every recording stale


def command(family):
    return f"python tests/record.py --python TENSORFLOW_1_15_PYTHON {family}"


def fingerprint(family):
    """A hash of a family's code that is blind to layout, comments, imports and docstrings."""
    tree = ast.parse((CASES / f"{family}.py").read_bytes())
    return hashlib.sha256(repr((_FORMAT, _outline(tree))).encode()).hexdigest()[:16]


def _outline(node):
    """Like `ast.dump`, without the empty fields that vary between versions of Python."""
    if isinstance(node, list):
        return [_outline(child) for child in node if not _is_inert(child)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = [(name, _outline(value)) for name, value in ast.iter_fields(node) if value]
        return type(node).__name__, sorted(fields)
    return node


def _is_inert(node):
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, (ast.Import, ast.ImportFrom))


def write(family, source, observations):
    lines = [
        f"{json.dumps(name)}:{json.dumps(observation, separators=(',', ':'), allow_nan=False)}"
        for name, observation in observations.items()
    ]
    body = ",\n".join(lines)
    text = f'{{"source":"{source}","cases":{{\n{body}\n}}}}\n'
    (RECORDED / f"{family}.json").write_text(text)


def read(family):
    """TensorFlow's observations, by case name."""
    path = RECORDED / f"{family}.json"
    if not path.exists():
        raise LookupError(f"{family} has no recording. Run: {command(family)}")
    recording = json.loads(path.read_text())
    if recording["source"] != fingerprint(family):
        raise LookupError(f"{family} has changed since it was recorded. Run: {command(family)}")
    return recording["cases"]
