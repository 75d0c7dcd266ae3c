"""TF32, determinism and the choice of platforms, for a posed GPU and for the CPU."""

import jax
import numpy as np
import pytest

from headrace import tf
from headrace.runtime.xla import backends

VARIABLES = "HEADRACE_TF32", "TF_DETERMINISTIC_OPS", "TF_CUDNN_DETERMINISTIC"


@pytest.fixture
def compiled(gpu, monkeypatch):
    """Runs a product and a convolution in a new session. Gives each program's text and options."""
    programs, compile_lowered = [], jax.stages.Lowered.compile

    def noted(lowered, compiler_options):
        programs.append((lowered.as_text(), compiler_options))
        return compile_lowered(lowered, compiler_options)

    monkeypatch.setattr(jax.stages.Lowered, "compile", noted)
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)

    def run(device):
        programs.clear()
        with tf.device(device):
            x = tf.placeholder(tf.float32, [1, 4, 4, 2])
            image = tf.nn.conv2d(x, tf.ones([3, 3, 2, 2]), [1, 1, 1, 1], "VALID")
            y = tf.matmul(tf.reshape(image, [1, 8]), tf.ones([8, 3]))
        assert tf.Session().run(y, {x: np.ones(x.shape)}).tolist() == [[144] * 3]
        return list(programs)

    return run


def precisions(text):
    lines = [line for line in text.splitlines() if "dot_general" in line or "convolution" in line]
    return ["HIGHEST" if "HIGHEST" in line else "HIGH" if "HIGH" in line else "" for line in lines]


def test_tf32_is_allowed_only_when_asked_for_and_only_on_a_gpu(compiled, monkeypatch):
    assert precisions(compiled("/gpu:0")[0][0]) == ["HIGHEST"] * 2
    monkeypatch.setenv("HEADRACE_TF32", "1")
    assert precisions(compiled("/gpu:0")[0][0]) == ["HIGH"] * 2
    assert set(precisions(compiled("/cpu:0")[0][0])) == {"HIGHEST"}


@pytest.mark.parametrize(("name", "value"), [(VARIABLES[1], "1"), (VARIABLES[2], "true")])
def test_determinism_is_asked_of_xla(compiled, monkeypatch, name, value):
    assert "xla_gpu_deterministic_ops" not in compiled("/gpu:0")[0][1]
    monkeypatch.setenv(name, value)
    assert compiled("/gpu:0")[0][1]["xla_gpu_deterministic_ops"] is True
    assert "xla_gpu_deterministic_ops" not in compiled("/cpu:0")[0][1]


@pytest.mark.parametrize("name", VARIABLES)
def test_a_stored_program_is_not_used_under_another_setting(compiled, monkeypatch, tmp_path, name):
    monkeypatch.setenv("HEADRACE_CACHE_MB", "10")
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    counts = []
    for value in "0011":
        monkeypatch.setenv(name, value)
        counts.append(len(compiled("/gpu:0")))
    assert counts == [1, 0, 1, 0]


@pytest.mark.parametrize("name", VARIABLES)
def test_a_bad_value_is_refused_when_the_session_opens(monkeypatch, name):
    monkeypatch.setenv(name, "maybe")
    with pytest.raises(ValueError, match=f"{name} is 'maybe'; set it to 1 or 0"):
        tf.Session()


def test_a_session_opens_where_jax_lists_no_cpu(gpu, monkeypatch):
    posed = backends.devices
    monkeypatch.setattr(backends, "devices", lambda kind: [] if kind == "cpu" else posed(kind))
    assert tf.Session().run(tf.constant(2) * 3) == 6
