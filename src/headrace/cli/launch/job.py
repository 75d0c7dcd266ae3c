"""What is to be launched: the tasks, and the command and environment of each."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

PS, WORKER, EVALUATOR = "ps", "worker", "evaluator"
CHIEFS = ("chief", "master")


class Task(NamedTuple):
    job: str
    number: int

    def __str__(self) -> str:
        return f"{self.job} {self.number}"

    @property
    def trains(self) -> bool:
        return self.job not in (PS, EVALUATOR)


@dataclass(frozen=True)
class Job:
    """`counts` has the number of tasks by job name; `program`, the arguments of `headrace run`."""

    counts: Mapping[str, int]
    program: list[str]
    with_flags: bool
    max_restarts: int
    token: str

    @property
    def tasks(self) -> list[Task]:
        return [Task(job, number) for job, count in self.counts.items() for number in range(count)]

    @property
    def chief(self) -> Task:
        return next((task for task in self.tasks if task.job in CHIEFS), Task(WORKER, 0))

    def __repr__(self) -> str:
        return f"<Job {dict(self.counts)} {self.program}>"  # never the token

    def cluster(self, addresses: Mapping[Task, str]) -> dict[str, list[str]]:
        """An evaluator only reads checkpoints, so it is no member."""
        jobs: dict[str, list[str]] = {}
        for task in self.tasks:
            if task.job != EVALUATOR:
                jobs.setdefault(task.job, []).append(addresses[task])
        return jobs

    def arguments(self, task: Task, addresses: Mapping[Task, str]) -> list[str]:
        """What follows `python` on the task's command line."""
        arguments = ["-m", "headrace", "run", *self.program]
        if self.with_flags:
            jobs = {PS: [], WORKER: [], **self.cluster(addresses)}
            arguments += [f"--{job}_hosts={','.join(hosts)}" for job, hosts in jobs.items()]
            arguments += [f"--job_name={task.job}", f"--task_index={task.number}"]
        return arguments

    def variables(self, task: Task, addresses: Mapping[Task, str]) -> dict[str, str]:
        config = {
            "cluster": self.cluster(addresses),
            "task": {"type": task.job, "index": task.number},
            "environment": "cloud",  # without which tf.contrib.learn ignores the cluster
        }
        return {
            "TF_CONFIG": json.dumps(config),
            "HEADRACE_TOKEN": self.token,
            "PYTHONUNBUFFERED": "1",
            # A parameter server would hold its variables on a GPU that the workers need.
            **({"CUDA_VISIBLE_DEVICES": ""} if task.job == PS else {}),
        }
