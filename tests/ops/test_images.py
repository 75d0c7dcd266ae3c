"""What TensorFlow's recordings cannot show of `tf.image`."""

import numpy as np
import pytest

from headrace import tf

NOISE = np.random.default_rng(0).integers(0, 256, (64, 48, 3), np.uint8)


def run(fetches):
    with tf.Session() as session:
        return session.run(fetches)


def test_random_windows_keep_to_their_limits():
    options = {"aspect_ratio_range": [0.5, 2], "area_range": [0.1, 0.6], "min_object_covered": 0.5}
    box = [[[0.25, 0.25, 0.5, 0.5]]]
    window = tf.image.sample_distorted_bounding_box([80, 120, 3], box, seed=1, **options)
    with tf.Session() as session:
        draws = [session.run(window) for _ in range(100)]
    assert len({tuple(draw.begin) for draw in draws}) > 50
    for (top, left, _), (height, width, _), _ in draws:
        assert 0.1 <= height * width / (80 * 120) <= 0.6
        assert 0.49 <= width / height <= 2.01
        assert top + height <= 80 and left + width <= 120
        covered = (min(top + height, 40) - max(top, 20)) * (min(left + width, 60) - max(left, 30))
        assert covered >= 0.5 * 20 * 30


def test_a_cut_jpeg_is_recovered_if_enough_is_left():
    whole = run(tf.image.encode_jpeg(NOISE))
    cut = whole[: len(whole) * 2 // 3]

    accurate = run(tf.image.decode_jpeg(whole, dct_method="INTEGER_ACCURATE"))

    def recovered(fraction):
        return run(tf.image.decode_jpeg(cut, 3, 1, True, True, fraction))

    np.testing.assert_array_equal(recovered(0.4)[:15], accurate[:15])
    with pytest.raises(tf.errors.InvalidArgumentError, match="acceptable_fraction"):
        recovered(0.9)


def test_damaged_files_fail_cleanly():
    rng, contents = np.random.default_rng(1), tf.placeholder(tf.string, [])
    image, refused = tf.image.decode_image(contents), 0
    with tf.Session() as session:
        for whole in session.run([tf.image.encode_png(NOISE), tf.image.encode_jpeg(NOISE)]):
            for place in rng.integers(0, 200, 40):
                for data in whole[:place], whole[:place] + b"\7" + whole[place + 1 :]:
                    try:
                        assert session.run(image, {contents: data}).ndim == 3
                    except tf.errors.InvalidArgumentError:
                        refused += 1
    assert refused >= 80


def test_lower_quality_loses_more():
    images = run([tf.image.adjust_jpeg_quality(NOISE, quality) for quality in (5, 95)])
    low, high = (np.abs(image.astype(int) - NOISE).mean() for image in images)
    assert low > high > 0


def test_a_missing_image_does_not_look_like_the_end_of_the_data(executor):
    crops = tf.image.crop_and_resize(tf.ones([1, 3, 3, 1]), [[0.0, 0, 1, 1]], [1], [2, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="box_index has values outside"):
        run(crops)


def test_a_flat_image_stays_exactly_flat(executor):
    white = tf.placeholder_with_default(np.full((1, 7, 9, 1), 255, np.uint8), None)
    resized = tf.image.resize_bilinear(white, [11, 31])
    crop = tf.image.crop_and_resize(white, [[0.0, 0, 1, 1]], [0], [11, 31])
    np.testing.assert_array_equal(run([resized, crop]), 255)
