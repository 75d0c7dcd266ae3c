"""Assertions on arrays, tensors, protocol buffers and errors."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from absl.testing import absltest

from headrace.base import dtypes, errors, nest
from headrace.base.device_spec import canonical_name
from headrace.graph import Tensor, is_tensor
from headrace.graph.versions import GRAPH_DEF_VERSION, GRAPH_DEF_VERSION_MIN_CONSUMER
from headrace.lib.testing.graphs import assert_same_proto

_SHOWN = 10  # offending elements


class Assertions(absltest.TestCase):
    """Wherever these take an array they take a tensor too, and evaluate it."""

    evaluate: Callable[[Any], Any]

    # Python 3.12 dropped these spellings.
    assertEquals = absltest.TestCase.assertEqual
    assertNotEquals = absltest.TestCase.assertNotEqual
    assertAlmostEquals = absltest.TestCase.assertAlmostEqual
    assertNotAlmostEquals = absltest.TestCase.assertNotAlmostEqual
    assertRaisesRegexp = absltest.TestCase.assertRaisesRegex
    assertRegexpMatches = absltest.TestCase.assertRegex
    assertNotRegexpMatches = absltest.TestCase.assertNotRegex
    assertItemsEqual = absltest.TestCase.assertCountEqual
    assert_ = absltest.TestCase.assertTrue

    def _GetNdArray(self, a: Any) -> np.ndarray:
        if isinstance(a, np.ndarray):
            return a
        if is_tensor(a):
            a = self.evaluate(a)
        elif isinstance(a, list | tuple) and any(map(is_tensor, leaves := nest.flatten(a))):
            found = iter(self.evaluate([leaf for leaf in leaves if is_tensor(leaf)]))
            a = nest.map_structure(lambda leaf: next(found) if is_tensor(leaf) else leaf, a)
        try:
            return np.array(a)
        except ValueError:  # its rows differ in length
            return np.fromiter(a, object, len(a))

    def _fail_with(self, problem: str, msg: Any) -> None:
        self.fail(f"{problem} : {msg}" if msg else problem)

    def _check_each(self, ok: Any, claim: str, msg: Any, *arrays: np.ndarray) -> None:
        """Fail, showing the first offenders, unless `ok` holds everywhere."""
        ok = np.broadcast_to(np.asarray(ok, bool), arrays[0].shape)
        if ok.all():
            return
        offenders = np.argwhere(~ok)
        lines = [f"{len(offenders)} of {ok.size} elements are not {claim}:"]
        for index in offenders[:_SHOWN].tolist():
            shown = " vs ".join(repr(array.item(*index)) for array in arrays)
            lines.append(f"  {index}: {shown}")
        self._fail_with("\n".join(lines), msg)

    def _same_shape(self, a: np.ndarray, b: np.ndarray, msg: Any, path: str = "") -> None:
        if a.shape != b.shape:
            self._fail_with(f"Shape mismatch{path}: expected {a.shape}, got {b.shape}.", msg)

    def assertAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """The same shape and values. NaN equals NaN."""
        a, b = self._GetNdArray(a), self._GetNdArray(b)
        self._same_shape(a, b, msg)
        if a.dtype == object or b.dtype == object:
            same = np.frompyfunc(_equal_objects, 2, 1)(a, b)
        else:
            same = (a == b) | ((a != a) & (b != b))
        self._check_each(same, "equal", msg, a, b)

    def assertNotAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        if self._passes(self.assertAllEqual, a, b):
            self._fail_with("The two values are equal at all elements", msg)

    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: Any = None
    ) -> None:
        """`|a - b| <= atol + rtol * |b|` throughout two arrays, or two nests of them."""
        self._all_close(a, b, rtol, atol, msg, "")

    def _all_close(self, a: Any, b: Any, rtol: float, atol: float, msg: Any, path: str) -> None:
        a, b = (side._asdict() if hasattr(side, "_asdict") else side for side in (a, b))
        where = path and f" at {path}"
        if isinstance(a, Mapping) != isinstance(b, Mapping):
            raise ValueError(f"Can't compare dict to non-dict{where}: {a!r} vs {b!r}. {msg or ''}")
        if isinstance(a, Mapping):
            if a.keys() != b.keys():
                self._fail_with(f"mismatched keys{where}: {list(a)} vs {list(b)}", msg)
            keys: Any = a
        else:
            left, right = self._GetNdArray(a), self._GetNdArray(b)
            if object not in (left.dtype, right.dtype) or not (left.ndim and right.ndim):
                self._same_shape(left, right, msg, where)
                close = np.isclose(_numbers(left), _numbers(right), rtol, atol, equal_nan=True)
                self._check_each(close, f"close{where} ({rtol=}, {atol=})", msg, left, right)
                return
            if len(left) != len(right):
                raise ValueError(f"Mismatched length{where}: {len(left)} vs {len(right)}.")
            a, b, keys = left, right, range(len(left))
        for key in keys:
            self._all_close(a[key], b[key], rtol, atol, msg, f"{path}[{key!r}]")

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: Any = None,
    ) -> None:
        """`assertAllClose`, with the tolerance of the less precise side."""
        a, b = self._GetNdArray(a), self._GetNdArray(b)
        by_type = {
            "float32": (float_rtol, float_atol),
            "complex64": (float_rtol, float_atol),
            "float16": (half_rtol, half_atol),
            "bfloat16": (bfloat16_rtol, bfloat16_atol),
        }
        for side in (a, b):
            relative, absolute = by_type.get(side.dtype.name, (rtol, atol))
            rtol, atol = max(rtol, relative), max(atol, absolute)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertNotAllClose(self, a: Any, b: Any, **kwargs: Any) -> None:
        if self._passes(self.assertAllClose, a, b, **kwargs):
            self._fail_with("The two values are close at all elements", kwargs.get("msg"))

    def _passes(self, assertion: Callable[..., None], *args: Any, **kwargs: Any) -> bool:
        try:
            assertion(*args, **kwargs)
        except self.failureException:
            return False
        return True

    def assertNear(self, f1: Any, f2: Any, err: float, msg: Any = None) -> None:
        f1, f2 = self._GetNdArray(f1), self._GetNdArray(f2)
        if not (f1 == f2 or abs(_numbers(f1) - _numbers(f2)) <= err):
            self._fail_with(f"{f1} != {f2} +/- {err}", msg)

    def assertArrayNear(self, farray1: Any, farray2: Any, err: float, msg: Any = None) -> None:
        self.assertEqual(len(farray1), len(farray2), msg)
        for f1, f2 in zip(farray1, farray2, strict=True):
            self.assertNear(f1, f2, err, msg)

    def _NDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float) -> bool:
        return bool(np.linalg.norm(self._GetNdArray(ndarray1) - self._GetNdArray(ndarray2)) < err)

    def assertNDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float, msg: Any = None) -> None:
        """The norm of the difference is below `err`."""
        if not self._NDArrayNear(ndarray1, ndarray2, err):
            self._fail_with(f"{ndarray1} and {ndarray2} are not within {err}", msg)

    def _compare_all(self, a: Any, compare: np.ufunc, claim: str, target: Any) -> None:
        a, target = self._GetNdArray(a), self._GetNdArray(target)
        self._check_each(compare(a, target), f"{claim} {target}", None, a)

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        self._compare_all(a, np.greater, "greater than", comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        self._compare_all(a, np.less, "less than", comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        self._compare_all(a, np.greater_equal, "greater than or equal to", comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        self._compare_all(a, np.less_equal, "less than or equal to", comparison_target)

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        target = self._GetNdArray(target)
        if _numbers(target).dtype.kind not in "iuf":
            self.fail(f"The value does not have an ordered numeric type: {target.dtype}")
        above = target > lower_bound if open_lower_bound else target >= lower_bound
        below = target < upper_bound if open_upper_bound else target <= upper_bound
        bounds = f"{'[('[open_lower_bound]}{lower_bound}, {upper_bound}{'])'[open_upper_bound]}"
        self._check_each(above & below, f"in the range {bounds}", None, target)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        target = self._GetNdArray(target)
        self._check_each(np.isin(target, list(expected_set)), f"in {expected_set}", None, target)

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        is_ours = isinstance(expected_dtype, dtypes.DType)
        wanted = expected_dtype.numpy if is_ours else expected_dtype
        self.assertEqual(self._GetNdArray(target).dtype, wanted)

    def assertShapeEqual(self, np_array: Any, tf_tensor: Any, msg: Any = None) -> None:
        """The tensor's static shape is the array's."""
        if not isinstance(np_array, np.ndarray | np.generic):
            raise TypeError("np_array must be a Numpy ndarray or Numpy scalar")
        if not isinstance(tf_tensor, Tensor):
            raise TypeError("tf_tensor must be a Tensor")
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)

    def assertDeviceEqual(self, device1: Any, device2: Any, msg: Any = None) -> None:
        self.assertEqual(canonical_name(device1), canonical_name(device2), msg)

    def assertProtoEquals(
        self, expected_message_maybe_ascii: Any, message: Any, msg: Any = None
    ) -> None:
        """The expected message may be given as text."""
        from google.protobuf import text_format

        expected = expected_message_maybe_ascii
        if isinstance(expected, str | bytes):
            expected = text_format.Merge(expected, type(message)())
        if not isinstance(expected, type(message)):
            self._fail_with(f"Can't compare a {type(expected)} with a {type(message)}.", msg)
        assert_same_proto(expected, message, msg)

    def assertProtoEqualsVersion(
        self,
        expected: str,
        actual: Any,
        producer: int = GRAPH_DEF_VERSION,
        min_consumer: int = GRAPH_DEF_VERSION_MIN_CONSUMER,
        msg: Any = None,
    ) -> None:
        versions = f"versions {{ producer: {producer} min_consumer: {min_consumer} }}"
        self.assertProtoEquals(f"{versions}\n{expected}", actual, msg)

    @contextlib.contextmanager
    def assertRaisesWithPredicateMatch(  # type: ignore[override]
        self, exception_type: type[BaseException], expected_err_re_or_predicate: Any
    ) -> Iterator[None]:
        """The block raises that type, with a message that matches or as the predicate accepts."""
        expected = expected_err_re_or_predicate
        try:
            yield
        except Exception as error:
            matches = expected if callable(expected) else lambda e: re.search(expected, str(e))
            if not isinstance(error, exception_type) or not matches(error):
                raise self.failureException(
                    f"Exception of type {type(error)}: {error}\nExpected {exception_type} "
                    f"matching {expected!r}."
                ) from error
        else:
            self.fail(f"{exception_type.__name__} not raised")

    def assertRaisesOpError(
        self, expected_err_re_or_predicate: Any
    ) -> AbstractContextManager[None]:
        return self.assertRaisesWithPredicateMatch(errors.OpError, expected_err_re_or_predicate)


def _equal_objects(a: Any, b: Any) -> bool:
    rows = [isinstance(side, np.ndarray | list | tuple) for side in (a, b)]
    if any(rows):
        return all(rows) and len(a) == len(b) and all(map(_equal_objects, a, b))
    return bool(a == b or (a != a and b != b))


def _numbers(array: np.ndarray) -> np.ndarray:
    """Narrow floats widened, so that the comparison itself does not round."""
    return array.astype(np.float32) if array.dtype.name in ("float16", "bfloat16") else array
