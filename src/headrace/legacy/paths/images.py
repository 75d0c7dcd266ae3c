"""The internal modules that hold ops on images."""

_OPS = "tensorflow.python.ops"
_IMAGE = [
    "headrace.tf.image",
    "headrace.ops.image:ResizeMethodV1=ResizeMethod crop_and_resize_v1=crop_and_resize"
    " resize_image_with_pad_v1=resize_image_with_pad",
]

PATHS = {
    f"{_OPS}.gen_image_ops": _IMAGE,
    f"{_OPS}.image_grad": [],  # imported only for the gradients, which come with the ops
    f"{_OPS}.image_ops": _IMAGE,
    f"{_OPS}.image_ops_impl": _IMAGE,
}
