"""Monitors: what `tf.contrib.learn` had before hooks."""

from headrace.lib.contrib.learn.monitors.base import (
    BaseMonitor,
    EveryN,
    RunHookAdapterForMonitors,
    replace_monitors_with_hooks,
)
from headrace.lib.contrib.learn.monitors.standard import (
    CaptureVariable,
    CheckpointSaver,
    GraphDump,
    LoggingTrainable,
    NanLoss,
    PrintTensor,
    StepCounter,
    StopAtStep,
    SummarySaver,
    get_default_monitors,
)
from headrace.lib.contrib.learn.monitors.validation import ValidationMonitor
from headrace.lib.train.hooks import NanLossDuringTrainingError

__all__ = [
    "BaseMonitor", "CaptureVariable", "CheckpointSaver", "EveryN", "GraphDump", "LoggingTrainable",
    "NanLoss", "NanLossDuringTrainingError", "PrintTensor", "RunHookAdapterForMonitors",
    "StepCounter", "StopAtStep", "SummarySaver", "ValidationMonitor", "get_default_monitors",
    "replace_monitors_with_hooks",
]  # fmt: skip
