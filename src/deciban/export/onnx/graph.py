"""Building an ONNX graph one operator at a time."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from deciban.errors import DecibanError, require
from deciban.version import __version__

# Newer versions are the default of the onnx package before onnxruntime can load them.
_IR_VERSION = 10
_OPSETS = {"": 21, "ai.onnx.ml": 4, "com.microsoft": 1}
_DOMAINS = {"LabelEncoder": "ai.onnx.ml", "Tokenizer": "com.microsoft"}
_LARGEST_FILE = 2**31 - 2**24


class Graph:
    """A `str` is the name of a value. Any other argument of an operator is a constant."""

    def __init__(self) -> None:
        self._onnx = require("onnx", "onnx")
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._constants: list[Any] = []
        self._known: dict[Any, str] = {}
        self._names = (f"__deciban_{number}" for number in count())

    def input(self, name: str, dtype: type, *shape: int) -> str:
        self._inputs.append(self._declared(name, dtype, shape))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        self._nodes.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._declared(name, dtype, shape))

    def _declared(self, name: str, dtype: Any, shape: Sequence[int]) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *shape])

    def _type(self, dtype: Any) -> Any:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def constant(self, value: Any) -> str:
        array = np.asarray(value, object if isinstance(value, str) else None)
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = array.dtype, array.shape, content
        if key not in self._known:
            self._known[key] = next(self._names)
            self._constants.append(self._onnx.numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def several(self, n_outputs: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [next(self._names) for _ in range(n_outputs)]
        domain = _DOMAINS.get(operator)
        make = self._onnx.helper.make_node
        self._nodes.append(make(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def cast(self, value: str, dtype: type) -> str:
        return self("Cast", value, to=self._type(dtype))

    def column(self, value: str) -> str:
        """(n,) as (n, 1)."""
        return self("Unsqueeze", value, [1])

    def rows(self, value: str, start: int, end: int = 2**62) -> str:
        return self("Slice", value, [start], [end], [0])

    def find(self, values: str, table: Mapping[Any, Any], default: Any) -> str:
        """What each text or number maps to."""

        def tensor(items: Any) -> Any:
            array = np.array(items, object if isinstance(items[0], str) else None)
            return self._onnx.numpy_helper.from_array(array)

        # The operator needs at least one key.
        keys, found = map(tensor, zip(*(table or {"": default}).items(), strict=True))
        return self(
            "LabelEncoder",
            values,
            keys_tensor=keys,
            values_tensor=found,
            default_tensor=tensor([default]),
        )

    def matches(self, texts: str, pattern: str) -> str:
        """Every match in each text, padded with empty strings: (texts, most matches)."""
        return self("Tokenizer", texts, tokenexp=pattern, mark=0, mincharnum=1, pad_value="")

    def joined(self, pieces: str) -> str:
        """The texts of each row end to end: (rows, pieces) as (rows,). No operator does that."""
        make, declare = self._onnx.helper.make_node, self._onnx.helper.make_tensor_value_info
        step, go, before, piece, again, after = (next(self._names) for _ in range(6))
        text, flag = self._type(object), self._type(bool)
        body = self._onnx.helper.make_graph(
            [
                make("Gather", [pieces, step], [piece], axis=1),
                make("StringConcat", [before, piece], [after]),
                make("Identity", [go], [again]),
            ],
            next(self._names),
            [
                declare(step, self._type(np.int64), []),
                declare(go, flag, []),
                declare(before, text, [None]),
            ],
            [declare(again, flag, []), declare(after, text, [None])],
        )
        shape = self("Shape", pieces)
        empty = self("Expand", self.constant(""), self.rows(shape, 0, 1))
        return self("Loop", self("Gather", shape, 1), True, empty, body=body)

    def serialised(self, metadata: dict[str, str]) -> bytes:
        helper, parts = self._onnx.helper, [*self._nodes, *self._constants]
        if sum(part.ByteSize() for part in parts) > _LARGEST_FILE:
            raise DecibanError(
                "The model is larger than the 2 GB of an ONNX file. "
                "Train with fewer n-grams, or with a higher min_count."
            )
        graph = helper.make_graph(
            self._nodes, "deciban", self._inputs, self._outputs, self._constants
        )
        domains = {node.domain for node in self._nodes}
        model = helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            opset_imports=[
                helper.make_opsetid(*set_) for set_ in _OPSETS.items() if set_[0] in domains
            ],
            producer_name="deciban",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())
