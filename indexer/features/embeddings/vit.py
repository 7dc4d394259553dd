"""Builds transformers as int8 ONNX graphs, straight from their weights.

Each graph has one input, named `input`, and one output.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from indexer.arrays import Floats

_HEAD_WIDTH = 64
_EPSILON = 1e-6
_OPSET = 20
_RUNTIME = "com.microsoft"  # onnxruntime's own operators
_LARGEST_WEIGHT = 63  # Seven bits: processors without VNNI saturate on eight.
_LAYERS = 12
_DINOV2_POSITIONS = "embeddings.position_embeddings"


class Weights:
    """A safetensors file, read one tensor at a time."""

    def __init__(self, path: Path) -> None:
        self._file = safe_open(path, "np")

    def __getitem__(self, name: str) -> Floats:
        tensor: Floats = self._file.get_tensor(name)  # type: ignore[no-untyped-call]
        return tensor

    def layer(self, name: str) -> tuple[Floats, Floats]:
        return self[f"{name}.weight"], self[f"{name}.bias"]


class _Graph:
    """Collects nodes and constants, and names their outputs."""

    def __init__(self, weights: Weights, in_float: Collection[str] = ()) -> None:
        """`in_float` names the dense layers whose inputs have outliers that int8 cannot hold."""
        self.weights, self._in_float = weights, in_float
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
        weight, bias = self.weights.layer(layer)
        weight = weight.T * gain
        if layer in self._in_float:
            return self.op("Gemm", tokens, weight, bias * gain)
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        whole, zero = np.rint(weight / scale).astype(np.int8), np.zeros(len(scale), np.int8)
        inputs = (tokens, whole, scale, zero, bias * gain)
        return self.op("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME)

    def exact(self, tokens: str, layer: str) -> str:
        """A dense layer in float, for inputs with outliers that int8 cannot hold."""
        return self.op("Gemm", tokens, *self.weights.layer(layer), transB=1)

    def norm(self, tokens: str, layer: str) -> str:
        return self.op("LayerNormalization", tokens, *self.weights.layer(layer), epsilon=_EPSILON)

    def attend(self, query: str, key: str, value: str, width: int) -> str:
        """Multi-head attention. The query is already scaled."""

        def heads(tokens: str, order: list[int]) -> str:
            shape = np.array([-1, width // _HEAD_WIDTH, _HEAD_WIDTH], np.int64)
            return self.op("Transpose", self.op("Reshape", tokens, shape), perm=order)

        scores = self.op("MatMul", heads(query, [1, 0, 2]), heads(key, [1, 2, 0]))
        mixed = self.op("MatMul", self.op("Softmax", scores, axis=-1), heads(value, [1, 0, 2]))
        mixed = self.op("Transpose", mixed, perm=[1, 0, 2])
        return self.op("Reshape", mixed, np.array([-1, width], np.int64))

    def self_attend(self, asking: str, tokens: str, layers: tuple[str, ...], width: int) -> str:
        query, key, value = layers
        scaled = self.linear(asking, query, _HEAD_WIDTH**-0.5)
        return self.attend(scaled, self.linear(tokens, key), self.linear(tokens, value), width)

    def finish(self, output: str, kind: int, shape: Sequence[int | str]) -> bytes:
        source = helper.make_tensor_value_info("input", kind, shape)
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        model = helper.make_model(
            helper.make_graph(self.nodes, "transformer", [source], [result], self.constants),
            opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME, 1)],
            ir_version=9,
        )
        return bytes(model.SerializeToString())


def dinov2(weights: Weights, grid: int, summary_only: bool, in_float: Collection[str]) -> bytes:
    """Maps patches (grid², 3·14·14) to tokens (1 + grid², width), or to the first alone."""
    graph = _Graph(weights, in_float)
    projection, bias, positions = _dinov2_embeddings(weights)
    patches = graph.op(
        "Gemm", "input", projection, _resized_positions(positions, grid) + bias, transB=1
    )
    output = _dinov2_layers(graph, patches, summary_only)
    return graph.finish(output, TensorProto.FLOAT, [grid * grid, projection.shape[1]])


def dinov2_of_any_grid(weights: Weights) -> bytes:
    """Maps patches (rows, columns, 3·14·14) to tokens (1 + rows·columns, width)."""
    graph = _Graph(weights)
    projection, bias, positions = _dinov2_embeddings(weights)
    (width, values), trained = projection.shape, round(len(positions) ** 0.5)
    planes = (positions + bias).T.reshape(1, width, trained, trained)
    shape = graph.op("Concat", np.array([1, width]), graph.op("Shape", "input", end=2), axis=0)
    resized = graph.op("Resize", planes, "", "", shape, mode="cubic")
    offsets = graph.op("Transpose", graph.op("Reshape", resized, np.array([width, -1])))
    rows = graph.op("Reshape", "input", np.array([-1, values]))
    output = _dinov2_layers(graph, graph.op("Gemm", rows, projection, offsets, transB=1), False)
    return graph.finish(output, TensorProto.FLOAT, ["rows", "columns", values])


def _dinov2_embeddings(weights: Weights) -> tuple[Floats, Floats, Floats]:
    """The patches' projection and its bias, and the positions that the model was trained with."""
    projection, bias = weights.layer("embeddings.patch_embeddings.projection")
    return projection.reshape(len(bias), -1), bias, weights[_DINOV2_POSITIONS][0, 1:]


