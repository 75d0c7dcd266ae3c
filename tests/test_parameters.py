"""An optional parameter is honoured or refused, unless it is listed here with its reason."""

import ast
import itertools
from pathlib import Path

import pytest

import headrace
from headrace import tf
from headrace.lib.train.saved_model.loader import SavedModelLoader

# In each table, the parameters and then the functions that leave them unread.

# They say how fast, in how much memory or where, and Headrace's result is right for any value.
SPEED_HINTS = {
    "parallel_iterations swap_memory": (
        "map_fn scan foldl foldr dynamic_rnn bidirectional_dynamic_rnn raw_rnn dynamic_decode"
        " stack_bidirectional_dynamic_rnn"
    ),
    "swap_memory": "while_loop",
    "clear_after_read colocate_with_first_write_call": "TensorArray.__init__",
    "hostmem": "While For",
    "rewrite_with_while": "For",
    "config": "partitioned_call",
    "experimental_relax_shapes experimental_compile": "function",
    "separate_compiled_gradients": "jit_scope",
    "a_is_sparse b_is_sparse": "matvec",
    "unique": "ctc_loss_v2",
    "mean_close_to_zero": "group_norm",
    "sloppy": "make_csv_dataset parallel_interleave",
    "sloppy_ordering": "make_batched_features_dataset",
    "buffer_output_elements prefetch_input_elements": "parallel_interleave",
    "source_device": "copy_to_device",
    "queue_capacity": "numpy_input_fn pandas_input_fn",
    "feature_queue_capacity num_enqueue_threads": "read_keyed_batch_features",
    "max_queue": "FileWriter.__init__",
}

# The caller passes them to every implementation, and these have no use for them.
INTERFACES = {
    "path target": "PackageAlias.find_spec FormerModuleFinder.find_spec",
    "target": "TensorFlowFinder.find_spec",
    "owner": "Function.__get__",
    "copy": "_Unread.__array__ Array.__array__",
    "align copy": "_PendingDtype.__init__",
    "file": "load_source",  # imp's, which is the open file of `pathname`
    "version": "headrace",  # typer's callback acts on it
    "context": "_read",
    "weight_collections trainable": (
        "CategoricalColumn.sparse NumericColumn.dense BucketizedColumn.dense"
        " SequenceNumericColumn.sequence RealValuedColumn.dense"
    ),
    "session": "BaseMonitor.end SummarySaverHook.end",
    "inputs": "_BatchNorm.add_update",
    "scope": "_OneStep.__call__",
    "mask": "Masking.compute_mask Embedding.compute_mask Dot.compute_mask",
    "name": (
        "_between_independents _between_bernoullis _between_classes _between_normals"
        " _between_gaussians _between_gammas _between_dirichlets _between_betas"
    ),
    "partition_info": "filler.fill",
    "**": (
        "Layer.call TrainingHelper.sample TrainingHelper.next_inputs _is_positional"
        " create_partitioned_variables sparse_split"
    ),
}

# Seen by running 1.15.5 with other values.
IGNORED_BY_TENSORFLOW = {
    "validate_indices": "gather embedding_lookup",
    "stable": "argsort",
    "shift": "moments",
    "op_def compute_shapes": "Graph.create_op",
    "partition_info": (
        "Zeros.__call__ Ones.__call__ Constant.__call__ RandomUniform.__call__"
        " RandomNormal.__call__ TruncatedNormal.__call__ Orthogonal.__call__"
        " _OrthogonalKernel.__call__ variance_scaling_initializer._initializer"
    ),
    "unused_y": (
        "VocabularyProcessor.fit VocabularyProcessor.fit_transform CategoricalProcessor.fit"
        " CategoricalProcessor.fit_transform"
    ),
    "export_scope": "HParams.to_proto",
    "import_scope": "HParams.from_proto",
    "checkpoint_version": "freeze_graph_with_def_protos",
    "size test_with_fake_data": "load_dataset",  # but for "dbpedia", which is refused
}

