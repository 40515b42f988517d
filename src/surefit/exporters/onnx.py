"""ONNX."""

from pathlib import Path
from typing import Any

import onnx_ir as ir
import torch
from onnx_ir.passes.common import ShapeInferencePass

from surefit.exporters import converting
from surefit.predictor import Graph

_OPSET = 18
_IR_VERSION = 8
"""The oldest that has this opset. Piper's first releases carry a runtime that reads no later one."""


def write(graph: Graph, properties: dict[str, str], path: Path, model: str) -> None:
    # Left to itself, the exporter works out which lengths the model can take.
    varying = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in graph.inputs.values())
    with converting(model):
        program = torch.onnx.export(
            graph.module.eval(),
            graph.examples[0],
            input_names=list(graph.inputs),
            output_names=graph.outputs,
            dynamic_shapes=varying,
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
            optimize=not graph.keeps_names,
        )
        assert program
        if graph.keeps_names:  # Otherwise the optimiser has done it.
            _fix_casts(program.model)
        _tidy(program.model, graph)
        program.model.metadata_props.update(properties)
        program.save(path)


def _tidy(model: Any, graph: Graph) -> None:
    """Name the varying axes, and drop the exporter's stack traces, which hold this machine's paths."""
    for value, axes in zip(model.graph.inputs, graph.inputs.values(), strict=True):
        shape = value.shape.copy()
        for axis, name in axes.items():
            if not isinstance(shape[axis], int):
                shape[axis] = name
        value.shape = shape
    model.ir_version = _IR_VERSION
    for node in model.graph:
        node.metadata_props.clear()


def _fix_casts(model: ir.Model) -> None:
    """ONNX Runtime warns of each CastLike between constants, whenever it loads the file."""
    ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model)
    for node in model.graph:
        if node.op_type == "CastLike" and (like := node.inputs[1]) and like.dtype is not None:
            node.op_type = "Cast"
            node.resize_inputs(1)
            node.attributes.add(ir.AttrInt64("to", like.dtype))
