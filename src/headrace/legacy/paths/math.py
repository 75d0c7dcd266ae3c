"""The internal modules that hold mathematical ops."""

_MATH = "headrace.ops.math"

PATHS = {
    "tensorflow.python.ops.bitwise_ops": ["headrace.tf.bitwise", f"{_MATH}:population_count"],
    "tensorflow.python.ops.clip_ops": f"{_MATH}:clip_by_* global_norm",
    "tensorflow.python.ops.confusion_matrix": f"{_MATH}:confusion_matrix",
    "tensorflow.python.ops.gen_bitwise_ops": ["headrace.tf.bitwise", f"{_MATH}:population_count"],
    "tensorflow.python.ops.gen_math_ops": [
        f"{_MATH}:mul=multiply sub=subtract neg=negative real_div=realdiv floor_mod=floormod"
        " truncate_div=truncatediv truncate_mod=truncatemod mod=truncatemod _abs=abs _pow=pow"
        " _range=range _sum=reduce_sum mul_no_nan=multiply_no_nan next_after=nextafter",
        f"{_MATH}.raw",
        _MATH,
    ],
    "tensorflow.python.ops.histogram_ops": f"{_MATH}:histogram_*",
    "tensorflow.python.ops.math_ops": [
        f"{_MATH}:_bucketize=bucketize mul=multiply sub=subtract neg=negative real_div=realdiv",
        _MATH,
        f"{_MATH}.raw",
        "headrace.ops.linalg:trace",
    ],
    "tensorflow.python.ops.signal.dct_ops": "headrace.ops.signal:*dct",
    "tensorflow.python.ops.signal.fft_ops": "headrace.ops.signal:*fft*",
    "tensorflow.python.ops.signal.signal": "headrace.ops.signal",
    "tensorflow.python.ops.special_math_ops": f"{_MATH}:lbeta bessel_*",
}