def _dinov2_layers(graph: _Graph, patches: str, summary_only: bool) -> str:
    weights = graph.weights
    summary = weights["embeddings.cls_token"][0] + weights[_DINOV2_POSITIONS][0, :1]
    tokens, width = graph.op("Concat", summary, patches, axis=0), summary.shape[1]
    for layer in (f"encoder.layer.{depth}" for depth in range(_LAYERS)):
        query, key, value = (f"{layer}.attention.attention.{n}" for n in ("query", "key", "value"))
        asking = normed = graph.norm(tokens, f"{layer}.norm1")
        if summary_only and layer.endswith(f".{_LAYERS - 1}"):  # Nothing reads the other rows.
            tokens, asking = (graph.op("Gather", t, np.zeros(1, "i8")) for t in (tokens, normed))
        mixed = graph.self_attend(asking, normed, (query, key, value), width)
        gain = weights[f"{layer}.layer_scale1.lambda1"]
        mixed = graph.linear(mixed, f"{layer}.attention.output.dense", gain)
        tokens = graph.op("Add", tokens, mixed)
        hidden = graph.linear(graph.norm(tokens, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        gain = weights[f"{layer}.layer_scale2.lambda1"]
        change = graph.linear(graph.op("Gelu", hidden), f"{layer}.mlp.fc2", gain)
        tokens = graph.op("Add", tokens, change)
    return graph.norm(tokens, "layernorm")


def siglip_image(weights: Weights) -> bytes:
    """Maps patches (196, 3·16·16) to one vector (1, width)."""
    graph = _Graph(weights)
    projection, bias = weights.layer("vision_model.embeddings.patch_embedding")
    width = len(projection)
    offsets = weights["vision_model.embeddings.position_embedding.weight"] + bias
    tokens = graph.op("Gemm", "input", projection.reshape(width, -1), offsets, transB=1)
    tokens = _siglip_layers(graph, tokens, "vision_model", width)
    tokens = graph.norm(tokens, "vision_model.post_layernorm")

    # One learned query pools the tokens.
    head = "vision_model.head"
    matrices = np.split(weights[f"{head}.attention.in_proj_weight"], 3)
    biases = np.split(weights[f"{head}.attention.in_proj_bias"], 3)
    probe = (weights[f"{head}.probe"][0] @ matrices[0].T + biases[0]) * _HEAD_WIDTH**-0.5
    key, value = (graph.op("Gemm", tokens, matrices[n], biases[n], transB=1) for n in (1, 2))
    pooled = graph.attend(graph.constant(probe), key, value, width)
    pooled = graph.exact(pooled, f"{head}.attention.out_proj")
    output = graph.op("Add", pooled, _siglip_mlp(graph, pooled, f"{head}.layernorm", head))
    return graph.finish(output, TensorProto.FLOAT, [len(offsets), projection[0].size])


def siglip_text(weights: Weights) -> bytes:
    """Maps token ids (64,) to one vector (1, width)."""
    graph = _Graph(weights)
    table = weights["text_model.embeddings.token_embedding.weight"].astype(np.float16)
    positions = weights["text_model.embeddings.position_embedding.weight"]
    tokens = graph.op("Cast", graph.op("Gather", table, "input"), to=TensorProto.FLOAT)
    tokens = _siglip_layers(graph, graph.op("Add", tokens, positions), "text_model", table.shape[1])
    last = graph.op("Gather", tokens, np.array([len(positions) - 1], np.int64))
    output = graph.exact(graph.norm(last, "text_model.final_layer_norm"), "text_model.head")
    return graph.finish(output, TensorProto.INT64, [len(positions)])


def _siglip_layers(graph: _Graph, tokens: str, tower: str, width: int) -> str:
    for layer in (f"{tower}.encoder.layers.{depth}" for depth in range(_LAYERS)):
        query, key, value = (f"{layer}.self_attn.{name}_proj" for name in "qkv")
        normed = graph.norm(tokens, f"{layer}.layer_norm1")
        mixed = graph.self_attend(normed, normed, (query, key, value), width)
        tokens = graph.op("Add", tokens, graph.linear(mixed, f"{layer}.self_attn.out_proj"))
        tokens = graph.op("Add", tokens, _siglip_mlp(graph, tokens, f"{layer}.layer_norm2", layer))
    return tokens


def _siglip_mlp(graph: _Graph, tokens: str, norm: str, layer: str) -> str:
    hidden = graph.linear(graph.norm(tokens, norm), f"{layer}.mlp.fc1")
    dense = graph.exact if layer.startswith("text") else graph.linear
    return dense(graph.op("Gelu", hidden, approximate="tanh"), f"{layer}.mlp.fc2")


def _resized_positions(positions: Floats, grid: int) -> Floats:
    """OpenCV's cubic kernel is the one that the model was trained with."""
    trained = round(len(positions) ** 0.5)
    planes = positions.T.reshape(-1, trained, trained)
    resized = [cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.stack(resized, axis=-1).reshape(grid * grid, -1).astype(np.float32)
