"""The MNIST digits, as `tensorflow.examples.tutorials.mnist.input_data` serves them."""

from typing import Any, BinaryIO

import numpy as np

from headrace.base import dtypes, files
from headrace.graph.defaults import get_default_graph
from headrace.lib.contrib.datasets import idx
from headrace.lib.contrib.datasets.base import Datasets

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"

_FILE_RANKS = {
    "train-images-idx3-ubyte.gz": idx.IMAGE_RANK,
    "train-labels-idx1-ubyte.gz": idx.LABEL_RANK,
    "t10k-images-idx3-ubyte.gz": idx.IMAGE_RANK,
    "t10k-labels-idx1-ubyte.gz": idx.LABEL_RANK,
}
_CLASSES = 10
_PIXELS = 28 * 28
_FAKE_EXAMPLES = 10000
_SEED_LIMIT = 2**31 - 1


class DataSet:
    """Images and their labels, served in batches that are reshuffled for each epoch.

    As in TensorFlow, making one reseeds NumPy's global generator, which it shuffles with: from
    `seed`, or else the graph's seed, or else at random. Programs read and set the underscored
    attributes, so those have TensorFlow's names.
    """

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        seed = get_default_graph().seed if seed is None else seed
        np.random.seed(None if seed is None else seed % _SEED_LIMIT)
        dtype = dtypes.as_dtype(dtype).base_dtype
        if dtype not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"Invalid image dtype {dtype!r}, expected uint8 or float32")
        self.one_hot = one_hot
        self._num_examples = _FAKE_EXAMPLES if fake_data else len(images)
        self._images = images if fake_data else _prepared(images, labels, dtype, reshape)
        self._labels = labels
        self._epochs_completed = 0
        self._index_in_epoch = 0

    @property
    def images(self) -> Any:
        return self._images

    @property
    def labels(self) -> Any:
        return self._labels

    @property
    def num_examples(self) -> int:
        return self._num_examples

    @property
    def epochs_completed(self) -> int:
        return self._epochs_completed

    def next_batch(
        self, batch_size: int, fake_data: bool = False, shuffle: bool = True
    ) -> tuple[Any, Any]:
        """The next images and labels. A batch that ends one epoch is filled from the next."""
        if fake_data:
            label = [1] + [0] * (_CLASSES - 1) if self.one_hot else 0
            return [[1] * _PIXELS] * batch_size, [label] * batch_size
        if shuffle and self._epochs_completed == self._index_in_epoch == 0:
            self._shuffle()
        if self._index_in_epoch + batch_size <= self._num_examples:
            return self._take(self._index_in_epoch + batch_size)
        shortfall = self._index_in_epoch + batch_size - self._num_examples
        old_images, old_labels = self._take(self._num_examples)
        self._epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle()
        new_images, new_labels = self._take(shortfall)
        return np.concatenate([old_images, new_images]), np.concatenate([old_labels, new_labels])

    def _take(self, end: int) -> tuple[Any, Any]:
        start, self._index_in_epoch = self._index_in_epoch, end
        return self._images[start:end], self._labels[start:end]

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self.images[order], self.labels[order]


def _prepared(images: Any, labels: Any, dtype: dtypes.DType, reshape: bool) -> np.ndarray:
    if len(images) != len(labels):
        raise ValueError(f"There are {len(images)} images but {len(labels)} labels.")
    if reshape:
        if images.ndim != 4 or images.shape[3] != 1:
            raise ValueError(
                f"reshape=True flattens images of shape [count, rows, columns, 1], not "
                f"{list(images.shape)}. Pass reshape=False to keep them as they are."
            )
        images = images.reshape(len(images), images.shape[1] * images.shape[2])
    if dtype is dtypes.float32:
        return np.multiply(images, np.float32(1 / 255), dtype=np.float32)
    return images


def dense_to_one_hot(labels_dense: Any, num_classes: int) -> np.ndarray:
    one_hot = np.zeros((len(labels_dense), num_classes))
    one_hot[np.arange(len(labels_dense)), np.ravel(labels_dense)] = 1
    return one_hot


def extract_images(f: BinaryIO) -> np.ndarray:
    """The images in an open file, as uint8 of shape [count, rows, columns, 1]."""
    return idx.decode_file(f.read(), idx.IMAGE_RANK, f.name)[..., np.newaxis]


def extract_labels(f: BinaryIO, one_hot: bool = False, num_classes: int = _CLASSES) -> np.ndarray:
    labels = idx.decode_file(f.read(), idx.LABEL_RANK, f.name)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


def read_data_sets(
    train_dir: files.AnyPath,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str = DEFAULT_SOURCE_URL,
) -> Datasets:
    """Read the four files in `train_dir`, downloading any that are missing.

    The first `validation_size` training examples become the validation set.
    """
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in range(3)))
    images, labels, test_images, test_labels = idx.obtain(
        files.as_path(train_dir), _FILE_RANKS, source_url or DEFAULT_SOURCE_URL
    )
    if not 0 <= validation_size <= len(images):
        raise ValueError(
            f"Validation size should be between 0 and {len(images)}. Received: {validation_size}."
        )

    def data_set(images: np.ndarray, labels: np.ndarray) -> DataSet:
        labels = dense_to_one_hot(labels, _CLASSES) if one_hot else labels
        return DataSet(images[..., np.newaxis], labels, False, one_hot, dtype, reshape, seed)

    return Datasets(
        train=data_set(images[validation_size:], labels[validation_size:]),
        validation=data_set(images[:validation_size], labels[:validation_size]),
        test=data_set(test_images, test_labels),
    )


def load_mnist(train_dir: files.AnyPath = "MNIST-data") -> Datasets:
    return read_data_sets(train_dir)
