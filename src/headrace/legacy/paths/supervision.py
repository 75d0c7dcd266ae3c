"""Monitored sessions, hooks, supervisors, device setters and synchronous replicas."""

_TRAINING = "tensorflow.python.training"
_HOOKS = "headrace.lib.train.hooks"
_SUPERVISED = "headrace.lib.train.supervised"
_STRATEGIES = (
    "headrace.lib.train.device_setter:GreedyLoadBalancingStrategy RandomStrategy byte_size_load_fn"
)

PATHS: dict[str, str | list[str]] = {
    "tensorflow.contrib.training.python.training.device_setter": _STRATEGIES,
    "tensorflow.python.client.timeline": "headrace.lib.summary.timeline:Timeline",
    "tensorflow.python.ops.data_flow_ops": "headrace.ops.accumulators",
    "tensorflow.python.ops.resources": f"{_SUPERVISED}.resources:*_resource *_resources",
    f"{_TRAINING}.basic_loops": f"{_SUPERVISED}:basic_train_loop",
    f"{_TRAINING}.basic_session_run_hooks": [_HOOKS, f"{_HOOKS}.timers:NeverTriggerTimer"],
    f"{_TRAINING}.device_setter": (
        "headrace.lib.train.device_setter:replica_device_setter STANDARD_PS_OPS"
        " _RoundRobinStrategy=RoundRobinStrategy _ReplicaDeviceChooser=ReplicaDeviceChooser"
    ),
    f"{_TRAINING}.monitored_session": [
        f"{_SUPERVISED}:*Session *SessionCreator Scaffold",
        f"{_SUPERVISED}.manager:_PREEMPTION_ERRORS=TASK_FAULTS",
        f"{_SUPERVISED}.monitored:_MonitoredSession=BaseMonitoredSession",
        f"{_SUPERVISED}.training:USE_DEFAULT",
        f"{_SUPERVISED}.wrappers:_WrappedSession=WrappedSession _HookedSession=HookedSession"
        " _CoordinatedSession=CoordinatedSession _RecoverableSession=RecoverableSession",
    ],
    f"{_TRAINING}.session_manager": f"{_SUPERVISED}:SessionManager",
    f"{_TRAINING}.session_run_hook": f"{_HOOKS}:SessionRun*",
    f"{_TRAINING}.supervisor": [f"{_SUPERVISED}:Supervisor", f"{_SUPERVISED}.services:SV*"],
    f"{_TRAINING}.sync_replicas_optimizer": (
        "headrace.lib.train.sync_replicas:SyncReplicasOptimizer"
        " _SyncReplicasOptimizerHook=SyncReplicasHook"
    ),
    f"{_TRAINING}.training_util": (
        "headrace.lib.train.step_counter:_increment_global_step=increment_global_step"
    ),
}
