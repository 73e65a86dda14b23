"""What jax does not write: the rest of the spec, our own text, and text that must be refused."""

import subprocess
import sys

import jax
import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.stablehlo import from_text, to_text
from helpers import DTYPES, assert_close, assert_same, normal
from stablehlo.texts import evaluate, main


@pytest.mark.parametrize(("index", "branch"), [(-5, 2), (-1, 2), (0, 0), (1, 1), (3, 2)])
def test_case_takes_the_last_branch_when_out_of_range(backend, index, branch):
    branches = ", ".join(
        f"{{%c = stablehlo.constant dense<{i}> : tensor<i32>\n stablehlo.return %c : tensor<i32>}}"
        for i in range(3)
    )
    body = f'%r = "stablehlo.case"(%i) ({branches}) : (tensor<i32>) -> tensor<i32>'
    text = main("%i: tensor<i32>", "tensor<i32>", body)
    assert evaluate(backend, text, np.int32(index)) == branch


def test_tuples_are_flattened(backend):
    pair = "tuple<tensor<i1>, tensor<f32>>"
    body = f"""
        %p = stablehlo.get_tuple_element %t[0] : ({pair}) -> tensor<i1>
        %x = stablehlo.get_tuple_element %t[1] : ({pair}) -> tensor<f32>
        %y = "stablehlo.if"(%p) ({{
            %n = stablehlo.negate %x : tensor<f32>
            stablehlo.return %n : tensor<f32>
        }}, {{ stablehlo.return %x : tensor<f32> }}) : (tensor<i1>) -> tensor<f32>
        %r = stablehlo.tuple %p, %y : {pair}"""
    computation = from_text(main(f"%t: {pair}", pair, body))
    assert [name for name, _ in computation.parameters] == ["arg0.0", "arg0.1"]
    assert [b.to_numpy() for b in backend.compile(computation)(True, 2.0)] == [True, -2]


def test_reducer_wider_than_its_input(backend):
    body = """
        %zero = stablehlo.constant dense<0> : tensor<i8>
        %r = "stablehlo.reduce"(%x, %zero) ({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
            %s = stablehlo.add %a, %b : tensor<i32>
            stablehlo.return %s : tensor<i32>
        }) {dimensions = array<i64: 0>} : (tensor<3xi8>, tensor<i8>) -> tensor<i32>"""
    text = main("%x: tensor<3xi8>", "tensor<i32>", body)
    assert_same(evaluate(backend, text, np.int8([100, 100, 100])), np.int32(300))


def test_map(backend):
    body = """
        %r = "stablehlo.map"(%x) ({ ^bb0(%a: tensor<f32>):
            %two = stablehlo.constant dense<2.0> : tensor<f32>
            %b = stablehlo.multiply %a, %two : tensor<f32>
            %c = stablehlo.add %b, %y : tensor<f32>
            stablehlo.return %c : tensor<f32>
        }) {dimensions = array<i64: 0>} : (tensor<3xf32>) -> tensor<3xf32>"""
    text = main("%x: tensor<3xf32>, %y: tensor<f32>", "tensor<3xf32>", body)
    assert_same(evaluate(backend, text, np.float32([1, 2, 3]), 1.0), np.float32([3, 5, 7]))


def test_dynamic_ops_with_constant_shapes(backend):
    one = "tensor<1xi64>"
    body = f"""
        %one = stablehlo.constant dense<1> : {one}
        %two = stablehlo.constant dense<2> : {one}
        %four = stablehlo.constant dense<4> : {one}
        %fill = stablehlo.constant dense<9> : tensor<i32>
        %i = stablehlo.dynamic_iota %four, dim = 0 : ({one}) -> tensor<4xi32>
        %s = stablehlo.real_dynamic_slice %i, %one, %four, %two
            : (tensor<4xi32>, {one}, {one}, {one}) -> tensor<2xi32>
        %r = stablehlo.dynamic_pad %s, %fill, %one, %two, %one
            : (tensor<2xi32>, tensor<i32>, {one}, {one}, {one}) -> tensor<6xi32>"""
    assert_same(evaluate(backend, main("", "tensor<6xi32>", body)), np.int32([9, 1, 9, 3, 9, 9]))


