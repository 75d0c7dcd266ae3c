"""Runs under TensorFlow, and answers the pickled calls of `compare.py` on its standard input."""

import pickle
import sys

import tensorflow as tf


def main():
    if tf.__version__ != "1.15.5":
        sys.exit(f"The reference is TensorFlow 1.15.5, and this is {tf.__version__}")
    tf.compat.v1.logging.set_verbosity("ERROR")
    answer = None
    while True:
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        answer = function(tf, *arguments)


if __name__ == "__main__":
    main()
