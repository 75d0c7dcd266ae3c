"""Generated code on other processors, in later processes, and on the pool's threads."""

import concurrent.futures
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from headrace import tf
from headrace.native import (
    code,
    compiler,
    contraction,
    panels,
    products,
    spectra,
    target,
    transposing,
    winograd,
)

#: It checks a step that has products, reductions, functions and rows against NumPy.
STEP = """
import numpy as np
from headrace import tf

x, ids = tf.placeholder(tf.float32, [None, None]), tf.placeholder(tf.int32, [None])
y = tf.nn.softmax(tf.tanh(tf.matmul(tf.gather(x, ids), x, transpose_b=True) / 9))
session = tf.Session()

def check(rows=203, columns=77):
    a, at = np.random.default_rng(rows).normal(size=(rows, columns)), np.arange(rows)[::-2]
    wanted = np.exp(np.tanh(a[at] @ a.T / 9))
    wanted /= wanted.sum(1, keepdims=True)
    np.testing.assert_allclose(session.run(y, {x: a, ids: at}), wanted, 1e-4)

check(), check(5, 3), check(301, 130)
"""


def run(program, **variables):
    environment = {**os.environ, "HEADRACE_EXECUTOR": "native", **variables}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("name", ["sse2", "avx2"])
def test_narrower_vectors(name):
    if not target.llvm().get_host_cpu_features().get(name):
        pytest.skip(f"this processor lacks {name}")
    convolutions = f"""
import sys; sys.path[:0] = {[str(Path(__file__).parent), str(Path(__file__).parents[1])]}
import test_convolutions as each
each.check([each.LARGE["plain"][0]], each.LARGE["plain"][1])
each.check([(2, 19, 17, 21)], (3, 3, 1, 21), [2, 2])
"""
    done = run(STEP + convolutions, HEADRACE_NATIVE_TARGET=name, HEADRACE_THREADS="3")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["avx512", "neon"])
def test_convolutions_in_the_tiles_of_other_processors(name):
    """LLVM makes their vectors out of this processor's."""
    program = f"""
import sys; sys.path[:0] = {[str(Path(__file__).parent), str(Path(__file__).parents[1])]}
import pytest, test_convolutions as each
from headrace.native import panels, target

other, panels._in_order = target.KNOWN[{name!r}], lambda vector: vector
target.Target.vector_bytes, target.Target.registers = other.vector_bytes, other.registers
for shape, *others in each.LARGE.values():
    each.check([shape], *others)
each.check([(3, 40, 40, 300)], (1, 1, 300, 530))
for seed in range(10):
    with pytest.MonkeyPatch.context() as patch:
        each.test_any_convolution_is_right_and_stays_in_its_arrays(seed, patch)
"""
    done = run(program)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("name", "machine"), [("avx512", 62), ("neon", 183)])
def test_code_is_assembled_for_other_processors(monkeypatch, name, machine):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "native")
    writers, load = [], compiler._loaded
    monkeypatch.setattr(compiler, "_loaded", lambda write: writers.append(write) or load(write))
    x = tf.placeholder(tf.float32, [None, 19])
    y = tf.reduce_max(tf.erf(tf.log(x) * tf.exp(x)) + len(name) * tf.tanh(x), 1)
    tf.Session().run(tf.cast(y, tf.int32) + len(name), {x: np.ones((3, 19))})

    target.llvm().initialize_all_targets()
    target.llvm().initialize_all_asmprinters()
    chosen, objects = target.KNOWN[name], []

    def assemble(write):
        objects.append(compiler.assembled(code.Function.written_by(write), chosen))

    monkeypatch.setattr(target, "current", lambda: chosen)
    monkeypatch.setattr(compiler, "_loaded", assemble)
    for write in writers:
        assemble(write)
    dtype, schemes = np.dtype("float32"), (spectra.Scheme(4, 3),) * 2
    wanted = [transposing.task(4)]
    wanted += [
        products.launch(dtype, way, [1] * 5, [1] * 4, [1] * 4)[0] for way in ("rows", "dots")
    ]
    for flag in (False, True):
        tile = panels.tile_for(dtype, chosen, is_columnwise=flag)
        wanted += contraction.addresses(tile, (not flag, True, flag, *[True] * 4))
        wanted += [winograd._convolve.entry(tile=panels.tile_for(dtype, chosen), is_gradient=flag)]
        wanted += [spectra.address(dtype, schemes, r, flag) for r in ("input", "filter", "output")]
    for compile, arguments in set(filter(None, wanted)):
        compile(*arguments)
    assert len(objects) > 20
    assert {content[18] for content in objects} == {machine}  # ELF's e_machine


