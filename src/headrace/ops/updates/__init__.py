"""The ops with which optimizers change a variable and its slots."""

from headrace.ops.updates import formulas
from headrace.ops.updates.duplicates import sum_duplicates
from headrace.ops.updates.forms import Update
