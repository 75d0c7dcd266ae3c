"""The names of `tf.train` that supervise training and spread it over a cluster."""

from headrace.lib.train.device_setter import replica_device_setter
from headrace.lib.train.hooks import *
from headrace.lib.train.supervised import *
from headrace.lib.train.sync_replicas import SyncReplicasOptimizer
