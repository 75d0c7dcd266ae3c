"""Device names such as `/job:ps/task:0/device:CPU:0`, any field of which may be left out."""

from __future__ import annotations

import functools
from typing import Any

_FIELDS = ("job", "replica", "task", "device_type", "device_index")
_SHORT_TYPES = ("CPU", "GPU")  # these may be written `/gpu:0`, in any case


class DeviceSpec:
    """A device name, parsed. A field that is None is unconstrained."""

    job: str | None
    replica: int | None
    task: int | None
    device_type: str | None
    device_index: int | None

    def __init__(
        self,
        job: str | None = None,
        replica: int | None = None,
        task: int | None = None,
        device_type: str | None = None,
        device_index: int | None = None,
    ) -> None:
        self.job = job
        self.replica = replica
        self.task = task
        self.device_type = device_type
        self.device_index = device_index

    def __setattr__(self, name: str, value: Any) -> None:
        if value is not None:
            if name in ("replica", "task", "device_index"):
                value = int(value)
            elif name == "job":
                value = str(value)
            elif name == "device_type" and value in ("cpu", "gpu"):
                value = value.upper()
        super().__setattr__(name, value)

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        return cls(**_parse(spec))

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """Replaces every field with those of `spec`."""
        fields = _parse(spec)
        for name in _FIELDS:
            setattr(self, name, fields.get(name))
        return self

    def to_string(self) -> str:
        text = "".join(
            f"/{name}:{getattr(self, name)}"
            for name in ("job", "replica", "task")
            if getattr(self, name) is not None
        )
        if self.device_type is not None:
            index = "*" if self.device_index is None else self.device_index
            text += f"/device:{self.device_type}:{index}"
        return text

    def merge_from(self, dev: DeviceSpec) -> None:
        """Takes every field that `dev` sets."""
        for name in _FIELDS:
            if getattr(dev, name) is not None:
                setattr(self, name, getattr(dev, name))

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """A copy with every field that `dev` sets."""
        merged = self.replace()
        merged.merge_from(dev)
        return merged

    def replace(self, **kwargs: Any) -> DeviceSpec:
        return type(self)(**{name: getattr(self, name) for name in _FIELDS} | kwargs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())

    def __repr__(self) -> str:
        return f"<DeviceSpec {self.to_string()!r}>"


def _parse(spec: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for part in filter(None, (spec or "").split("/")):
        match part.split(":"):
            case ["job", job]:
                fields["job"] = job
                continue
            case ["replica" | "task" as name, number]:
                fields[name] = _number(number, spec)
                continue
            case ["device", device_type, index]:
                pass
            case [short, *rest] if short.upper() in _SHORT_TYPES and len(rest) <= 1:
                device_type, index = short.upper(), rest[0] if rest else "*"
            case _:
                raise ValueError(
                    f"Unknown attribute: {part.partition(':')[0]!r} in {spec!r}. A device is "
                    "written like '/gpu:0' or '/job:worker/task:1/device:CPU:0'."
                )
        if "device_type" in fields:
            raise ValueError(f"Cannot specify multiple device types: {spec}")
        fields["device_type"] = device_type
        fields["device_index"] = None if index == "*" else _number(index, spec)
    return fields


def _number(text: str, spec: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"Expected a number, not {text!r}, in the device {spec!r}") from None


def canonical_name(device: str | DeviceSpec | None) -> str:
    """The standard spelling of a device: `/gpu:0` is `/device:GPU:0`."""
    if isinstance(device, DeviceSpec):
        return device.to_string()
    return merge_devices("", device or "")


@functools.lru_cache(maxsize=4096)
def merge_devices(outer: str, inner: str) -> str:
    """The canonical name with the fields of both; where both set one, `inner` wins."""
    return DeviceSpec.from_string(outer).make_merged_spec(DeviceSpec.from_string(inner)).to_string()