@pytest.mark.parametrize("name", ["avx2", "avx512", "neon"])
def test_a_products_sums_stay_in_registers(monkeypatch, name):
    target.llvm().initialize_all_targets()
    target.llvm().initialize_all_asmprinters()
    chosen = target.KNOWN[name]
    monkeypatch.setattr(target, "current", lambda: chosen)
    tile = panels.tile_for(np.dtype("float32"), chosen)
    text = code.Function.written_by(
        lambda f: panels.panel.write([int] * panels.WORDS, {"tile": tile}, f)
    )
    machine = compiler._machine(chosen)
    assembly = machine.emit_assembly(
        compiler._simplified(target.llvm().parse_assembly(text), machine)
    )
    loop = max(assembly.split("\n.LBB"), key=lambda block: len(re.findall("vfmadd|fmla", block)))
    loop = re.split(r"\n\s+(?:j|b\.)", loop)[0]
    assert len(re.findall("vfmadd|fmla", loop)) == tile.round * tile.rows * tile.vectors
    assert not re.search(r"mm\d+, \S*\(%r[sb]p\)|st[rp]\s+q", loop)


def test_many_kernels_read_the_cache_folder_once(monkeypatch, tmp_path):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "native")
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HEADRACE_CACHE_MB", "64")
    scans, scan = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: scans.append(folder) or scan(folder))
    x, session = tf.placeholder(tf.int32, [None]), tf.Session()
    for factor in range(7001, 7011):  # an integer is part of its kernel
        assert session.run(x * factor, {x: [1, 2]}).tolist() == [factor, 2 * factor]
    assert scans == [tmp_path / "programs"] and len(os.listdir(scans[0])) >= 10


def test_a_later_process_assembles_nothing(tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path), "HEADRACE_CACHE_MB": "64"}
    refusing = "from headrace.native import compiler; compiler.assembled = lambda *_: exit(3)\n"
    assert run(refusing + STEP, **cache).returncode == 3
    assert run(STEP, **cache).returncode == 0
    assert run(refusing + STEP, **cache).returncode == 0


def test_a_forked_child_has_a_pool_of_its_own():
    forking = "import os\nif not os.fork():\n    check(); os._exit(7)\nprint(os.wait()[1] >> 8)"
    assert run(STEP + forking, HEADRACE_THREADS="2").stdout == "7\n"


def test_an_interrupted_compile_is_collected_safely():
    program = """
import gc
from headrace.native import compiler

def interrupt(module):
    raise KeyboardInterrupt

verify, compiler.llvm().ModuleRef.verify = compiler.llvm().ModuleRef.verify, interrupt
for _ in range(20):
    try:
        compiler.compiled(lambda function: function.start)
    except KeyboardInterrupt as error:
        error.itself = error
    gc.collect()
compiler.llvm().ModuleRef.verify = verify
print(bool(compiler.compiled(lambda function: function.start)))
"""
    assert run(program, HEADRACE_CACHE_MB="0").stdout == "True\n"


def test_a_fork_while_threads_compile():
    program = """
import functools, os, threading, warnings
from headrace.native import compiler, kernels, workers

def check(numbers):
    adders = [functools.partial(lambda n, function: function.start + n, n) for n in numbers]
    addresses = workers.results([functools.partial(compiler.compiled, each) for each in adders])
    assert [kernels.Entry(at)(b"", 5, 0) for at in addresses] == [n + 5 for n in numbers]

warnings.simplefilter("ignore")
check(range(3))
thread = threading.Thread(target=check, args=[range(300)])
thread.start()
for _ in range(5):
    if not os.fork():
        check(range(-4, 0)); os._exit(7)
    print(os.wait()[1] >> 8)
"""
    done = run(program, HEADRACE_THREADS="3", HEADRACE_CACHE_MB="0")
    assert (done.stdout, done.stderr) == ("7\n" * 5, "")


@pytest.mark.parametrize(
    ("variable", "advice"),
    [("HEADRACE_THREADS", "a number of threads"), ("HEADRACE_NATIVE_TARGET", "unset it")],
)
def test_a_bad_setting_is_explained(variable, advice):
    assert advice in run(STEP, **{variable: "many"}).stderr


def test_threads_share_a_session(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "native")
    exec(STEP, scope := {})
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert len(list(threads.map(scope["check"], range(150, 250)))) == 100
