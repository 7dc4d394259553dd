"""Builds DINOv2's vision transformer as an int8 ONNX graph, straight from its weights."""

from collections.abc import Mapping

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from indexer.arrays import Floats

_HEAD_WIDTH = 64
_EPSILON = 1e-6
_OPSET = 20
_RUNTIME = "com.microsoft"  # onnxruntime's own operators
_LARGEST_WEIGHT = 63  # Seven bits: processors without VNNI saturate on eight.


class _Graph:
    """Collects nodes and constants, and names their outputs."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: "np.ndarray") -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name

    def op(self, kind: str, *inputs: "str | np.ndarray", **attributes: object) -> str:
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = f"{kind}{len(self.nodes)}"
        node = helper.make_node(kind, names, [name], name, **attributes)  # type: ignore[arg-type]
        self.nodes.append(node)
        return name

    def linear(self, tokens: str, layer: str, gain: Floats | float = 1.0) -> str:
        """A dense layer with int8 weights, scaled for each output channel."""
        weight = self.weights[f"{layer}.weight"].T * gain
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        whole = np.rint(weight / scale).astype(np.int8)
        zero, bias = np.zeros(len(scale), np.int8), self.weights[f"{layer}.bias"] * gain
        return self.op("DynamicQuantizeMatMul", tokens, whole, scale, zero, bias, domain=_RUNTIME)

    def norm(self, tokens: str, layer: str) -> str:
        weight, bias = self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]
        return self.op("LayerNormalization", tokens, weight, bias, epsilon=_EPSILON)


def dinov2_graph(weights: Mapping[str, Floats], grid: int) -> onnx.ModelProto:
    """The graph maps `patches` (grid², 3·14·14) to `tokens` (1 + grid², width)."""
    graph = _Graph(weights)
    projection = weights["embeddings.patch_embeddings.projection.weight"]
    width = len(projection)
    positions = weights["embeddings.position_embeddings"][0]
    offsets = _resized_positions(positions[1:], grid)
    offsets += weights["embeddings.patch_embeddings.projection.bias"]
    patches = graph.op("Gemm", "patches", projection.reshape(width, -1), offsets, transB=1)
    tokens = graph.op("Concat", weights["embeddings.cls_token"][0] + positions[:1], patches, axis=0)
    for depth in range(sum(name.endswith(".norm1.weight") for name in weights)):
        tokens = _block(graph, tokens, f"encoder.layer.{depth}", width)
    graph.nodes.append(helper.make_node("Identity", [graph.norm(tokens, "layernorm")], ["tokens"]))

    source = helper.make_tensor_value_info(
        "patches", TensorProto.FLOAT, [grid * grid, projection[0].size]
    )
    result = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1 + grid * grid, width])
    return helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", [source], [result], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=9,
    )


def _resized_positions(positions: Floats, grid: int) -> Floats:
    """OpenCV's cubic kernel is the one that the model was trained with."""
    trained = round(len(positions) ** 0.5)
    planes = positions.T.reshape(-1, trained, trained)
    resized = [cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.stack(resized, axis=-1).reshape(grid * grid, -1).astype(np.float32)


def _block(graph: _Graph, tokens: str, layer: str, width: int) -> str:
    normed = graph.norm(tokens, f"{layer}.norm1")

    def heads(name: str, order: list[int], gain: float = 1.0) -> str:
        projected = graph.linear(normed, f"{layer}.attention.attention.{name}", gain)
        shape = np.array([-1, width // _HEAD_WIDTH, _HEAD_WIDTH], np.int64)
        return graph.op("Transpose", graph.op("Reshape", projected, shape), perm=order)

    query = heads("query", [1, 0, 2], _HEAD_WIDTH**-0.5)
    attention = graph.op("Softmax", graph.op("MatMul", query, heads("key", [1, 2, 0])), axis=-1)
    mixed = graph.op("MatMul", attention, heads("value", [1, 0, 2]))
    mixed = graph.op("Transpose", mixed, perm=[1, 0, 2])
    mixed = graph.op("Reshape", mixed, np.array([-1, width], np.int64))
    gain = graph.weights[f"{layer}.layer_scale1.lambda1"]
    tokens = graph.op("Add", tokens, graph.linear(mixed, f"{layer}.attention.output.dense", gain))

    hidden = graph.linear(graph.norm(tokens, f"{layer}.norm2"), f"{layer}.mlp.fc1")
    gain = graph.weights[f"{layer}.layer_scale2.lambda1"]
    return graph.op("Add", tokens, graph.linear(graph.op("Gelu", hidden), f"{layer}.mlp.fc2", gain))
