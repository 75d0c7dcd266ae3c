"""Sessions that initialize or restore a model, run its services, and recover from lost tasks."""

from headrace.train.supervised.creators import (
    ChiefSessionCreator,
    SessionCreator,
    WorkerSessionCreator,
)
from headrace.train.supervised.manager import SessionManager
from headrace.train.supervised.monitored import MonitoredSession, SingularMonitoredSession
from headrace.train.supervised.scaffold import Scaffold
from headrace.train.supervised.supervisor import Supervisor, basic_train_loop
from headrace.train.supervised.training import MonitoredTrainingSession

__all__ = [
    "ChiefSessionCreator", "MonitoredSession", "MonitoredTrainingSession", "Scaffold",
    "SessionCreator", "SessionManager", "SingularMonitoredSession", "Supervisor",
    "WorkerSessionCreator", "basic_train_loop",
]  # fmt: skip
