"""The names of `tf.train` that supervise training and spread it over a cluster."""

from headrace.train.device_setter import replica_device_setter
from headrace.train.hooks import *
from headrace.train.supervised import *
from headrace.train.sync_replicas import SyncReplicasOptimizer
