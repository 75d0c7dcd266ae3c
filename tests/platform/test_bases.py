"""Public classes extend what they extend in TensorFlow, since libraries test for that."""

import builtins
import json
from functools import reduce
from pathlib import Path

import pytest

from headrace import tf

# A class that Headrace builds on another public one, where TensorFlow's two are only siblings.
EXTRA_ANCESTORS = {
    "InteractiveSession": {"Session"},
    "contrib.distributions.RelaxedOneHotCategorical": {
        "contrib.distributions.ExpRelaxedOneHotCategorical"
    },
    "contrib.learn.monitors.LoggingTrainable": {"contrib.learn.monitors.PrintTensor"},
    "contrib.lookup.HashTable": {"lookup.StaticHashTable"},
    "gfile.FastGFile": {"gfile.GFile"},
    "linalg.LinearOperatorLowerTriangular": {"linalg.LinearOperatorFullMatrix"},
    "lookup.StaticVocabularyTable": {"contrib.lookup.IdTableWithHashBuckets"},
}


def find(name):
    try:
        found = reduce(getattr, name.split("."), tf)
    except AttributeError:
        return None
    return found if isinstance(found, type) else None


@pytest.fixture(scope="module")
def classes():
    """Each class that both have: its first name, itself, and TensorFlow's bases and ancestors."""
    recorded = json.loads(Path(__file__).with_name("bases.json").read_text())
    return {
        names[0]: (kind, bases, ancestors)
        for names, bases, ancestors in recorded
        if (kind := next(filter(None, map(find, names)), None))
    }


def resolved(names, classes):
    return [classes[x][0] if x in classes else getattr(builtins, x, None) for x in names]


def test_every_class_has_tensorflows_public_ancestors(classes):
    assert len(classes) > 450
    lacking = {
        name: missing
        for name, (kind, _, ancestors) in classes.items()
        if (missing := set(resolved(ancestors, classes)) - {None, *kind.__mro__})
    }
    assert not lacking


def test_no_class_has_a_public_ancestor_that_tensorflows_lacks(classes):
    names = {kind: name for name, (kind, _, _) in reversed(classes.items())}
    extra = {}
    for kind, name in names.items():
        ancestors = set(kind.__mro__[1:]) - set(resolved(classes[name][2], classes))
        if found := {names[each] for each in ancestors if each in names}:
            extra[name] = found
    assert extra == EXTRA_ANCESTORS


@pytest.mark.parametrize(
    "root",
    ["train.Optimizer", "train.SessionRunHook", "errors.OpError", "keras.constraints.Constraint"],
)
def test_a_family_has_exactly_tensorflows_bases(classes, root):
    family = [each for each in classes.values() if find(root) in each[0].__mro__[1:]]
    wanted = {kind: resolved(bases, classes) for kind, bases, _ in family}
    wanted = {kind: tuple(bases) for kind, bases in wanted.items() if all(bases)}
    assert len(wanted) > 3 and {kind: kind.__bases__ for kind in wanted} == wanted


def test_the_classes_of_tf_layers_are_keras_layers_in_variable_scopes(classes):
    for name in classes.keys() - {"layers.Layer", "layers.InputSpec"}:
        if name.startswith("layers."):
            assert classes[name][0].__bases__ == (find(f"keras.{name}"), tf.layers.Layer)
    names = ["Layer", "Layer", "Module", "AutoTrackable", "Trackable", "object"]
    assert [kind.__name__ for kind in tf.layers.Layer.__mro__] == names
