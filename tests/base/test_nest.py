import collections

import pytest

from headrace.base import nest
from headrace.graph.sparse import IndexedSlices

Pair = collections.namedtuple("Pair", "left right")
TREE = {"b": [1, Pair(2, None)], "a": ("text",)}


def test_flatten_and_pack():
    assert nest.flatten(TREE) == ["text", 1, 2, None]
    packed = nest.pack_sequence_as(TREE, [0, 1, 2, 3])
    assert (packed, list(packed)) == ({"b": [1, Pair(2, 3)], "a": (0,)}, ["b", "a"])
    assert packed["b"][1].right == 3


def test_mappings_keep_their_type_and_order():
    ordered = nest.map_structure(abs, collections.OrderedDict(z=-1, a=-2))
    assert (type(ordered), list(ordered.items())) == (collections.OrderedDict, [("z", 1), ("a", 2)])
    assert nest.map_structure(abs, collections.defaultdict(int, a=-1))["other"] == 0


def test_paths():
    paths = [path for path, _ in nest.flatten_with_joined_string_paths(TREE)]
    assert paths == ["a/0", "b/0", "b/1/left", "b/1/right"]
    assert nest.map_structure_with_paths(lambda path, x: path + x, {"k": ["!"]}) == {"k": ["k/0!"]}


def test_shallow_trees():
    assert nest.flatten_up_to([0, 0], [[1, 2], 3]) == [[1, 2], 3]
    assert nest.map_structure_up_to(Pair(0, 0), sum, Pair([1, 2], [3])) == Pair(3, 3)
    shallow = nest.get_traverse_shallow_structure(lambda x: not isinstance(x, tuple), [1, (2, 3)])
    assert shallow == [True, False]


def test_flatten_dict_items():
    assert nest.flatten_dict_items({(1, (2, 3)): ("a", ("b", "c")), 4: [5]}) == {
        1: "a",
        2: "b",
        3: "c",
        4: [5],
    }


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [([1], (1,), TypeError), ([1], [1, 2], ValueError), ({1: 1}, {2: 1}, ValueError)],
)
def test_unlike_structures(first, second, error):
    with pytest.raises(error, match="don't have the same nested structure"):
        nest.assert_same_structure(first, second)
    with pytest.raises(error):
        nest.assert_shallow_structure(first, second)


def test_types_may_go_unchecked():
    assert nest.map_structure(max, [1, 4], (3, 2), check_types=False) == [3, 4]


def test_packing_the_wrong_number():
    with pytest.raises(ValueError, match="Structure had 4 elements, but flat_sequence had 1"):
        nest.pack_sequence_as(TREE, [1])


def test_a_composite_is_a_leaf_unless_expanded():
    slices = IndexedSlices("values", "indices")
    assert nest.flatten([slices]) == [slices]
    [upper] = nest.map_structure(str.upper, [slices], expand_composites=True)
    assert (upper.values, upper.indices) == ("VALUES", "INDICES")
