"""`resize_images`, which took the height and the width apart."""

import functools
from typing import Any

from headrace.graph import Tensor
from headrace.lib.early.calls import is_one_integer
from headrace.ops import image


def _resize_apart(
    images: Any, new_height: Any, new_width: Any, method: int = 0, align_corners: bool = False
) -> Tensor:
    return image.resize_images(images, [new_height, new_width], method, align_corners)


@functools.wraps(image.resize_images)
def resize_images(*args: Any, **kwargs: Any) -> Tensor:
    is_old = "new_width" in kwargs or (len(args) > 2 and is_one_integer(args[1]))
    return (_resize_apart if is_old else image.resize_images)(*args, **kwargs)


vars(resize_images)["old_keywords"] = ("new_height", "new_width")
