"""`HParams`: named settings whose types are those of their defaults."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

from headrace.base.compat import as_bytes, as_text
from headrace.formats import protos

_ASSIGNMENT = re.compile(
    r"\s*(?P<name>[A-Za-z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?\s*=\s*"
    r"(?:\[(?P<items>[^\]]*)\]\s*|(?P<value>[^,\[]*))(?:,\s*|\Z)"
)
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}
_PROTO_KINDS = {
    bool: "bool",
    numbers.Integral: "int64",
    numbers.Real: "float",
    str | bytes: "bytes",
}


def _parsed(name: str, kind: Any, text: str) -> Any:
    try:
        if kind is bool:
            return _BOOLEANS[text.strip()] if text.strip() in _BOOLEANS else bool(int(text))
        return text if kind is type(None) else as_bytes(text) if kind is bytes else kind(text)
    except ValueError:
        raise ValueError(
            f"Could not parse hparam '{name}' of type '{kind.__name__}' with value '{text}'. Its "
            "type is that of its default."
        ) from None


def parse_values(
    values: str, type_map: Mapping[str, Any], ignore_unknown: bool = False
) -> dict[str, Any]:
    """The settings in `a=1,b=[2,3],c[0]=4`. Those given by index come as `{index: value}`."""
    found: dict[str, Any] = {}
    position, end = 0, len(values.rstrip())
    while position < end:
        if not (match := _ASSIGNMENT.match(values, position)):
            raise ValueError(
                f"Malformed hyperparameter value: {values[position:]}. Write name=value or "
                "name=[value,value], with commas between them."
            )
        position = match.end()
        name, index, items, value = match.group("name", "index", "items", "value")
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"Unknown hyperparameter type for {name}. Known: {sorted(type_map)}")
        kind = type_map[name]
        if index is not None and items is not None:
            raise ValueError(f"Assignment of a list to a list index. See {name}[{index}].")
        target, key, shown = found, name, name
        if index is not None and isinstance(found.setdefault(name, {}), dict):
            target, key, shown = found[name], int(index), f"{name}[{index}]"
        if key in target:
            raise ValueError(f"Multiple assignments to variable '{shown}' in {values}")
        if items is None:
            target[key] = _parsed(name, kind, value)
        else:
            target[key] = [_parsed(name, kind, item) for item in re.findall(r"[^\s,]+", items)]
    return found


def _converted(name: str, kind: Any, value: Any) -> Any:
    """`value` as a `kind`, if nothing is lost or guessed on the way."""
    if kind is type(None) or type(value) is kind:
        return value
    if issubclass(kind, str | bytes):
        if isinstance(value, str | bytes):
            return as_text(value) if issubclass(kind, str) else as_bytes(value)
    elif issubclass(kind, bool) or isinstance(value, bool):
        pass
    elif issubclass(kind, numbers.Number):
        if isinstance(
            value, numbers.Integral if issubclass(kind, numbers.Integral) else numbers.Number
        ):
            return kind(value)
    else:
        return value if isinstance(value, kind) else kind(value)
    raise ValueError(
        f"Could not cast hparam '{name}' of type '{kind.__name__}' from value {value!r}"
    )


class HParams:
    """Settings, as attributes. `parse` overrides them from a command line's `a=1,b=[2,3]`."""

    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        self._hparam_types: dict[str, tuple[Any, bool]] = {}
        self._model_structure = model_structure
        if hparam_def is not None:
            if not isinstance(hparam_def, protos.HParamDef):
                raise AssertionError(f"hparam_def must be an HParamDef, not {hparam_def!r}.")
            if kwargs:
                raise ValueError("hparam_def and initialization values are mutually exclusive")
            kwargs = {name: _from_proto(entry) for name, entry in sorted(hparam_def.hparam.items())}
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}. Use set_hparam.")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        setattr(self, name, self._checked(name, value))

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def parse(self, values: str) -> Self:
        """Override settings from text: all of them or, if it raises, none."""
        found = parse_values(values, {name: kind for name, (kind, _) in self._hparam_types.items()})
        for name, value in found.items():
            if isinstance(value, dict):
                found[name] = self._with_items(name, value)
        return self.override_from_dict(found)

    def parse_json(self, values_json: str | bytes) -> Self:
        return self.override_from_dict(json.loads(as_bytes(values_json)))

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        checked = {name: self._checked(name, value) for name, value in values_dict.items()}
        for name, value in checked.items():
            setattr(self, name, value)
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> Self:
        """`override_from_dict`, under its earlier name."""
        return self.override_from_dict(values_map)

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        return self._model_structure

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        """The setting, or `default`, which must be of a type that the setting could have."""
        if key not in self:
            return default
        if default is not None:
            try:
                self._checked(key, default)
            except ValueError as error:
                raise ValueError(
                    f"Hparam '{key}' is incompatible with default={default!r}. {error}"
                ) from None
        return getattr(self, key)

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """An `HParamDef`. Settings belong to no scope, so all are in it."""
        definition = protos.HParamDef()
        for name, (kind, is_list) in self._hparam_types.items():
            field = next((f for base, f in _PROTO_KINDS.items() if issubclass(kind, base)), None)
            if field is None:
                raise ValueError(f"Unsupported parameter type: {name} is a {kind.__name__}.")
            items = getattr(self, name) if is_list else [getattr(self, name)]
            items = [as_bytes(item) if field == "bytes" else item for item in items]
            if is_list:
                getattr(definition.hparam[name], f"{field}_list").value.extend(items)
            else:
                setattr(definition.hparam[name], f"{field}_value", items[0])
        return definition

    @staticmethod
    def from_proto(hparam_def: Any, import_scope: str | None = None) -> HParams:
        return HParams(hparam_def)

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(self.values().items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"

    def _checked(self, name: str, value: Any) -> Any:
        if name not in self:
            raise KeyError(f"{name} is not a hyperparameter. Known: {sorted(self._hparam_types)}")
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list | tuple) and is_list:
            return [_converted(name, kind, item) for item in value]
        if is_list:
            raise ValueError(f"Must pass a list for multi-valued parameter: {name}.")
        if isinstance(value, list):
            raise ValueError(f"Must not pass a list for single-valued parameter: {name}")
        return _converted(name, kind, value)

    def _with_items(self, name: str, changes: dict[int, Any]) -> list[Any]:
        items = list(getattr(self, name)) if self._hparam_types[name][1] else []
        for index, item in changes.items():
            if index >= len(items):
                raise ValueError(f"{name} has no item {index}: it is {getattr(self, name)!r}.")
            items[index] = item
        return items


def _from_proto(entry: Any) -> Any:
    kind = entry.WhichOneof("kind")
    convert: Any = as_text if kind.startswith("bytes") else lambda item: item
    value = getattr(entry, kind)
    return [convert(item) for item in value.value] if kind.endswith("_list") else convert(value)
