"""`Options`. All are hints about speed: a pipeline here is always deterministic."""

from __future__ import annotations

from typing import Any, ClassVar, Self


class _Settings:
    """Named, typed settings that are None until set. A group of them is made when first read."""

    _types: ClassVar[dict[str, type]] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in self._types:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}.")
        kind = self._types[name]
        return vars(self).setdefault(name, kind()) if issubclass(kind, _Settings) else None

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._types:
            known = ", ".join(self._types)
            raise AttributeError(
                f"Cannot set the property {name} on {type(self).__name__}. It has: {known}."
            )
        if value is not None and not isinstance(value, self._types[name]):
            raise TypeError(
                f'Property "{name}" must be of type {self._types[name]}, got: {value!r}'
            )
        vars(self)[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._types]

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in self._types)

    def _merged(self, other: Self) -> Self:
        result = type(self)()
        for name in self._types:
            own, theirs = getattr(self, name), getattr(other, name)
            if isinstance(own, _Settings) and theirs is not None:
                own = own._merged(theirs)
            elif None not in (own, theirs) and own != theirs:
                raise ValueError(
                    f"Cannot merge incompatible values ({own!r} and {theirs!r}) of option: {name}"
                )
            setattr(result, name, theirs if own is None else own)
        return result


def _flags(names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), bool)


class MapVectorizationOptions(_Settings):
    """Functions that are free of state run on whole batches whatever these say."""

    _types = _flags("enabled use_choose_fastest")


class OptimizationOptions(_Settings):
    """Hints for TensorFlow's rewrites of a pipeline."""

    _types: ClassVar = {
        "autotune_algorithm": int,
        "autotune_cpu_budget": int,
        "map_vectorization": MapVectorizationOptions,
        **_flags(
            "apply_default_optimizations autotune autotune_buffers filter_fusion "
            "filter_with_random_uniform_fusion hoist_random_uniform map_and_batch_fusion "
            "map_and_filter_fusion map_fusion map_parallelization noop_elimination parallel_batch "
            "shuffle_and_repeat_fusion"
        ),
    }


class ThreadingOptions(_Settings):
    """Hints about thread pools."""

    _types = dict.fromkeys(["max_intra_op_parallelism", "private_threadpool_size"], int)


class DistributeOptions(_Settings):
    """What a distribution strategy would read."""

    _types: ClassVar = {"auto_shard": bool, "num_devices": int}


class Options(_Settings):
    """Settings for a whole pipeline, given to `Dataset.with_options`."""

    _types: ClassVar = {
        "experimental_deterministic": bool,
        "experimental_distribute": DistributeOptions,
        "experimental_optimization": OptimizationOptions,
        "experimental_slack": bool,
        "experimental_stateful_whitelist": list,
        "experimental_threading": ThreadingOptions,
    }

    def merge(self, options: Options) -> Options:
        """Both sets together. ValueError if they give one option two values."""
        return self._merged(options)
