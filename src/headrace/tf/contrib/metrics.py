"""`tf.contrib.metrics`."""

from headrace.lib.contrib.metrics.others import (
    accuracy,
    aggregate_metric_map,
    aggregate_metrics,
    streaming_concat,
    streaming_covariance,
    streaming_pearson_correlation,
)
from headrace.lib.contrib.metrics.rates import (
    cohen_kappa,
    count,
    f1_score,
    precision_at_recall,
    recall_at_precision,
    streaming_curve_points,
    streaming_false_negative_rate,
    streaming_false_negative_rate_at_thresholds,
    streaming_false_positive_rate,
    streaming_false_positive_rate_at_thresholds,
)
from headrace.lib.contrib.metrics.renamed import *
from headrace.ops.math import confusion_matrix
from headrace.tf._lazy import public_module
from headrace.tf.sets import set_difference, set_intersection, set_size, set_union

__getattr__ = public_module(__name__)
