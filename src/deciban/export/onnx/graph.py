"""Building an ONNX graph one operator at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from deciban.errors import DecibanError, require
from deciban.export.writers import OPERATORS, Value, where
from deciban.kernels.arrays import Floats
from deciban.version import __version__

# Newer versions are the default of the onnx package before onnxruntime can load them.
_IR_VERSION = 10
_OPSETS = {"": 21, "ai.onnx.ml": 4, "com.microsoft": 1}
_DOMAINS = {"LabelEncoder": "ai.onnx.ml", "Tokenizer": "com.microsoft"}
_LARGEST_FILE = 2**31 - 2**24
END = 2**62


@dataclass(eq=False)
class Tensor(Value):
    g: "Graph"
    name: str

    def apply(self, operator: str, *inputs: Any) -> Any:
        return self.g("MatMul" if operator == "matmul" else OPERATORS[operator][0], *inputs)

    def __getitem__(self, at: Any) -> Any:
        if not isinstance(at, slice):
            return self.g("Gather", self, at, axis=1)
        return self.g("Slice", self, [at.start or 0], [at.stop or END], [1], [at.step or 1])

    def astype(self, dtype: type) -> Any:
        return self.g("Cast", self, to=self.g.type_of(dtype))

    def sum(self) -> Any:
        return self.g("ReduceSum", self, [1])

    def all(self) -> Any:
        return self.g("ReduceMin", self.astype(np.float64), [1]) > 0.0

    def max(self) -> Any:
        return self.g("ReduceMax", where(self.apply("isnan", self), np.inf, self), [1])

    def argmax(self) -> Any:
        return self.g("ArgMax", self, axis=1)

    def rows_of(self, table: Any) -> Any:
        return self.g("Gather", table, self.flat())

    def edges_below(self, edges: Sequence[float]) -> Any:
        return (self > np.append(edges, np.inf)).astype(np.int64).sum()

    def column(self) -> Any:
        """(n,) as (n, 1)."""
        return self.g("Unsqueeze", self, [1])

    def flat(self) -> Any:
        return self.g("Squeeze", self, [1])

    def after(self, n_rows: int) -> Any:
        return self.g("Slice", self, [n_rows], [END], [0])

    def repeated(self, row: Floats | Sequence[str]) -> Any:
        """These constants, once for each of this tensor's rows."""
        shape = self.g("Concat", self.g("Shape", self, end=1), [len(row)], axis=0)
        return self.g("Expand", row, shape)

    def find(self, table: Mapping[Any, Any], default: Any) -> Any:
        """What each text or number maps to. The operator needs at least one key."""
        table = table or {"": default}
        parts = {"keys": list(table), "values": list(table.values()), "default": [default]}
        tensors = {f"{name}_tensor": self.g.proto(part) for name, part in parts.items()}
        return self.g("LabelEncoder", self, **tensors)

    def is_like(self, pattern: str) -> Any:
        return self.g("RegexFullMatch", self, pattern=pattern)

    def matches(self, pattern: str) -> Any:
        """Every match in each text, padded with empty strings: (texts, most matches)."""
        return self.g("Tokenizer", self, tokenexp=pattern, mark=0, mincharnum=1, pad_value="")

    def joined(self) -> Any:
        """The texts of each row end to end: (rows, pieces) as (rows,). No operator does that."""
        g, body = self.g, Graph(self.g)
        step, go = (body.input(next(g.names), dtype, []) for dtype in (np.int64, bool))
        before = body.input(next(g.names), object, [None])
        after = body("StringConcat", before, body("Gather", self, step, axis=1))
        body.output(next(g.names), go, bool, [])
        body.output(next(g.names), after, object, [None])
        n_pieces, empty = g("Gather", g("Shape", self), 1), self.repeated([""]).flat()
        return g("Loop", n_pieces, True, empty, body=body.built(next(g.names)))


class Graph:
    """Calling it adds an operator. Any input that is no `Tensor` is a constant."""

    def __init__(self, outer: "Graph | None" = None) -> None:
        self._onnx = require("onnx", "onnx")
        self._nodes, self._inputs, self._outputs = list[Any](), list[Any](), list[Any]()
        self._constants: dict[Any, Any] = {}
        self.names: Any = outer.names if outer else (f"__dcb_{number}" for number in count())

    def input(self, name: str, dtype: type, shape: Sequence[Any]) -> Any:
        self._inputs.append(self._declared(name, dtype, shape))
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, dtype: Any, shape: Sequence[Any]) -> None:
        self._nodes.append(self._onnx.helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(self._declared(name, dtype, shape))

    def _declared(self, name: str, dtype: Any, shape: Sequence[Any]) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self.type_of(dtype), shape)

    def type_of(self, dtype: Any) -> Any:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def proto(self, value: Any, name: str | None = None) -> Any:
        return self._onnx.numpy_helper.from_array(as_array(value), name)

    def _name(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.name
        array = as_array(value)
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        if (key := (array.dtype, array.shape, content)) not in self._constants:
            self._constants[key] = self.proto(array, next(self.names))
        return self._constants[key].name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Any:
        """The operator's first output. Only a split has another, its numbers of pieces."""
        names, domain = list(map(self._name, inputs)), _DOMAINS.get(operator)
        outputs = [next(self.names) for _ in range(2 if operator == "StringSplit" else 1)]
        make = self._onnx.helper.make_node
        self._nodes.append(make(operator, names, outputs, domain=domain, **attributes))
        return Tensor(self, outputs[0])

    def built(self, name: str) -> Any:
        constants = list(self._constants.values())
        if sum(part.ByteSize() for part in [*self._nodes, *constants]) > _LARGEST_FILE:
            raise DecibanError(
                "The model is larger than the 2 GB of an ONNX file. "
                "Train with fewer n-grams, or with a higher min_count."
            )
        make = self._onnx.helper.make_graph
        return make(self._nodes, name, self._inputs, self._outputs, constants)

    def serialised(self, metadata: dict[str, str]) -> bytes:
        helper, domains = self._onnx.helper, {node.domain for node in self._nodes}
        model = helper.make_model(
            self.built("deciban"),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(name, _OPSETS[name]) for name in sorted(domains)],
            producer_name="deciban",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())


def as_array(value: Any) -> Any:
    """Texts stay objects, since numpy's own strings drop a last NUL."""
    first = value[0] if isinstance(value, list) else value
    return np.asarray(value, object if isinstance(first, str) else None)