def test_bool_convolution_with_a_reversed_window(backend):
    body = """%r = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0],
        window = {reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (tensor<1x1x5xi1>, tensor<1x1x3xi1>) -> tensor<1x1x3xi1>"""
    text = main("%x: tensor<1x1x5xi1>, %k: tensor<1x1x3xi1>", "tensor<1x1x3xi1>", body)
    x, kernel = np.bool_([[[0, 1, 1, 0, 0]]]), np.bool_([[[1, 1, 0]]])
    assert_same(evaluate(backend, text, x, kernel), np.bool_([[[1, 1, 0]]]))


def test_batch_norm_and_its_gradient(backend):
    m, v = "tensor<5x3xf32>", "tensor<3xf32>"
    attrs = "{epsilon = 0.25 : f32, feature_index = 1 : i64}"
    text = f"""func.func @main(%x: {m}, %s: {v}, %o: {v}, %g: {m}) -> ({m}, {m}, {v}, {v}) {{
        %t:3 = "stablehlo.batch_norm_training"(%x, %s, %o) {attrs}
            : ({m}, {v}, {v}) -> ({m}, {v}, {v})
        %d:3 = "stablehlo.batch_norm_grad"(%x, %s, %t#1, %t#2, %g) {attrs}
            : ({m}, {v}, {v}, {v}, {m}) -> ({m}, {v}, {v})
        return %t#0, %d#0, %d#1, %d#2 : {m}, {m}, {v}, {v} }}"""
    inputs, grad = (normal(5, 3), normal(3), normal(3, seed=1)), normal(5, 3, seed=1)
    y, pull = jax.vjp(lambda x, s, o: (x - x.mean(0)) / (x.var(0) + 0.25) ** 0.5 * s + o, *inputs)
    results = backend.compile(from_text(text))(*inputs, grad)
    for actual, expected in zip(results, [y, *pull(grad)], strict=True):
        assert_close(actual.to_numpy(), expected)


def test_resource_constant(backend):
    text = main("", "tensor<2xi16>", "%r = stablehlo.constant dense_resource<w> : tensor<2xi16>")
    data = '{-# dialect_resources: {builtin: {w: "0x020000000100FFFF"}} #-}'
    assert_same(evaluate(backend, text + data), np.int16([1, -1]))
    with pytest.raises(gb.FormatError, match="no data"):
        from_text(text)


@pytest.mark.parametrize("element", ["f32", "bf16", "i1", "complex<f64>"])
def test_splats_are_not_materialised(element):
    kind = f"tensor<1000000x1000000x{element}>"
    value = {"i1": "true", "complex<f64>": "(1.0, 0.0)"}.get(element, "1.0")
    [op] = from_text(main("", kind, f"%r = stablehlo.constant dense<{value}> : {kind}")).graph.ops
    assert op.name == "full"
    assert op.attrs["value"].to_numpy() == 1


@pytest.mark.parametrize("size", [0, 1, 90, 300])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_constants_keep_every_bit(dtype, size):
    data = np.random.default_rng(size).integers(0, 256, size * dtype.itemsize, np.uint8)
    value = data % 2 == 0 if dtype == gb.bool else data.view(dtype)
    b = gb.Builder()
    text = to_text(b.build(b.constant(value)))
    assert evaluate(gb.get_backend("simple"), text).tobytes() == value.tobytes()


def test_names_come_back():
    b = gb.Builder("layer")
    x, y = (b.parameter(name, gb.Shape(gb.float32, (2,))) for name in ('a "b"', "größe"))
    original = b.build(x + y)
    imported = from_text(to_text(original))
    assert (imported.name, imported.parameters) == ("layer", original.parameters)


def test_constants_that_jax_hoists_are_named_so():
    parameters = "%c: tensor<f32> {jax.const = true}, %x: tensor<f32>"
    computation = from_text(
        main(parameters, "tensor<f32>", "%r = stablehlo.add %c, %x : tensor<f32>")
    )
    assert [name for name, _ in computation.parameters] == ["const0", "arg1"]


