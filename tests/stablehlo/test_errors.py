"""Whatever the public functions are given, what they raise is one of graphbuilder's errors."""

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.extend import Partition
from graphbuilder.stablehlo import emit, from_text, to_text
from helpers import build
from stablehlo.texts import main

V = "tensor<3xf32>"
SINE = build(gb.sin, np.float32(1))


def taking_x(body):
    return main(f"%x: {V}", V, body)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (to_text, [SINE.graph], "not a Graph"),
        (to_text, [None], "not a NoneType"),
        (emit, ["f", SINE, {}], "to_text takes a computation"),
        (emit, [None, SINE.graph, {}], "a name"),
        (emit, ["f", SINE.graph, None], "strings by position"),
        (emit, ["f", SINE.graph, {0: 1}], "strings by position"),
        (emit, ["f", SINE.graph, {}, "mesh"], "a Partition"),
        (emit, ["f", SINE.graph, {}, Partition(gb.Mesh({"x": 1}), (), ())], "1 parameters"),
    ],
)
def test_wrong_arguments(function, arguments, message):
    with pytest.raises(gb.ArgumentError, match=message):
        function(*arguments)


def test_dims_need_sizes_first():
    b = gb.Builder()
    computation = b.build(gb.sin(b.parameter("x", gb.Shape(gb.float32, (gb.Dim("n"),)))))
    with pytest.raises(gb.ShapeError, match=r"computation\.specialize\(n=\.\.\.\)"):
        to_text(computation)
    with pytest.raises(gb.ShapeError, match=r"float32\[n\]; use computation\.specialize"):
        emit("f", computation.graph, {})
    assert V in to_text(computation.specialize(n=3))


def test_an_op_without_an_emitter():
    with pytest.raises(gb.UnsupportedError, match=r"StableHLO has no log2 \(.*lowered"):
        emit("f", build(gb.log2, np.float32(1)).graph, {})


@pytest.mark.parametrize(
    "op",
    [
        "stablehlo.custom_call @lapack_spotrf_ffi(%x)",
        "stablehlo.custom_call @lapack_ssyevd_ffi(%x)",
        "stablehlo.custom_call @lapack_strsm_ffi(%x)",
        "stablehlo.custom_call @mhlo.topk(%x)",
        'stablehlo.composite "chlo.top_k" %x {decomposition = @main}',
    ],
)
def test_a_known_call_with_another_signature(op):
    with pytest.raises(gb.UnsupportedError, match="not the known ones"):
        from_text(taking_x(f"%r = {op} : ({V}) -> {V}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (taking_x(f"builtin.module {{}}\n%r = stablehlo.abs %x : {V}"), "builtin.module"),
        (main("", "tuple<>", "%r = stablehlo.tuple : tuple<>"), "no results"),
        (main("%r: !stablehlo.token", "!stablehlo.token", ""), "no results"),
    ],
)
def test_valid_text_that_is_no_computation(text, message):
    with pytest.raises(gb.UnsupportedError, match=message):
        from_text(text)


def test_a_resource_of_a_broken_length():
    text = taking_x(f"%r = stablehlo.constant dense_resource<w> : {V}")
    with pytest.raises(gb.FormatError, match="3 bytes of float32"):
        from_text(text + '{-# dialect_resources: {builtin: {w: "0x04000000010203"}} #-}')


def test_calls_that_nest_too_deeply():
    def function(name, callee):
        body = (
            f"%r = call @{callee}(%x) : ({V}) -> {V}" if callee else f"%r = stablehlo.abs %x : {V}"
        )
        return taking_x(body).replace("@main", f"@{name}")

    names = ["main", *(f"f{i}" for i in range(1100))]
    with pytest.raises(gb.UnsupportedError, match="nest deeper"):
        from_text("\n".join(map(function, names, [*names[1:], None])))


def test_strings_that_are_not_utf8_and_huge_attributes_are_harmless():
    attrs = r'{"\FF" = @"\FE", config = "\80\\80", many = dense<1> : tensor<900000x900000xi64>}'
    body = rf'%r = stablehlo.abs %x {attrs} : {V} loc("\C3\A9\E9\\E9":4:1)'
    computation = from_text(main(rf'%x: {V} loc("\FF\22")', V, body))
    assert computation.parameters[0].name == '\\xff"'
    assert computation.graph.ops[0].location == ("é\\xe9\\E9", 4)
