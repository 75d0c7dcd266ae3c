"""Printing what a checkpoint holds."""

from __future__ import annotations

from headrace.base.escaping import escape_controls, one_line
from headrace.base.files import AnyPath
from headrace.lib.train.saving.reading import CheckpointReader


def print_tensors_in_checkpoint_file(
    file_name: AnyPath, tensor_name: str | None, all_tensors: bool, all_tensor_names: bool = False
) -> None:
    """Print every value, every name, one value, or else each tensor's type and shape."""
    reader = CheckpointReader(file_name)
    if not (all_tensors or all_tensor_names or tensor_name):
        print(escape_controls(reader.debug_string().decode()))
        return
    everything = all_tensors or all_tensor_names
    for name in reader.get_variable_to_shape_map() if everything else [str(tensor_name)]:
        print("tensor_name: ", one_line(name))
        if all_tensors or not everything:
            print(reader.get_tensor(name))
