"""A kernel's call, while elementwise steps are added to it. cpp/epilogue.h runs those."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import graphbuilder as gb
from graphbuilder.extend import Op, Value
from graphbuilder_xla.native.calls import encoded, is_call
from graphbuilder_xla.native.library import STEPS
from graphbuilder_xla.native.views import REARRANGING, View, view_of

#: The most that cpp/steps.h has room for.
_MAX_STEPS = 24
_UNARY = ("round", "sigmoid")
#: The step for each op, when the running value is its first operand and when it is its second.
_BINARY = {
    **{name: (name, name) for name in ("add", "multiply", "maximum", "minimum")},
    "subtract": ("subtract", "subtract_from"),
    "divide": ("divide", None),
}
_CODES = (gb.int8, gb.uint8)


class Step(NamedTuple):
    name: str
    #: A matrix like the result. Without one, the operand is the first of the numbers.
    operand: View[Value] | None = None
    #: An operand of codes stands for `(code - first) * second`. `saturate` has its bounds here.
    numbers: tuple[float, float] = (0.0, 0.0)


class Epilogue:
    """`maker` gives the op that made a value, unless a kernel did."""

    def __init__(self, op: Op, maker: Callable[[Value], Op | None]) -> None:
        self._op, self._maker, self._attributes = op, maker, dict(op.attrs["attributes"])
        self._result, self._operands = op.results[0], op.operands
        columns = int(self._attributes["columns"].to_numpy())
        self._dims = op.shape.size // columns, columns
        self._steps: list[Step] = []
        #: The `real_rows` op that was taken in, if any.
        self._real: Op | None = None
        if self._attributes["kernel"] == "map":  # its operands are read by its steps
            self._steps = [self._step("load", op.operands[0]), *self._mapping(op)]
            self._operands = ()

    def take(self, op: Op) -> bool:
        """Adds an op on the result, if the kernel can do it."""
        name = op.primitive.name
        if name == "real_rows":
            if self._real or not self._can_skip(op):
                return False
            self._real = op
        elif name != "reshape":
            steps = self._steps_for(op)
            if steps is None or len(self._steps) + len(steps) > _MAX_STEPS:
                return False
            self._steps += steps
        self._result = op.results[0]
        return True

    def _can_skip(self, op: Op) -> bool:
        kernel = self._attributes["kernel"]
        if kernel in ("product", "thin_product", "integer_product"):
            stack, _, side_by_side, *_ = self._attributes["sizes"].to_numpy()
            if stack > 1 and not side_by_side:
                return False
        return kernel != "attention" and op.shape[-1] == self._dims[1]

    def _steps_for(self, op: Op) -> list[Step] | None:
        name, dtype = op.primitive.name, self._result.shape.dtype
        if name == "astype":  # a kernel holds sums and codes as float32, until it writes them
            return [] if op.shape.dtype == gb.float32 else None
        if dtype != gb.float32:
            return None
        if name in _UNARY:
            return [Step(name)]
        if name in _BINARY:
            side = op.operands.index(self._result)
            kind = _BINARY[name][side]
            step = kind and self._step_with(kind, op.operands[1 - side])
            return [step] if step else None
        is_map = is_call(op) and ("kernel", "map") in op.attrs["attributes"]
        return self._mapping(op) if is_map and op.operands[0] is self._result else None

    def _mapping(self, op: Op) -> list[Step]:
        """What a call of the kernel "map" does with its first operand."""
        if (function := dict(op.attrs["attributes"])["function"]) != "quantize":
            return [Step(function)]
        limits, (_, scale, zero) = np.iinfo(op.shape.dtype), op.operands
        saturate = Step("saturate", None, (limits.min, limits.max))
        return [self._step("divide", scale), Step("round"), self._step("add", zero), saturate]

    def _step(self, name: str, operand: Value) -> Step:
        """The step with this operand, which XLA lays out first if it must."""
        step = self._step_with(name, operand)
        return step or Step(name, View.whole(operand).reshaped(self._dims))

    def _step_with(self, name: str, operand: Value) -> Step | None:
        """The step with this operand, if that can be read as it lies."""
        if (number := self._number(operand)) is not None:
            return Step(name, None, (number, 0.0))
        if name == "add" and (step := self._adding_codes(operand)):
            return step
        view = self._matrix(operand)
        return Step(name, view) if view else None

    def _adding_codes(self, x: Value) -> Step | None:
        """For `(codes - zero) * scale` with constants, as a quantised residual is."""
        numbers = {"multiply": 1.0, "subtract": 0.0}
        for name in numbers:
            if (op := self._made(x, name)) and (number := self._number(op.operands[1])) is not None:
                x, numbers[name] = op.operands[0], number
        op = self._made(x, "astype")
        view = self._matrix(op.operands[0]) if op and op.operands[0].shape.dtype in _CODES else None
        if view is None or not view.strides[1] or numbers["subtract"] % 1:
            return None
        return Step("add", view, (numbers["subtract"], numbers["multiply"]))

    def _made(self, x: Value, *names: str) -> Op | None:
        op = self._maker(x)
        return op if op and op.primitive.name in names else None

    def _matrix(self, x: Value) -> View[Value] | None:
        view = view_of(x, lambda value: self._made(value, *REARRANGING)).reshaped(self._dims)
        return view if view and (view.runs_along(1) or not view.strides[1]) else None

    def _number(self, x: Value) -> float | None:
        """The one value of a float32, if that is a constant or was converted from one."""
        while op := self._made(x, "broadcast_in_dim", "reshape"):
            x = op.operands[0]
        if (op := self._made(x, "astype")) and op.operands[0].shape.dtype in _CODES:
            return self._number(op.operands[0])
        if x.literal is None or x.literal.shape.size > 1:
            return None
        return float(x.literal.to_numpy().item())

    def finished(self, is_needed: Callable[[Value], bool]) -> Op:
        """The call. It overwrites a residual that nothing needs afterwards, which spares memory."""
        operands, added = list(self._operands), dict[str, Any]()

        def fields(view: View[Value]) -> list[int]:
            operands.append(view.base)
            return view.fields(len(operands) - 1)

        if self._steps:
            added["steps"] = encoded(
                [
                    number
                    for name, view, _ in self._steps
                    for number in (STEPS.index(name), *(fields(view) if view else (-1, 0, 0, 0)))
                ]
            )
            added["numbers"] = np.array([step.numbers for step in self._steps], np.float32).ravel()
        if self._real:
            added["real"] = encoded(fields(View.whole(self._real.operands[1])))
            added |= {name: encoded(self._real.attrs[name]) for name in ("pitch", "repeats")}
        attributes = self._attributes | {name: gb.Literal(x) for name, x in added.items()}
        attrs = {**self._op.attrs, "attributes": tuple(attributes.items())}
        spare = [x for x in self._residuals() if operands.count(x) == 1 and not is_needed(x)]
        attrs["aliases"] = tuple((operands.index(x), 0) for x in spare[:1])
        attrs["shapes"] = (self._result.shape,)
        return Op(self._op.primitive, tuple(operands), attrs, (self._result,), self._op.location)

    def _residuals(self) -> list[Value]:
        """The operands of steps that lie just as the result does."""
        views = [view for _, view, _ in self._steps if view and view.strides == (self._dims[1], 1)]
        return [view.base for view in views if view.base.shape == self._result.shape]
