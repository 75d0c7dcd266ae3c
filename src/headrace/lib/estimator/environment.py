"""`TF_CONFIG`, the environment variable that tells a task its part in a cluster."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from headrace.base import files
from headrace.formats.cluster_spec import ClusterSpec

_EXAMPLE = (
    '{"cluster": {"chief": ["a:2222"], "ps": ["b:2222"]}, "task": {"type": "chief", "index": 0}}'
)
_KINDS: dict[type, str] = {dict: "an object", str: "a string"}


@dataclass(frozen=True)
class TFConfig:
    """The variable's fields. What it leaves out is None, or empty."""

    cluster: ClusterSpec
    task_type: str | None
    task_index: int | None
    fields: dict[str, Any]

    def model_dir(self, given: Any) -> str | None:
        """The folder that this or the program names. If both do, they must agree."""
        given = None if given is None else files.as_path(given)
        own = self.fields.get("model_dir")
        if own is not None and given is not None and own != given:
            raise ValueError(
                "`model_dir` provided in RunConfig construct, if set, must have the same value as "
                f"the model_dir in TF_CONFIG. They are {given!r} and {own!r}."
            )
        return own if given is None else given

    def address(self, task_type: str, index: int, what: str = "task_type") -> str:
        """Where a task of the cluster is served."""
        if task_type not in self.cluster.jobs:
            raise ValueError(
                f'{task_type} is not a valid {what} in the cluster_spec. "task.type" in TF_CONFIG '
                f'must be one of the jobs in its "cluster": {self.cluster.jobs}.'
            )
        if index not in self.cluster.task_indices(task_type):
            raise ValueError(
                f"{index} is not a valid task_id for task_type {task_type} in the cluster_spec. "
                f'"task.index" in TF_CONFIG must be one of {self.cluster.task_indices(task_type)}.'
            )
        return f"grpc://{self.cluster.task_address(task_type, index)}"

    def with_cluster(self, cluster: ClusterSpec) -> TFConfig:
        return replace(self, cluster=cluster)

    def count(self, *jobs: str) -> int:
        return sum(self.cluster.num_tasks(job) for job in jobs if job in self.cluster.jobs)


def read_tf_config() -> TFConfig:
    """The variable as it is now. A fault in it is a ValueError that names the field."""
    text = os.environ.get("TF_CONFIG", "").lstrip("\ufeff").strip() or "{}"
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        near = text[error.pos : error.pos + 30]
        raise ValueError(
            f"TF_CONFIG is not valid JSON: {error.msg} at character {error.pos + 1}, near "
            f"{near!r}. JSON wants double quotes, and json.dumps writes it. An example: {_EXAMPLE}"
        ) from None
    if not isinstance(fields, dict):
        raise ValueError(f"TF_CONFIG must be a JSON object, not {text}. An example: {_EXAMPLE}")
    for name in ("environment", "model_dir", "session_master", "eval_session_master"):
        _field(fields, name, str)
    _field(fields, "service", dict)
    task = _field(fields, "task", dict) or {}
    jobs = _field(fields, "cluster", dict) or {}
    cluster = ClusterSpec({job: _addresses(job, tasks) for job, tasks in jobs.items()})
    task_type = _field(task, "type", str, "task.") or None
    return TFConfig(cluster, task_type, _index(task.get("index")), fields)


def _refuse(field: str, wanted: str, value: Any) -> NoReturn:
    raise ValueError(
        f'"{field}" in TF_CONFIG must be {wanted}, not {json.dumps(value)}. An example: {_EXAMPLE}'
    )


def _field(fields: dict[str, Any], name: str, kind: type, prefix: str = "") -> Any:
    if not isinstance(value := fields.get(name), kind | None):
        _refuse(prefix + name, _KINDS[kind], value)
    return value


def _index(index: Any) -> int | None:
    """Launchers write it as a number, or as its digits."""
    if index is None:
        return None
    if str(index).strip().startswith("-"):
        raise ValueError(f'Task index must be non-negative number: "task.index" is {index}.')
    if not str(index).strip().isdecimal():
        _refuse("task.index", "a whole number", index)
    return int(index)


def _addresses(job: str, tasks: Any) -> Any:
    if not isinstance(tasks, list | dict):
        _refuse(f"cluster.{job}", 'a list of "host:port" strings', tasks)
    for key, address in tasks.items() if isinstance(tasks, dict) else enumerate(tasks):
        if not str(key).isdecimal():
            _refuse(f"cluster.{job}", "a list, or an object whose keys are task indices", tasks)
        if not isinstance(address, str) or not address or "," in address:
            _refuse(f"cluster.{job}[{key}]", 'one "host:port" string', address)
    return tasks
