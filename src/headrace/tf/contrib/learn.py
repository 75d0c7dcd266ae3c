"""`tf.contrib.learn`."""

from headrace.lib.contrib.learn import (
    datasets,
    graph_actions,
    learn_runner,
    monitors,
    preprocessing,
)
from headrace.lib.contrib.learn.base import BaseEstimator
from headrace.lib.contrib.learn.canned.combined import (
    DNNLinearCombinedClassifier,
    DNNLinearCombinedEstimator,
    DNNLinearCombinedRegressor,
)
from headrace.lib.contrib.learn.canned.dnn import DNNClassifier, DNNEstimator, DNNRegressor
from headrace.lib.contrib.learn.canned.heads import (
    Head,
    multi_class_head,
    multi_head,
    multi_label_head,
    no_op_train_fn,
    poisson_regression_head,
    regression_head,
)
from headrace.lib.contrib.learn.canned.linear import (
    LinearClassifier,
    LinearEstimator,
    LinearRegressor,
)
from headrace.lib.contrib.learn.config import RunConfig, TaskType
from headrace.lib.contrib.learn.estimator import Estimator, SKCompat
from headrace.lib.contrib.learn.experiment import Experiment
from headrace.lib.contrib.learn.export_strategies import ExportStrategy, make_export_strategy
from headrace.lib.contrib.learn.feeding import (
    extract_pandas_data,
    extract_pandas_labels,
    extract_pandas_matrix,
    infer_real_valued_columns_from_input,
    infer_real_valued_columns_from_input_fn,
)
from headrace.lib.contrib.learn.graph_actions import infer, run_feeds, run_n
from headrace.lib.contrib.learn.interfaces import Evaluable, NotFittedError, Trainable
from headrace.lib.contrib.learn.keys import PredictionKey, ProblemType
from headrace.lib.contrib.learn.metric_spec import MetricSpec
from headrace.lib.contrib.learn.model_ops import ModeKeys, ModelFnOps
from headrace.lib.contrib.learn.reading import (
    read_batch_examples,
    read_batch_features,
    read_batch_record_features,
    read_keyed_batch_examples,
    read_keyed_batch_features,
)
from headrace.lib.contrib.learn.signatures import InputFnOps, build_parsing_serving_input_fn
from headrace.lib.train.hooks import NanLossDuringTrainingError
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
