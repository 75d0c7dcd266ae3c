"""The CTC loss and its decoders."""

import numpy as np
from oracle import case, floats

LOGITS = floats(7, 3, 5)
LENGTHS = [7, 4, 6]
LABELS = [[0, 1, 1, 3], [2], [3, 3, 0]]


def sparse(tf, rows, is_fed=False):
    indices = [[i, j] for i, row in enumerate(rows) for j in range(len(row))]
    values = sum(rows, [])  # noqa: RUF017
    if is_fed:
        indices = tf.placeholder_with_default(np.int64(indices), [None, 2])
        values = tf.placeholder_with_default(values, [None])
    return tf.SparseTensor(indices, values, [len(rows), max(map(len, rows))])


def loss(name, rows=LABELS, lengths=LENGTHS, raises=False, is_fed=False, **options):
    case(
        "loss/" + name,
        lambda tf, x, n: tf.nn.ctc_loss(sparse(tf, rows, is_fed), x, n, **options),
        LOGITS if options.get("time_major", True) else LOGITS.transpose(1, 0, 2),
        lengths,
        raises=raises,
        atol=1e-5,
    )


loss("plain")
loss("ragged", is_fed=True, time_major=False)
loss("collapsed", preprocess_collapse_repeated=True)
loss("unmerged", ctc_merge_repeated=False)
loss("ends_in_blanks", [[0, 4, 4], [1], [2, 9]])
loss("no_path", [[1], [0, 0, 0], [2]])
loss("skipped", lengths=[3, 0, 6], ignore_longer_outputs_than_inputs=True)
loss("too_long", lengths=[3, 4, 6], raises="Not enough time for target transition sequence")
loss("inner_blank", [[0, 4, 1], [1], [2]], raises="Saw a non-null label")
loss("negative", [[0, -1], [1], [2]], raises="All labels must be nonnegative")
loss("past_the_end", lengths=[8, 4, 6], raises="sequence_length(0) <= 7")


@case("loss/v2", LOGITS, np.int32([[1, 4, 4, 0], [3, 0, 0, 0], [0] * 4]), names=False, atol=1e-5)
def _(tf, x, labels):
    whole = [7, 7, 7]  # TensorFlow's dense loss gives a gradient to frames past the end
    return (
        tf.nn.ctc_loss_v2(labels, x, [3, 1, 0], whole),
        tf.nn.ctc_loss_v2(labels, x, [4, 2, 1], whole, blank_index=2),
        tf.nn.ctc_loss_v2(sparse(tf, LABELS), x, None, LENGTHS, blank_index=-1),
    )


case(
    "greedy",
    lambda tf, x, n: [tf.nn.ctc_greedy_decoder(x, n, merge) for merge in (True, False)],
    floats(9, 3, 3),
    [9, 0, 6],
    order=0,
)
case(
    "beam",
    lambda tf, x, n: [
        tf.nn.ctc_beam_search_decoder(x, n, top_paths=3),
        tf.nn.ctc_beam_search_decoder_v2(x, n, beam_width=4, top_paths=2),
    ],
    2 * floats(12, 3, 4),
    [12, 2, 9],
    order=0,
    atol=1e-5,
)
case(
    "beam/too_narrow",
    lambda tf, x: tf.nn.ctc_beam_search_decoder(x, LENGTHS, 2, 3),
    LOGITS,
    raises="requested more paths",
)
case(
    "labels",
    lambda tf, x: [tf.nn.collapse_repeated(x, [5, 4]), tf.nn.ctc_unique_labels(x)],
    [[1, 1, 2, 2, 1], [4, 2, 3, 4, 5]],
    names=False,
)
