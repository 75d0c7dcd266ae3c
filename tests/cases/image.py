"""`tf.image`, but for its codecs."""

import numpy as np
from oracle import case, floats, ints


def pixels(*shape):
    return floats(*shape, low=0, high=1)


def bytes_(*shape):
    return ints(*shape, high=256, dtype="uint8")


def on(name, function, *inputs, **options):
    """A case of `function(tf.image, *inputs)`."""
    options.setdefault("names", False)
    case(name, lambda tf, *xs: function(tf.image, *xs), *inputs, **options)


ALIGNMENTS = {}, {"align_corners": True}, {"half_pixel_centers": True}
for method in "bilinear", "bicubic", "nearest_neighbor", "area":
    for size in [7, 3], [1, 14]:
        on(
            f"resize_{method}/{size[0]}x{size[1]}",
            lambda im, x, method=method, size=size: [
                getattr(im, "resize_" + method)(x, size, **options)
                for options in ALIGNMENTS[: 2 if method == "area" else 3]
            ],
            pixels(2, 4, 6, 2),
            order=int(method != "area"),
            names=True,
            atol=1e-5,
        )
on(
    "resize/methods",
    lambda im, x: [im.resize_images(x, [3, 8], method) for method in range(4)],
    bytes_(5, 4, 3),
    atol=1e-4,
)
on("resize/unchanged", lambda im, x: im.resize(x, [5, 4]), bytes_(5, 4, 1), fed_as="known")
on("resize/fed_size", lambda im, x, size: im.resize_images(x, size), pixels(1, 3, 4, 1), [5, 2])
on("resize/aspect", lambda im, x: im.resize(x, [9, 9], preserve_aspect_ratio=True), pixels(3, 7, 1))
on(
    "resize/empty",
    lambda im, x, size: im.resize(x, size),
    pixels(3, 4, 1),
    [0, 2],
    raises="positive",
)
on("resize/with_pad", lambda im, x: im.resize_image_with_pad(x, 8, 6), pixels(2, 3, 5, 1))

BOXES = [[0.1, 0.2, 0.8, 0.9], [0.9, 1.2, -0.13, 0.3], [0.0, 0.0, 1.0, 1.0]]
for method, size in ("bilinear", [4, 3]), ("nearest", [4, 3]), ("bilinear", [1, 2]):
    on(
        f"crop_and_resize/{method}{size[0]}",
        lambda im, x, boxes, options=(size, method, 0.5): im.crop_and_resize(
            x, boxes, [1, 0, 1], *options
        ),
        pixels(2, 6, 8, 2),
        BOXES,
        names=True,
        atol=1e-5,
    )

on(
    "crop_and_resize/on_pixels",
    lambda im, x, boxes: im.crop_and_resize(x, boxes, [0] * 40, [4, 7]),
    pixels(1, 6, 8, 1),
    (np.random.RandomState(0).randint(0, 11, (40, 4)) / 10).tolist(),
    atol=1e-4,
)

for label, shape in ("one", (5, 6, 2)), ("batch", (2, 5, 6, 1)):
    on(
        "windows/" + label,
        lambda im, x: [
            im.crop_to_bounding_box(x, 1, 2, 3, 4),
            im.pad_to_bounding_box(x, 1, 0, 7, 8),
            im.resize_image_with_crop_or_pad(x, 2, 9),
            im.resize_with_crop_or_pad(x, 8, 3),
            im.central_crop(x, 0.5),
        ],
        pixels(*shape),
        fed_as="dims",
    )
    on(
        "turns/" + label,
        lambda im, x, k: [
            *(f(x) for f in (im.flip_left_right, im.flip_up_down, im.transpose_image)),
            *(im.rot90(x, turns) for turns in (1, 2, k)),
        ],
        pixels(*shape),
        7,
    )
    on(
        "random_flips/" + label,
        lambda im, x: [im.random_flip_left_right(x, seed=1), im.random_flip_up_down(x, seed=2)],
        bytes_(*shape),
        runs=4,
    )
on(
    "windows/outside",
    lambda im, x: im.crop_to_bounding_box(x, 3, 0, 3, 1),
    pixels(5, 6, 1),
    raises="height must be",
)
on(
    "windows/outside_when_run",
    lambda im, x: im.pad_to_bounding_box(x, 0, 0, 9, 2),
    pixels(5, 6, 1),
    fed_as="dims",
    raises="width must be",
)
on(
    "glimpse",
    lambda im, x, at: [
        im.extract_glimpse(x, [3, 2], at),
        im.extract_glimpse(x, [2, 3], 4 + at, False, False),
    ],
    pixels(2, 8, 9, 1),
    [[0.0, 0.3], [-0.4, 0.1]],
    order=0,
)
on(
    "patches",
    lambda im, x: im.extract_patches(x, [1, 2, 2, 1], [1] * 4, [1] * 4, "SAME"),
    pixels(1, 3, 3, 2),
)


