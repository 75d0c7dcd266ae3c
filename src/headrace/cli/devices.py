"""`headrace devices`: each device, its memory, and who uses it."""

from __future__ import annotations

import dataclasses
import importlib.util
import json

from rich.console import Console
from rich.table import Table
from rich.text import Text

from headrace.base import cuda, hardware
from headrace.base.hardware import Hardware, User, size


def _named() -> list[tuple[str | None, Hardware]]:
    """Each device, with the name by which a program started now would ask for it."""
    gpus = hardware.nvidia_gpus()
    numbers = {gpu.index: number for number, gpu in enumerate(hardware.visible_gpus(gpus))}
    named = [(f"/gpu:{numbers[gpu.index]}" if gpu.index in numbers else None, gpu) for gpu in gpus]
    return [("/cpu:0", hardware.host()), *named, *_tpus()]


def _tpus() -> list[tuple[str, Hardware]]:
    if not importlib.util.find_spec("libtpu"):
        return []
    from headrace.runtime.xla import backends

    return [
        (f"/device:TPU:{index}", Hardware("TPU", index, description, limit, None))
        for index, (limit, description) in enumerate(backends.describe("tpu"))
    ]


def _line(user: User) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in f"{user.owner} {user.command}")
    return f"{size(user.bytes)}: pid {user.pid} {printable[:80]}".rstrip()


def show(as_json: bool) -> None:
    devices = _named()
    if as_json:
        rows = [{"name": name, **dataclasses.asdict(device)} for name, device in devices]
        print(json.dumps(rows, indent=2))
        return
    table = Table("Device", "Model", "Free", "Total", "Used by", box=None)
    for name, device in devices:
        cells = [name or f"GPU {device.index}, hidden", device.model]
        cells += [size(device.free_bytes), size(device.total_bytes)]
        table.add_row(*map(Text, [*cells, "\n".join(map(_line, device.users))]))
    console = Console(highlight=False, markup=False)
    console.print(table)
    if all(device.kind == "CPU" for _, device in devices):
        console.print(
            "No GPU was found. `headrace run --soft-placement` runs programs that name one."
        )
    elif any(name is None for name, _ in devices):
        console.print("CUDA_VISIBLE_DEVICES hides some of the GPUs.")
    gpus = [(name, device) for name, device in devices if device.kind == "GPU"]
    judged = [gpu for name, gpu in gpus if name] or [gpu for _, gpu in gpus]
    if judged and (advice := cuda.advice(judged)):
        console.print(f"JAX cannot use the GPUs. {advice}", soft_wrap=True)