def test_ops_are_located_in_the_jax_source_or_the_text():
    def double(samples):
        return samples + samples

    computation = from_text(jax.export.export(jax.jit(double))(normal(2)).mlir_module())
    assert computation.parameters[0].name == "samples"
    assert computation.graph.ops[0].location == (__file__, double.__code__.co_firstlineno + 1)
    text = main("%x: tensor<f32>", "tensor<f32>", "\n%r = stablehlo.sine %x : tensor<f32>")
    assert str(from_text(text).graph.ops[0].location) == "<stablehlo>:3"


def test_loop_invariants_are_not_state():
    loop = jax.jit(lambda w, x: jax.lax.while_loop(lambda y: y[0] < 9, lambda y: w @ y, x))
    computation = from_text(loop.lower(normal(2, 2), normal(2)).as_text())
    [op] = [op for op in computation.graph.ops if op.regions]
    assert [value.shape for value in op.results] == [gb.Shape(gb.float32, (2,))]


def test_one_error_lists_everything_unsupported():
    body = """%a = stablehlo.custom_call @mystery(%x) : (tensor<f32>) -> tensor<f32>
        %b = stablehlo.custom_call @mystery(%a) : (tensor<f32>) -> tensor<f32>
        %c = stablehlo.convert %b : (tensor<f32>) -> tensor<f6E2M3FN>
        %d = stablehlo.abs %y : tensor<?xf32>
        %r = stablehlo.replica_id : tensor<ui32>"""
    with pytest.raises(gb.UnsupportedError) as caught:
        from_text(main("%x: tensor<f32>, %y: tensor<?xf32>", "tensor<ui32>", body))
    assert str(caught.value).splitlines()[1:] == [
        "  parameter arg1 with a dynamic shape",
        "  custom_call @mystery, at <stablehlo>:2 and 1 more",
        "  stablehlo.convert with element type f6E2M3FN, at <stablehlo>:4",
        "  stablehlo.abs with a dynamic shape, at <stablehlo>:5",
        "  stablehlo.replica_id, at <stablehlo>:6",
    ]


def test_unsupported_forms_of_an_op_are_listed_together():
    one, state = "tensor<1xi64>", "tensor<5xui64>"
    body = f"""%s, %b = stablehlo.rng_bit_generator %k, algorithm = DEFAULT
            : ({state}) -> ({state}, tensor<ui64>)
        %r = stablehlo.dynamic_pad %s, %b, %n, %n, %n
            : ({state}, tensor<ui64>, {one}, {one}, {one}) -> {state}"""
    with pytest.raises(gb.UnsupportedError, match=r"state must.*\n.*padding must be a constant"):
        from_text(main(f"%k: {state}, %n: {one}", state, body))


def test_recursion_is_refused():
    text = main(
        "%x: tensor<f32>", "tensor<f32>", "%r = call @main(%x) : (tensor<f32>) -> tensor<f32>"
    )
    with pytest.raises(gb.UnsupportedError, match="recursion: @main calls @main"):
        from_text(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n  nonsense", "line 2, column 3"),
        (main("", "tensor<f32>", "%r = stablehlo.abs %q : tensor<f32>"), "line 2, column 20"),
        (main("%x: tensor<i32>", "tensor<i32>", "%r = stablehlo.sine %x : tensor<i32>"), "line 2"),
        ("", "named main"),
    ],
)
def test_bad_text_is_a_quiet_error_with_its_position(text, message, capfd):
    with pytest.raises(gb.FormatError, match=message):
        from_text(text)
    assert capfd.readouterr() == ("", "")


def test_only_text_is_taken():
    with pytest.raises(gb.ArgumentError, match="takes a string, not a bytes"):
        from_text(b"module {}")


def test_jax_is_needed_only_for_the_call():
    script = (
        "import sys; sys.modules['jax'] = None\n"
        "from graphbuilder.stablehlo import from_text; from_text('')"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "UnsupportedError: from_text parses with jax" in result.stderr
