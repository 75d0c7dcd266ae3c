"""The examples' steps are each one program, which lowers for CUDA and TPU without either here."""

import runpy
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from tracing import executors

import headrace
from headrace import tf

EXAMPLES = Path(__file__).parents[2] / "examples"


def word2vec(example):
    training = example["build_training"](500, batch_size=16, block_size=10)
    words = np.arange(160, dtype=np.int32).reshape(10, 16)
    return training.loss, {training.words: words, training.contexts: words + 1}


def digits(example):
    model = example["build_model"](28)
    feeds = {model.images: np.ones((4, 28, 28), np.float32), model.labels: np.arange(4, dtype="i4")}
    return [model.train, model.loss], {**feeds, model.training: np.True_}


@pytest.fixture
def built(request, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", tf)
    monkeypatch.delenv("HEADRACE_EXECUTOR", raising=False)
    fetches, feeds = request.param(runpy.run_path(str(EXAMPLES / f"{request.param.__name__}.py")))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        yield session, fetches, feeds


@pytest.mark.parametrize("built", [word2vec], indirect=True)
def test_the_word2vec_loop_is_one_program(built):
    assert executors(*built) == ["xla"]


@pytest.mark.parametrize(("platform", "target"), [("gpu", "cuda"), ("tpu", "tpu")])
@pytest.mark.parametrize("built", [word2vec, digits], indirect=True)
def test_it_lowers_with_no_call_to_the_host(built, platform, target):
    session, fetches, feeds = built
    function, state = headrace.to_jax(fetches, list(feeds), session, platform)
    exported = jax.export.export(jax.jit(function), platforms=[target])(state, *feeds.values())
    code = exported.mlir_module()
    assert exported.platforms == (target,)
    assert "stablehlo.dot_general" in code and "stablehlo.sqrt" in code  # the model, and Adam
    assert not any(word in code for word in ("callback", "stablehlo.send", "stablehlo.outfeed"))
