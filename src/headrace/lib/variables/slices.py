"""Where a part of a partitioned variable lies in the whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headrace.formats import protos


def within(scope: str | None, name: str) -> str:
    """`name` as imported under `scope`."""
    return f"{scope.rstrip('/')}/{name}" if scope else name


def without(scope: str | None, name: str) -> str:
    """`name` as exported from `scope`."""
    return name.removeprefix(scope.rstrip("/") + "/") if scope else name


class SaveSliceInfo:
    """Tells a `Saver` to store a variable as a slice of a larger one."""

    def __init__(
        self,
        full_name: Any = None,
        full_shape: Any = None,
        var_offset: Any = None,
        var_shape: Any = None,
        save_slice_info_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        if (proto := save_slice_info_def) is not None:
            full_name, full_shape = within(import_scope, proto.full_name), list(proto.full_shape)
            var_offset, var_shape = list(proto.var_offset), list(proto.var_shape)
        self.full_name, self.full_shape = full_name, full_shape
        self.var_offset, self.var_shape = var_offset, var_shape

    @property
    def spec(self) -> str:
        """The whole shape, then each axis's start and length: `"5 3 0,2:0,3"`."""
        spans = zip(self.var_offset, self.var_shape, strict=True)
        extents = ":".join(f"{start},{length}" for start, length in spans)
        return f"{' '.join(map(str, self.full_shape))} {extents}"

    def to_proto(self, export_scope: str | None = None) -> Any:
        if export_scope and not self.full_name.startswith(export_scope):
            return None
        return protos.SaveSliceInfoDef(
            full_name=without(export_scope, self.full_name),
            full_shape=self.full_shape,
            var_offset=self.var_offset,
            var_shape=self.var_shape,
        )


@dataclass(frozen=True)
class PartitionInfo:
    """What an initializer is told when it fills one part of a variable."""

    full_shape: Sequence[int]
    var_offset: Sequence[int]

    def __post_init__(self) -> None:
        for sizes in (self.full_shape, self.var_offset):
            if not isinstance(sizes, list | tuple):
                raise TypeError(f"A shape or an offset must be a list of integers, not {sizes!r}.")
        self._check_part([min(1, size) for size in self.full_shape])

    def _check_part(self, shape: Sequence[int]) -> None:
        axes = zip(self.var_offset, shape, self.full_shape, strict=False)
        if not len(shape) == len(self.var_offset) == len(self.full_shape) or any(
            start + size > whole for start, size, whole in axes
        ):
            raise ValueError(
                f"A part of shape {shape} at {self.var_offset} is not within {self.full_shape}."
            )

    def single_slice_dim(self, shape: Sequence[int]) -> int | None:
        """The one axis along which a part of `shape` is cut, or None if it is the whole."""
        self._check_part(shape)
        sizes = zip(shape, self.full_shape, strict=True)
        axes = [axis for axis, (part, whole) in enumerate(sizes) if part != whole]
        if len(axes) > 1:
            raise ValueError(f"Shape {shape} is cut from {self.full_shape} along several axes.")
        return axes[0] if axes else None

    def single_offset(self, shape: Sequence[int]) -> int:
        """Where the part starts along that axis."""
        axis = self.single_slice_dim(shape)
        return 0 if axis is None else self.var_offset[axis]
