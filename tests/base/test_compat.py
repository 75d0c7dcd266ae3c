from pathlib import PurePosixPath

import pytest

from headrace.base import compat


def test_text_and_bytes():
    assert [compat.as_bytes("é"), compat.as_bytes(bytearray(b"a"))] == [b"\xc3\xa9", b"a"]
    assert [compat.as_str(b"\xc3\xa9"), compat.as_str_any(1)] == ["é", "1"]
    assert compat.path_to_str(PurePosixPath("a/b")) == "a/b"
    with pytest.raises(TypeError, match="Expected binary or unicode string, got 1"):
        compat.as_bytes(1)


def test_forward_compatibility():
    assert compat.forward_compatible(2019, 8, 20)
    with compat.forward_compatibility_horizon(2020, 1, 1):
        assert compat.forward_compatible(2019, 8, 21)
    assert not compat.forward_compatible(2019, 8, 21)
