"""Turns a recipe into a model and its feeds, and says whether two results agree."""

import random
import zlib

import numpy as np
import onnx
from onnx import helper, numpy_helper

#: By op, with `ms.` before those of com.microsoft: the recipe, and how codes may differ.
RECIPES = {}
NEWEST = 28  # that ONNX Runtime loads
_DTYPES = {"float": "f4", "double": "f8", "float16": "f2", "bool": "?"}
_DTYPES |= {f"{u}int{8 * n}": f"{u or 'i'}{n}" for u in ("", "u") for n in (1, 2, 4, 8)}
_FLOAT_EDGES = [0.0, -0.0, 1, -1, 0.5, -2.5, 1e-4, 20, -100, np.inf, -np.inf, np.nan]


def recipe(ops, slack=0):
    """`function(case)` gives the inputs, and a dict of attributes and further inputs by name.

    `slack` is for integers that are rounded from floats.
    """

    def register(function):
        RECIPES.update(dict.fromkeys(ops.split(), (function, slack)))
        return function

    return register


def versions(op):
    """The opsets from 7 on in which an op changes."""
    if not onnx.defs.has(op):
        return [17 if op.startswith("ms.") else 9]
    since = {
        onnx.defs.get_schema(op, v).since_version
        for v in range(7, NEWEST + 1)
        if onnx.defs.has(op, v)
    }
    return sorted({max(version, 7) for version in since})


class Case(random.Random):
    def __new__(cls, *_):
        return super().__new__(cls)

    def __init__(self, op, opset, number):
        self.id, self.op, self.opset = f"{op}-{opset}-{number}", op, opset
        super().__init__(self.id)
        self.numbers = np.random.RandomState(zlib.crc32(self.id.encode()))
        self.schema = onnx.defs.get_schema(op, opset) if onnx.defs.has(op, opset) else None
        dtypes = self._dtypes()
        self.dtype = np.dtype("f4" if number % 2 == 0 and "f4" in dtypes else self.choice(dtypes))
        #: The recipe may ask for more, or for some only, as a list of flags.
        self.outputs = 1
        #: The inputs that must be initializers.
        self.stored = set()
        self.has_edges = number % 3 == 2
        function, self.slack = RECIPES[op]
        self.model, self.feeds = self._built(*function(self))

    def _dtypes(self):
        if self.schema is None or not self.schema.inputs:
            return ["f4", "f2"]
        types = self.schema.inputs[self.op == "Where"].types
        return [code for name, code in _DTYPES.items() if f"tensor({name})" in types] or ["f4"]

    def flag(self):
        return self.randrange(2)

    def maybe(self, value):
        return value if self.flag() else None

    def dims(self, low=1, high=4):
        return [self.randint(1, 5) for _ in range(self.randint(low, high))]

    def axis(self, x):
        return self.randrange(-x.ndim if self.opset >= 11 else 0, x.ndim)

    def axes(self, x):
        chosen = self.sample(range(x.ndim), self.randint(1, x.ndim))
        return [axis - x.ndim * (self.opset >= 11) * self.flag() for axis in chosen]

    def plain(self, *dims, dtype=None):
        """Small numbers."""
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            return np.asarray(self.numbers.standard_normal(dims), dtype)
        return self.between(
            -9 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 10, *dims, dtype=dtype
        )

    def any(self, *dims, dtype=None):
        """The same, in some cases with the values at which ops go wrong."""
        x = self.plain(*dims, dtype=dtype)
        if self.has_edges and x.dtype.kind == "f":
            return np.where(
                self.between(0, 3, *dims), x, self.numbers.choice(_FLOAT_EDGES, dims)
            ).astype(x.dtype)
        return x

    def between(self, low, high, *dims, dtype="i8"):
        draw = self.numbers.uniform if np.dtype(dtype).kind == "f" else self.numbers.randint
        return np.asarray(draw(low, high, dims)).astype(dtype)

    def codes(self, dtype, *dims):
        return self.between(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, *dims, dtype=dtype)

    def scale(self, *dims, dtype="f4"):
        return self.between(0.01, 0.05, *dims, dtype=dtype)

    def narrower(self, dims):
        """Dimensions that broadcast to these."""
        return [self.choice([1, size, size]) for size in dims[self.randint(0, len(dims)) :]]

    def _built(self, inputs, named=None):
        inputs, attrs = list(inputs), {}
        formal = [x.name for x in self.schema.inputs] if self.schema else []
        for name, value in (named or {}).items():
            if value is None:
                continue
            if name in formal:
                inputs += [None] * (formal.index(name) + 1 - len(inputs))
                inputs[formal.index(name)] = np.asarray(value)
            elif self.schema is None or name in self.schema.attributes:
                attrs[name] = value.tolist() if isinstance(value, np.ndarray) else value
        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
        fed = {name: x for name, x in arrays.items() if name == "x0" or self.random() < 0.3}
        fed = {name: x for name, x in fed.items() if name not in self.stored}
        wanted = [True] * self.outputs if isinstance(self.outputs, int) else self.outputs
        outputs = [f"y{i}" if flag else "" for i, flag in enumerate(wanted)]
        domain = "com.microsoft" * self.op.startswith("ms.")
        graph = helper.make_graph(
            [helper.make_node(self.op.removeprefix("ms."), names, outputs, domain=domain, **attrs)],
            "one",
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in fed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs if name],
            [numpy_helper.from_array(x, name) for name, x in arrays.items() if name not in fed],
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), fed


def difference(case, ours, theirs):
    """In words, or None. Floats may differ by a few roundings of the largest."""
    for position, (x, y) in enumerate(zip(ours, theirs, strict=True)):
        if (x.dtype, x.shape) != (y.dtype, y.shape):
            return f"output {position} is {x.dtype}{list(x.shape)}, not {y.dtype}{list(y.shape)}"
        allowed, x, y = case.slack, x.astype(float), y.astype(float)
        if theirs[position].dtype.kind == "f":
            share = 2e-3 if "f2" in (case.dtype, theirs[position].dtype) else 2e-5
            allowed = share * abs(y[np.isfinite(y)]).max(initial=0.1)
        with np.errstate(invalid="ignore"):
            wrong = ~((abs(x - y) <= allowed) | (x == y) | (np.isnan(x) & np.isnan(y)))
        if wrong.any():
            return f"output {position} has {x[wrong][:4]} for {y[wrong][:4]} ({wrong.mean():.0%})"
    return None
