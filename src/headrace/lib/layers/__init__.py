"""`tf.layers`."""

from headrace.lib.keras.input_spec import InputSpec as InputSpec
from headrace.lib.layers.classes import *  # noqa: F403
from headrace.lib.layers.functions import *  # noqa: F403
from headrace.lib.layers.scoped import Layer as Layer
