"""`tf.contrib.learn`."""

from headrace.contrib.learn import datasets, graph_actions, learn_runner, monitors, preprocessing
from headrace.contrib.learn.base import BaseEstimator
from headrace.contrib.learn.canned import *
from headrace.contrib.learn.config import RunConfig, TaskType
from headrace.contrib.learn.estimator import Estimator, SKCompat
from headrace.contrib.learn.experiment import Experiment
from headrace.contrib.learn.export_strategies import ExportStrategy, make_export_strategy
from headrace.contrib.learn.feeding import (
    extract_pandas_data,
    extract_pandas_labels,
    extract_pandas_matrix,
    infer_real_valued_columns_from_input,
    infer_real_valued_columns_from_input_fn,
)
from headrace.contrib.learn.graph_actions import infer, run_feeds, run_n
from headrace.contrib.learn.interfaces import Evaluable, NotFittedError, Trainable
from headrace.contrib.learn.keys import PredictionKey, ProblemType
from headrace.contrib.learn.metric_spec import MetricSpec
from headrace.contrib.learn.model_ops import ModeKeys, ModelFnOps
from headrace.contrib.learn.reading import (
    read_batch_examples,
    read_batch_features,
    read_batch_record_features,
    read_keyed_batch_examples,
    read_keyed_batch_features,
)
from headrace.contrib.learn.signatures import InputFnOps, build_parsing_serving_input_fn
from headrace.tf._lazy import public_module
from headrace.train.hooks import NanLossDuringTrainingError

__getattr__ = public_module(__name__)