@case("dtypes", bytes_(2, 3, 1), floats(2, 3, 1, low=-0.5, high=1.5), order=0)
def _(tf, x, y):
    convert = tf.image.convert_image_dtype
    wide = convert(x, tf.int16)
    return wide, convert(wide, tf.uint8), convert(x, tf.float32), convert(y, tf.uint8, True)


COLORS = np.concatenate(
    [pixels(2, 4, 3), [[[0, 0, 0], [1, 1, 1], [1, 0, 0], [0.5, 0.5, 0]]]]
).astype("float32")
on("hsv", lambda im, x: [im.rgb_to_hsv(x), im.hsv_to_rgb(x)], COLORS, order=0, atol=1e-6)
on(
    "linear_spaces",
    lambda im, x: [
        *(f(x) for f in (im.rgb_to_yiq, im.yiq_to_rgb, im.rgb_to_yuv, im.yuv_to_rgb)),
        im.grayscale_to_rgb(im.rgb_to_grayscale(x)),
    ],
    COLORS,
)
for label, image in ("floats", COLORS), ("bytes", bytes_(2, 3, 4, 3)):
    on(
        "adjust/" + label,
        lambda im, x: [
            im.adjust_brightness(x, 0.3),
            im.adjust_contrast(x, 1.7),
            im.adjust_gamma(x, 0.6, 1.2),
            im.adjust_hue(x, -0.3),
            im.adjust_saturation(x, 1.6),
            im.rgb_to_grayscale(x),
            im.per_image_standardization(x),
        ],
        image,
        order=0,
        atol=2e-6,
    )
on("standardization", lambda im, x: im.per_image_standardization(x), floats(3, 4, 2))
on(
    "random_colors",
    lambda im, x: [
        im.random_brightness(x, 0.2, seed=1),
        im.random_contrast(x, 0.5, 1.5, seed=2),
        im.random_hue(x, 0.4, seed=3),
        im.random_saturation(x, 0.2, 2.0, seed=4),
    ],
    COLORS,
    runs=2,
    atol=2e-6,
)

PAIR = pixels(2, 9, 7, 2), pixels(2, 9, 7, 2)
on("psnr", lambda im, a, b: im.psnr(a, b, 1.0), *PAIR)
on("psnr/bytes", lambda im, a, b: im.psnr(a, b, 255), bytes_(3, 3, 1), bytes_(3, 3, 1))
on("ssim", lambda im, a, b: im.ssim(a, a + b / 4, 1.0, filter_size=4), *PAIR, atol=2e-5)
on(
    "ssim/multiscale",
    lambda im, a, b: im.ssim_multiscale(a, a + b / 4, 1.0, (0.4, 0.6), filter_size=3),
    *PAIR,
    atol=2e-5,
)
on(
    "edges",
    lambda im, x: [im.total_variation(x), im.image_gradients(x), im.sobel_edges(x)],
    pixels(2, 3, 4, 2),
)

CORNERS = pixels(40, 2) / 2
CANDIDATES = np.concatenate([CORNERS + 0.2 + pixels(40, 2) / 2, CORNERS], 1), pixels(40)
on(
    "suppression",
    lambda im, boxes, scores: [
        im.non_max_suppression(boxes, scores, 30),
        im.non_max_suppression(boxes, scores, 4, 0.2, 0.3),
        im.non_max_suppression_padded(boxes, scores, 12, 0.2, pad_to_max_output_size=True),
        im.non_max_suppression_with_scores(boxes, scores, 9, 0.7, 0.2, soft_nms_sigma=0.5),
    ],
    *CANDIDATES,
    order=0,
    atol=1e-6,
)
on(
    "suppression/at_threshold",
    lambda im, boxes: [
        im.non_max_suppression(boxes, [3.0, 2, 1], 3, *o) for o in [(0.5,), (0.0,), (1.0, 1.0)]
    ],
    [[0.0, 0, 1, 2], [0, 0, 1, 1], [5, 5, 6, 6]],
)
on(
    "suppression/overlaps",
    lambda im, overlaps, scores: im.non_max_suppression_overlaps(overlaps, scores, 5, 0.75),
    np.maximum(np.round(pixels(8, 8) * 4) / 4, np.eye(8, dtype="float32")),
    pixels(8),
)
BY_CLASS = CANDIDATES[0].reshape(2, 20, 1, 4), pixels(2, 20, 3)
on(
    "suppression/combined",
    lambda im: [
        im.combined_non_max_suppression(*BY_CLASS, 2, 7, 0.3, 0.1, pad_per_class=flag)
        for flag in (False, True)
    ],
)
for depth in 1, 3:
    on(
        f"draw/{depth}",
        lambda im, x, boxes: im.draw_bounding_boxes(x, boxes),
        pixels(1, 9, 8, depth),
        np.float32([[*BOXES, [-0.3, 0.4, 0.5, 1.4], *CANDIDATES[0][:7, [2, 3, 0, 1]]]]),
        order=0,
    )
on(
    "distorted_box",
    lambda im, size: tuple(im.sample_distorted_bounding_box(size, [BOXES[:1]])),
    [40, 50, 3],
    values=False,
    order=0,
)
