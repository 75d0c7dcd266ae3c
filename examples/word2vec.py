"""Learn word vectors from a text file, and print some words' nearest neighbours.

    headrace run examples/word2vec.py book.txt --words king,love

Skip-gram (Mikolov et al., 2013) with sampled softmax and Adam. Each `Session.run` trains on a
block of batches, in a loop that is compiled as one program: sampling, gradients and updates.
"""

import argparse
import codecs
import collections
import sys
import unicodedata

import numpy as np
import tensorflow as tf

Training = collections.namedtuple("Training", "words contexts loss vectors")

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
COMMON = 1e-3  # words with a greater share of the text than this are thinned out


def guess_encoding(data):
    for mark, encoding in MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero byte of every space and line end.
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if max(even, odd) > len(data) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def split_words(text):
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # A word is made of letters, their marks, and inner apostrophes.
    gaps = {ord(c): " " for c in set(text) - {"'"} if unicodedata.category(c)[0] not in "LM"}
    words = (word.strip("'") for word in text.translate(gaps).lower().split())
    return [word for word in words if word]


def read_words(path, encoding=None):
    """The file's words, in lower case."""
    with open(path, "rb") as file:
        data = file.read()
    encoding = encoding or guess_encoding(data)
    try:
        return split_words(data.decode(encoding))
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text: see byte {error.start}. Name its encoding, as with "
            "--encoding cp1252."
        ) from None


def number_words(words, min_count, max_size):
    """The vocabulary, commonest first as the sampler expects, and the text as places in it."""
    counts = collections.Counter(words).most_common(max_size)
    vocabulary = [word for word, count in counts if count >= min_count]
    if len(vocabulary) < 2:
        raise ValueError(
            f"Of {len(words)} words, fewer than two occur {min_count} times. Use a longer text, "
            "or lower --min_count."
        )
    numbers = {word: number for number, word in enumerate(vocabulary)}
    return vocabulary, np.array([numbers[word] for word in words if word in numbers], np.int64)


def blocks(text, shape, window, rng):
    """Endless pairs of arrays of this shape: words, and for each a word that stands near it."""
    shares = np.bincount(text) / len(text)
    weights = np.minimum(1, np.sqrt(COMMON / shares))[text]
    weights /= weights.max()
    while True:
        kept = text[rng.random_sample(len(text)) < weights]
        places = rng.randint(len(kept), size=shape)
        reach = rng.randint(1, window + 1, shape)  # so that nearer words come up more often
        offsets = rng.randint(1, reach + 1) * rng.choice([-1, 1], shape)
        yield kept[places], kept[(places + offsets) % len(kept)]


def build_training(
    vocabulary_size, width=64, batch_size=512, block_size=100, negatives=64, learning_rate=0.005
):
    """Fetching `loss` trains on the fed block of `words` and `contexts`, and gives its mean."""
    words = tf.placeholder(tf.int64, [block_size, batch_size], "words")
    contexts = tf.placeholder(tf.int64, [block_size, batch_size], "contexts")
    with tf.variable_scope("word2vec", use_resource=True):
        vectors = tf.get_variable("vectors", [vocabulary_size, width])
        weights = tf.get_variable("weights", [vocabulary_size, width])
        biases = tf.get_variable("biases", [vocabulary_size], initializer=tf.zeros_initializer())
    optimizer = tf.train.AdamOptimizer(learning_rate)

    def train_on_block(words, contexts):
        def step(index, total):
            losses = tf.nn.sampled_softmax_loss(
                weights,
                biases,
                labels=tf.expand_dims(contexts[index], 1),
                inputs=tf.nn.embedding_lookup(vectors, words[index]),
                num_sampled=min(negatives, vocabulary_size // 2),
                num_classes=vocabulary_size,
            )
            loss = tf.reduce_mean(losses)
            with tf.control_dependencies([optimizer.minimize(loss)]):
                return index + 1, total + loss

        _, total = tf.while_loop(
            lambda index, total: index < block_size, step, [0, 0.0], parallel_iterations=1
        )
        return total / block_size

    (loss,) = tf.xla.experimental.compile(train_on_block, [words, contexts])
    return Training(words, contexts, loss, vectors)


def nearest(vectors, number, count):
    """The numbers of the words whose vectors point most nearly the way that this word's does."""
    centred = vectors - vectors.mean(0)
    directions = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    order = np.argsort(-directions @ directions[number])
    return order[order != number][:count]


def parse_arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", help="a text file")
    parser.add_argument("--encoding", help="needed only if it is not UTF-8, UTF-16 or UTF-32")
    parser.add_argument("--words", default="", help="words to show, as in king,love")
    parser.add_argument("--blocks", type=positive, default=60, help="of 51,200 pairs each")
    parser.add_argument("--window", type=positive, default=2, help="how far a context reaches")
    parser.add_argument("--min_count", type=positive, default=10, help="rarer words are dropped")
    parser.add_argument("--max_vocabulary", type=positive, default=20000)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args(argv)


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main(argv=None):
    options = parse_arguments(argv)
    try:
        words = read_words(options.text, options.encoding)
        vocabulary, text = number_words(words, options.min_count, options.max_vocabulary)
    except (OSError, LookupError, ValueError) as error:
        sys.exit(str(error))
    # The very commonest words are mostly "the" and its kind.
    shown = split_words(options.words) or vocabulary[len(vocabulary) // 40 :][:48:4]
    unknown = [word for word in shown if word not in vocabulary]
    if unknown:
        sys.exit(f"Absent from the text, or too rare in it to be learnt: {', '.join(unknown)}.")
    print(f"{len(words):,} words, with a vocabulary of {len(vocabulary):,}")

    tf.set_random_seed(options.seed)
    training = build_training(len(vocabulary))
    shape = training.words.shape.as_list()
    pairs = blocks(text, shape, options.window, np.random.RandomState(options.seed))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for block in range(1, options.blocks + 1):
            words, contexts = next(pairs)
            loss = session.run(training.loss, {training.words: words, training.contexts: contexts})
            if block == 1 or block % 10 == 0:
                print(f"step {block * shape[0]:>6}  loss {loss:.3f}", flush=True)
        vectors = session.run(training.vectors)

    for word in shown:
        neighbours = nearest(vectors, vocabulary.index(word), 6)
        print(f"{word}: {', '.join(vocabulary[number] for number in neighbours)}")


if __name__ == "__main__":
    main()
