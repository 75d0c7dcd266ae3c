"""Sessions that initialize or restore a model, run its services, and recover from lost tasks."""

from headrace.lib.train.supervised.creators import (
    ChiefSessionCreator,
    SessionCreator,
    WorkerSessionCreator,
)
from headrace.lib.train.supervised.manager import SessionManager
from headrace.lib.train.supervised.monitored import MonitoredSession, SingularMonitoredSession
from headrace.lib.train.supervised.scaffold import Scaffold
from headrace.lib.train.supervised.supervisor import Supervisor, basic_train_loop
from headrace.lib.train.supervised.training import MonitoredTrainingSession

__all__ = [
    "ChiefSessionCreator", "MonitoredSession", "MonitoredTrainingSession", "Scaffold",
    "SessionCreator", "SessionManager", "SingularMonitoredSession", "Supervisor",
    "WorkerSessionCreator", "basic_train_loop",
]  # fmt: skip
