"""`tf.contrib.metrics`: the metrics under their first names, and a few that only it has."""

from headrace.lib.contrib.metrics import renamed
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
from headrace.lib.contrib.metrics.renamed import *  # noqa: F403
from headrace.ops.math.counting import confusion_matrix
from headrace.ops.sparse.sets import set_difference, set_intersection, set_size, set_union

__all__ = [
    "accuracy", "aggregate_metric_map", "aggregate_metrics", "cohen_kappa", "confusion_matrix",
    "count", "f1_score", "precision_at_recall", "recall_at_precision", "set_difference",
    "set_intersection", "set_size", "set_union", "streaming_concat", "streaming_covariance",
    "streaming_curve_points", "streaming_false_negative_rate",
    "streaming_false_negative_rate_at_thresholds", "streaming_false_positive_rate",
    "streaming_false_positive_rate_at_thresholds", "streaming_pearson_correlation",
]  # fmt: skip
__all__ += renamed.__all__
