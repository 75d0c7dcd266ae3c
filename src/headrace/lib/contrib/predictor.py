"""A SavedModel's signature as a Python function."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from typing import Any

from headrace.base.files import AnyPath
from headrace.graph import Graph
from headrace.lib.train.saved_model import loader, signature_constants, signatures, tag_constants
from headrace.runtime.session.session import Session


class Predictor:
    """Call it with a dict of inputs for a dict of outputs."""

    def __init__(self, session: Session, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        self.session, self.graph = session, session.graph
        self.feed_tensors, self.fetch_tensors = inputs, outputs

    def __call__(self, input_dict: Mapping[str, Any]) -> dict[str, Any]:
        if unexpected := sorted(set(input_dict) - set(self.feed_tensors)):
            raise ValueError(
                f"Got unexpected keys in input_dict: {unexpected}. The model takes "
                f"{sorted(self.feed_tensors)}."
            )
        feeds = {self.feed_tensors[key]: v for key, v in input_dict.items() if v is not None}
        return self.session.run(self.fetch_tensors, feeds)

    def __repr__(self) -> str:
        return f"<Predictor from {self.feed_tensors} to {self.fetch_tensors}>"


def from_saved_model(
    export_dir: AnyPath,
    signature_def_key: str | None = None,
    signature_def: Any = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
) -> Predictor:
    """Give a signature, its key, or the names of tensors. `tags` are joined by commas."""
    if (input_names is None) != (output_names is None):
        raise ValueError("input_names and output_names must both be given, or neither.")
    if sum(way is not None for way in (signature_def_key, signature_def, input_names)) > 1:
        raise ValueError("Give at most one of signature_def_key, signature_def and input_names.")
    session = Session(graph=graph or Graph(), config=config)
    meta_graph = loader.load(session, (tags or tag_constants.SERVING).split(","), export_dir)
    if input_names is not None and output_names is not None:
        find: Any = session.graph.get_tensor_by_name
        sides: Any = input_names, output_names
    else:
        key = signature_def_key or signature_constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY
        if (signature := signature_def or meta_graph.signature_def.get(key)) is None:
            raise ValueError(
                f"No SignatureDef with key {key!r} found in {export_dir!s}. It has "
                f"{sorted(meta_graph.signature_def)}."
            )
        sides = signature.inputs, signature.outputs

        def find(info: Any) -> Any:
            return signatures.get_tensor_from_tensor_info(info, session.graph)

    inputs, outputs = ({key: find(item) for key, item in side.items()} for side in sides)
    return Predictor(session, inputs, outputs)


def from_estimator(
    estimator: Any,
    serving_input_receiver_fn: Any,
    output_key: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
) -> Predictor:
    """The latest checkpoint of an Estimator, as it would be served."""
    with tempfile.TemporaryDirectory() as folder:
        exported = estimator.export_saved_model(folder, serving_input_receiver_fn)
        return from_saved_model(exported, output_key, graph=graph, config=config)
