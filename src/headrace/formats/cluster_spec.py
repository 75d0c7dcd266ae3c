"""`ClusterSpec`: the jobs of a cluster, and the address of each of their tasks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from headrace.base.compat import as_text


class ClusterSpec:
    """Made from `{job: [address, ...]}`, `{job: {index: address}}`, a ClusterDef or another."""

    _jobs: dict[str, dict[int, str]]

    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster._jobs
        elif type(cluster).__name__ == "ClusterDef":
            cluster = {job.name: job.tasks for job in cluster.job}
        elif not isinstance(cluster, dict):
            raise TypeError(
                "`cluster` must be a dictionary mapping one or more job names to lists of network "
                f"addresses, or a `ClusterDef` protocol buffer, not {cluster!r}."
            )
        self._jobs = {_text(job, "Job name"): _tasks(job, tasks) for job, tasks in cluster.items()}

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def _job(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}. It has {self.jobs}.")
        return self._jobs[job_name]

    def num_tasks(self, job_name: str) -> int:
        return len(self._job(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        return list(self._job(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        tasks = self._job(job_name)
        if task_index not in tasks:
            raise ValueError(
                f"No task with index {task_index!r} in job {job_name!r}. It has {list(tasks)}."
            )
        return tasks[task_index]

    def job_tasks(self, job_name: str) -> list[Any]:
        """The addresses by task index, with None where there is no such task."""
        tasks = self._job(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Any]:
        """A list of addresses for each job, or a dict for one whose indices have gaps."""
        return {
            job: list(tasks.values()) if tasks and max(tasks) < len(tasks) else dict(tasks)
            for job, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> Any:
        from headrace.formats import protos

        jobs = [{"name": job, "tasks": tasks} for job, tasks in sorted(self._jobs.items())]
        return protos.ClusterDef(job=jobs)

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, dict):
            return other in (self._jobs, self.as_dict())
        return isinstance(other, ClusterSpec) and self._jobs == other._jobs

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))})"


def _text(value: Any, what: str) -> str:
    if not isinstance(value, str | bytes):
        raise TypeError(f"{what} {value!r} must be bytes or unicode")
    return as_text(value)


def _tasks(job: str, tasks: Any) -> dict[int, str]:
    if isinstance(tasks, list | tuple):
        tasks = dict(enumerate(tasks))
    if not isinstance(tasks, Mapping):
        raise TypeError(
            f"The tasks for job {job!r} must be a list or a dictionary from integers to strings, "
            f"not {tasks!r}. Split a string of addresses with .split(',')."
        )
    numbered = {int(index): _text(address, "Task address") for index, address in tasks.items()}
    return dict(sorted(numbered.items()))
