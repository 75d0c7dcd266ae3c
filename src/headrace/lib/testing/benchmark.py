"""`tf.test.Benchmark`."""

from __future__ import annotations

import json
import statistics
import time
from typing import Any

from headrace.formats import protos
from headrace.graph import defaults
from headrace.runtime.session.session import Session


def benchmark_config() -> protos.ConfigProto:
    """A `ConfigProto` for timing."""
    return protos.ConfigProto()


class Benchmark:
    """Times ops, and prints each result as a line of JSON."""

    def evaluate(self, tensors: Any) -> Any:
        if (session := defaults.get_default_session()) is not None:
            return session.run(tensors)
        with Session() as session:
            return session.run(tensors)

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: dict[str, Any] | None = None,
        name: str | None = None,
        metrics: list[dict[str, Any]] | None = None,
    ) -> None:
        entry = {
            "name": name or type(self).__name__, "iters": iters, "cpu_time": cpu_time,
            "wall_time": wall_time, "throughput": throughput, "extras": extras, "metrics": metrics,
        }  # fmt: skip
        print(json.dumps({key: item for key, item in entry.items() if item}, default=str))

    def run_op_benchmark(
        self,
        sess: Session,
        op_or_tensor: Any,
        feed_dict: Any = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: dict[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Report the median time of a run, with a traced run's step statistics if asked."""
        seconds = []
        for _ in range(burn_iters + min_iters):
            start = time.perf_counter()
            sess.run(op_or_tensor, feed_dict)
            seconds.append(time.perf_counter() - start)
        median, extras = statistics.median(seconds[burn_iters:]), dict(extras or {})
        if store_trace or store_memory_usage:
            metadata = protos.RunMetadata()
            options = protos.RunOptions(trace_level=protos.RunOptions.FULL_TRACE)
            sess.run(op_or_tensor, feed_dict, options, metadata)
            if store_trace:
                extras["step_stats"] = str(metadata.step_stats)
            if store_memory_usage:
                extras.update(_peak_memory(metadata.step_stats))
        result: dict[str, Any] = {
            "iters": min_iters, "wall_time": median, "extras": extras, "name": name,
            "throughput": mbs / median,
        }  # fmt: skip
        self.report_benchmark(**result)
        return result


def _peak_memory(step_stats: Any) -> dict[str, int]:
    peaks: dict[str, int] = {}
    for device in step_stats.dev_stats:
        for used in (used for node in device.node_stats for used in node.memory):
            key = f"allocator_maximum_num_bytes_{used.allocator_name}"
            peaks[key] = max(peaks.get(key, 0), used.allocator_bytes_in_use)
    return peaks