# They steer a part that the docs say Headrace lacks, and the default asks for it.
FOR_ABSENT_PARTS = {
    "reset_test assert_no_eager_garbage": "run_in_graph_and_eager_modes",
    "export_to_tpu export_saved_model_api_version": "TPUEstimator.__init__",
    "zone project credentials service discovery_url": "TPUClusterResolver.__init__",
    "task_type task_id rpc_layer": "TPUClusterResolver.master",
    "task_type task_id config_proto": "TPUClusterResolver.num_accelerators",
}


def listed():
    return {
        (function, parameter)
        for table in (SPEED_HINTS, INTERFACES, IGNORED_BY_TENSORFLOW, FOR_ABSENT_PARTS)
        for parameters, functions in table.items()
        for function in functions.split()
        for parameter in parameters.split()
    }


def reads(node, name):
    match node:
        case ast.Name(id=read, ctx=ast.Load()) | ast.AugAssign(target=ast.Name(id=read)):
            if read in (name, "locals"):
                return True
        case ast.FunctionDef(args=inner) | ast.Lambda(args=inner):
            if any(getattr(part, "arg", None) == name for part in ast.iter_child_nodes(inner)):
                return reads(inner, name)  # in a default, since the body has its own
    return any(reads(child, name) for child in ast.iter_child_nodes(node))


def unread_by(function):
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    optional = positional[len(positional) - len(arguments.defaults) :]
    optional += itertools.compress(arguments.kwonlyargs, arguments.kw_defaults)
    body = function.body if isinstance(function.body, list) else [function.body]
    for argument in filter(None, (*optional, arguments.kwarg)):
        if not any(reads(part, argument.arg) for part in body):
            yield "**" if argument is arguments.kwarg else argument.arg


def declares_or_refuses(node):
    if isinstance(node, ast.ClassDef):
        return "Protocol" in map(ast.unparse, node.bases)
    first = node.body[-1] if len(node.body) == 1 + bool(ast.get_docstring(node)) else None
    marks = " ".join(map(ast.unparse, node.decorator_list))
    return isinstance(first, ast.Raise) or "abstractmethod" in marks or "overload" in marks


def unread(node, scope=""):
    """Pairs of a function and a parameter. A lambda has the name of what it stands in."""
    for child in ast.iter_child_nodes(node):
        name = scope
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            if declares_or_refuses(child):
                continue
            name = f"{scope}.{child.name}".lstrip(".")
        elif isinstance(child, ast.Assign) and not scope:
            name = ast.unparse(child.targets[0])
        if isinstance(child, ast.FunctionDef | ast.Lambda):
            yield from ((name, parameter) for parameter in unread_by(child))
        yield from unread(child, name)


def test_the_unread_parameters_are_those_listed():
    paths = Path(headrace.__file__).parent.rglob("*.py")
    found = {pair for path in paths for pair in unread(ast.parse(path.read_bytes()))}
    assert not found - listed(), "Honour or refuse these, or list them with their reason."
    assert not listed() - found, "These are read now, or gone: take them off the list."


def test_the_search_sees_through_del_and_inner_functions():
    source = """
def f(needed, used=1, deleted=2, *, hidden=3, **swallowed):
    del deleted
    return used, lambda hidden: hidden
"""
    assert list(unread(ast.parse(source))) == [("f", "deleted"), ("f", "hidden"), ("f", "**")]


def test_create_op_checks_input_types():
    create, inputs = tf.get_default_graph().create_op, [tf.constant(1.0)]
    assert create("Neg", inputs, [tf.float32], input_types=[tf.float32]).type == "Neg"
    with pytest.raises(TypeError, match="are not compatible with expected types"):
        create("Neg", inputs, [tf.float32], input_types=[tf.int32])


def test_variables_in_the_import_scope_need_a_saver(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        weight = tf.Variable(3.0)
        session.run(weight.initializer)
        tf.saved_model.simple_save(session, tmp_path / "model", {"x": weight}, {"y": weight})
    loader, session = SavedModelLoader(tmp_path / "model"), tf.Session()
    loader.load_graph(session.graph, ["serve"], import_scope="a")
    loader.restore_variables(session, None, "b")
    with pytest.raises(ValueError, match=r"No tf\.train\.Saver object was passed"):
        loader.restore_variables(session, None, "a")
