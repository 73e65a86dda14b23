"""Recipes for the standard domain."""

import numpy as np
from onnx import helper, numpy_helper

from single_ops.cases import recipe


@recipe("""Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Floor HardSwish
    Identity IsNaN Log Mish Neg NonZero Not Reciprocal Relu Round Sigmoid Sign Sin Sinh Size
    Softplus Softsign Sqrt Tan Tanh Dropout""")
def unary(c):
    c.has_edges &= (c.op, c.dtype) != ("Sign", "f2")  # where ONNX Runtime turns NaN into 0
    return ([c.any(*c.dims())],)


@recipe("""Celu Elu HardSigmoid LeakyRelu Selu Swish ThresholdedRelu Gelu IsInf Shrink Shape""")
def unary_with_attributes(c):
    numbers = {name: c.maybe(c.choice([0.3, 1.5])) for name in ("alpha", "beta", "gamma", "lambd")}
    flags = {name: c.flag() for name in ("detect_negative", "detect_positive", "start")}
    return [c.any(*c.dims())], {**numbers, **flags, "bias": 1.0, "approximate": c.maybe("tanh")}


@recipe("Affine ParametricSoftplus ScaledTanh")
def legacy(c):
    return [c.plain(2, 3)], {"alpha": 0.7, "beta": 1.3}


@recipe("Scale ImageScaler Crop")
def legacy_images(c):
    named = {"Scale": {"scale": 2.5}, "ImageScaler": {"scale": 2.5, "bias": [1.0, 2.0]}}
    return [c.plain(1, 2, 5, 6)], named.get(
        c.op, {"border": [1, 2, 1, 0], "scale": c.maybe([2, 3])}
    )


@recipe("""Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul
    Or PRelu Sub Xor""")
def binary(c):
    return ([c.any(*(dims := c.dims(0))), c.any(*c.narrower(dims))],)


@recipe("Div Mod")
def division(c):
    x, y = binary(c)[0]
    is_float = c.dtype.kind == "f"
    return [x, y if is_float else np.where(y == 0, 3, y).astype(y.dtype)], {
        "fmod": int(is_float or c.flag())
    }


@recipe("Pow")
def power(c):
    x, kind = c.any(*c.dims()), c.choice(["f4", "i8", c.dtype]) if c.opset >= 12 else c.dtype
    whole = c.between(0, 4, *c.narrower(x.shape)).astype(kind)
    return ([x, whole if c.dtype.kind != "f" or c.flag() else c.plain(*whole.shape, dtype=kind)],)


@recipe("BitShift")
def shift(c):
    return [abs(c.plain(6)), c.between(0, 8, 6, dtype=c.dtype)], {
        "direction": c.choice(["LEFT", "RIGHT"])
    }


@recipe("Max Mean Min Sum")
def variadic(c):
    dims = c.dims()
    return ([c.any(*(c.narrower(dims) if c.opset >= 8 else dims)) for _ in range(c.randint(1, 3))],)


@recipe("Where")
def where(c):
    x, y = binary(c)[0]
    return ([c.plain(*c.narrower(x.shape), dtype="?"), y, x],)


@recipe("Clip")
def clip(c):
    return [c.any(7)], {name: c.maybe(c.plain()) for name in ("min", "max")}


@recipe("Cast CastLike")
def cast(c):
    dtype = np.dtype(c.choice(["?", "i1", "u1", "i2", "i4", "u4", "i8", "f2", "f4", "f8"]))
    x = c.any(9) if dtype.kind in "fb" else abs(c.plain(9))  # else the result is undefined
    return (
        ([x], {"to": helper.np_dtype_to_tensor_dtype(dtype)})
        if c.op == "Cast"
        else ([x, np.ones(1, dtype)],)
    )


@recipe("""ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare""")
def reduction(c):
    if c.op == "ReduceLogSumExp" and c.dtype.kind != "f":  # ONNX Runtime truncates each term
        c.dtype = np.dtype("f8")
    x = c.plain(*c.dims(1, 2 if c.op == "ReduceProd" else 4))
    x = (
        abs(x) + 1
        if c.op == "ReduceLogSum"
        else np.sign(x)
        if c.op == "ReduceProd" and c.dtype.kind != "f"
        else x
    )
    return [x], {"axes": c.maybe(c.axes(x)), "keepdims": c.flag(), "noop_with_empty_axes": c.flag()}


@recipe("ArgMax ArgMin Hardmax")
def extreme(c):
    x = c.plain(*c.dims())
    x = x.round() if c.dtype.kind == "f" else x
    return [x], {"axis": c.axis(x), "keepdims": c.flag(), "select_last_index": c.flag()}


@recipe("Softmax LogSoftmax Flatten LpNormalization")
def along_an_axis(c):
    x = c.plain(*c.dims(2)) * c.choice([1, 10])
    return [x.astype(c.dtype)], {"axis": c.maybe(c.axis(x)), "p": c.randint(1, 2)}


@recipe("CumSum CumProd")
def cumulative(c):
    x = c.any(*c.dims())
    return [x, c.axis(x)], {"exclusive": c.flag(), "reverse": c.flag()}


@recipe("TopK")
def top_k(c):
    x, c.outputs = c.plain(*c.dims()), 2
    axis = c.axis(x)
    k = c.randint(1, x.shape[axis])
    return [x], {"K": [k], "k": k, "axis": axis, "largest": c.flag()}


@recipe("Unique")
def unique(c):
    x, c.outputs = c.between(0, 3, *c.dims(1, 2)).astype(c.dtype), 4
    return [x], {"axis": c.maybe(c.axis(x)), "sorted": c.flag()}


@recipe("Compress")
def compress(c):
    x = c.any(*c.dims())
    axis = c.axis(x)
    return [x, c.plain(c.randint(1, x.shape[axis]), dtype="?")], {"axis": c.maybe(axis)}


@recipe("Reshape")
def reshape(c):
    x = c.any(*c.dims(2))
    return [x], {"shape": c.choice([[-1], [0, -1], [x.shape[-1], 1, -1], list(x.shape[::-1])])}


@recipe("Squeeze Unsqueeze")
def squeeze(c):
    x = c.any(1, 3, 1, 2)
    return [x], {
        "axes": c.choice([[0], [2, 0], None]) if c.op == "Squeeze" else c.sample(range(6), 2)
    }


@recipe("Transpose")
def transpose(c):
    x = c.any(*c.dims())
    return [x], {"perm": c.maybe(c.sample(range(x.ndim), x.ndim))}


@recipe("Expand Tile")
def expand(c):
    dims = c.dims(1, 3)
    return (
        [c.any(*c.narrower(dims)), dims]
        if c.op == "Expand"
        else [c.any(*dims), c.between(0, 3, len(dims))],
    )


@recipe("Concat")
def concat(c):
    x = c.any(*c.dims())
    axis = c.axis(x)
    return [x.take(range(c.randint(0, x.shape[axis])), axis), x], {"axis": axis}


@recipe("Split")
def split(c):
    c.outputs, sizes = 3, c.maybe([1, 5, 0])
    x = c.any(2, 7 if c.opset >= 18 and not sizes else 6)
    return [x], {"axis": 1, "split": sizes, "num_outputs": None if sizes else 3}


@recipe("Slice DynamicSlice")
def slice_(c):
    x = c.any(*c.dims())
    axes = c.axes(x)
    starts, ends = ([c.choice([c.randint(-6, 6), 2**40, -(2**40)]) for _ in axes] for _ in range(2))
    if c.op == "DynamicSlice":
        return ([x, starts, ends, axes],)
    steps = c.maybe([c.choice([-2, -1, 1, 3]) for _ in axes])
    return [x], {"starts": starts, "ends": ends, "axes": axes, "steps": steps}


@recipe("Pad")
def pad(c):
    x = c.any(3, 4, 5)
    mode, axes = (
        c.choice(["constant", "edge", "reflect", "wrap"][: 3 + (c.opset >= 19)]),
        c.maybe(c.axes(x)),
    )
    pads = c.between(-(mode == "constant"), 3, 2 * len(axes if axes and c.opset >= 18 else x.shape))
    return [x], {
        "pads": pads,
        "mode": mode,
        "axes": axes,
        "value": 1.5,
        "constant_value": c.maybe(c.plain()),
    }


@recipe("Trilu ms.Trilu")
def trilu(c):
    return [c.any(*c.dims(2)), c.maybe(c.randint(-3, 3))], {"upper": c.flag()}


@recipe("DepthToSpace SpaceToDepth")
def blocks(c):
    return [c.any(2, 8, 2, 4)], {"blocksize": 2, "mode": c.choice(["DCR", "CRD"])}


def _indices(c, size, *dims):
    return c.between(-size * (c.opset >= 11), size, *dims, dtype=c.choice(["i4", "i8"]))


@recipe("Gather GatherElements")
def gather(c):
    x = c.any(*c.dims())
    axis = c.axis(x)
    dims = c.dims(0, 2) if c.op == "Gather" else [c.randint(1, size) for size in x.shape]
    return [x, _indices(c, x.shape[axis], *dims)], {"axis": axis}


@recipe("GatherND")
def gather_nd(c):
    batch = c.flag() * (c.opset >= 12)
    return [c.any(3, 4, 4, 2), c.between(-3, 3, 3, 2, c.randint(1, 2))], {"batch_dims": batch}


def _reduction(c):
    return c.choice(["none", "add", "mul", "min", "max"][: 3 + 2 * (c.opset >= 18)])


@recipe("Scatter ScatterElements")
def scatter(c):
    indices = np.array([c.sample(range(5), 2) for _ in range(3)]) - 5 * c.flag() * (c.opset >= 11)
    return [c.plain(4, 5), indices, c.plain(3, 2)], {"axis": 1, "reduction": _reduction(c)}


@recipe("ScatterND")
def scatter_nd(c):
    indices = np.array([[i - 4 * c.flag(), c.randrange(3)] for i in c.sample(range(4), 3)])
    return [c.plain(4, 3, 2), indices, c.plain(3, 2)], {"reduction": _reduction(c)}


@recipe("TensorScatter")
def tensor_scatter(c):
    inputs = [c.any(2, 2, 5, 3), c.any(2, 2, 2, 3), c.maybe(c.between(0, 4, 2))]
    return inputs, {"mode": c.choice(["linear", "circular"])}


@recipe("ReverseSequence")
def reverse_sequence(c):
    time = c.flag()
    return [c.any(4, 4, 2), c.between(0, 5, 4)], {"time_axis": time, "batch_axis": 1 - time}


@recipe("OneHot")
def one_hot(c):
    indices = c.between(-5 * (c.opset >= 11), 6, 2, 3)
    return [indices, np.int64(4), c.plain(2, dtype="f4")], {"axis": c.randint(-1, 2)}


@recipe("EyeLike")
def eye_like(c):
    return [c.plain(3, 4)], {"k": c.randint(-3, 3), "dtype": c.maybe(7)}


@recipe("ConstantOfShape")
def constant_of_shape(c):
    return [c.dims()], {
        "value": c.maybe(numpy_helper.from_array(c.plain(1, dtype=c.choice("fi?"))))
    }


@recipe("Range ms.Range")
def range_(c):
    return ([c.plain(), c.plain(), np.array(c.choice([-1.5, 1, 2.25])).astype(c.dtype)],)


@recipe("MatMul")
def matmul(c):
    left, right = c.choice([(), (3,), (2, 3), (4, 1, 3)]), c.choice([[5], [5, 2], [2, 5, 3]])
    return ([c.any(*left, 5), c.any(*right)],)


@recipe("Gemm")
def gemm(c):
    flags = {"transA": c.flag(), "transB": c.flag()}
    a, b = (
        x.T if flag else x
        for x, flag in zip([c.any(3, 5), c.any(5, 4)], flags.values(), strict=True)
    )
    addend = c.plain(*c.narrower([3, 4])) if c.opset < 11 or c.flag() else None
    return [a, b, addend], {**flags, "alpha": c.maybe(2.0), "beta": c.maybe(3.0)}


@recipe("Einsum")
def einsum(c):
    equation = c.choice(["ij,jk->ik", "bij, bkj -> bik", "ii->i", "ij->", "ij,ij,j->i", "ij,kj"])
    terms = equation.split("->")[0].split(",")
    return [c.plain(*[3] * len(term.strip())) for term in terms], {"equation": equation}


@recipe("Det")
def det(c):
    return ([c.plain(*c.dims(0, 2), 3, 3)],)


def window(c, rank, dilates=True):
    """The attributes of a convolution or a pool, and the lengths of an image."""
    kernel, auto_pad = (
        c.between(1, 4, rank),
        c.choice([None, None, "", "VALID", "SAME_UPPER", "SAME_LOWER"]),
    )
    pads = None if auto_pad else c.maybe([c.randrange(size) for size in [*kernel] * 2])
    dilations = (
        c.maybe(c.between(1, 3, rank)) if dilates and auto_pad in (None, "", "VALID") else None
    )
    named = {
        "kernel_shape": kernel,
        "strides": c.maybe(c.between(1, 3, rank)),
        "dilations": dilations,
    }
    return {**named, "auto_pad": auto_pad, "pads": pads}, c.between(5, 8, rank).tolist()


@recipe("Conv")
def conv(c):
    (named, lengths), group = window(c, c.randint(1, 3 if c.flag() else 2)), c.randint(1, 2)
    w = c.plain(4, 4 // group, *named["kernel_shape"])
    return [c.plain(1, 4, *lengths), w, c.maybe(c.plain(4))], {**named, "group": group}


@recipe("ConvTranspose")
def conv_transpose(c):
    (named, lengths), group = window(c, c.randint(1, 2)), c.randint(1, 2)
    w, extra = (
        c.plain(4, 2, *named["kernel_shape"]),
        None if named["strides"] is None else c.maybe(named["strides"] - 1),
    )
    if named["strides"] is not None and (named["strides"] > named["kernel_shape"]).any():
        named["auto_pad"] = None  # with SAME, ONNX Runtime's output is shorter than ONNX says
    inputs = [c.plain(1, 4, *lengths), w, c.maybe(c.plain(2 * group))]
    return inputs, {**named, "group": group, "output_padding": extra}


@recipe("AveragePool LpPool MaxPool")
def pool(c):
    named, lengths = window(c, c.randint(1, 2))
    c.outputs = 1 + c.flag() * (c.op == "MaxPool" and c.opset >= 8)
    ceil_mode = 0 if named["auto_pad"] else c.flag()
    counts = c.flag() and not (ceil_mode and named["dilations"] is not None)  # see docs/onnx.md
    named |= {"ceil_mode": ceil_mode, "count_include_pad": int(counts), "storage_order": c.flag()}
    return [c.plain(2, 2, *lengths)], {**named, "p": c.randint(1, 3)}


@recipe("GlobalAveragePool GlobalLpPool GlobalMaxPool MeanVarianceNormalization")
def global_pool(c):
    return [c.plain(2, 3, 4, 2)], {"p": c.randint(1, 3), "axes": c.maybe([1, 2])}


@recipe("MaxUnpool")
def max_unpool(c):
    indices = np.reshape(c.sample(range(32), 8), (1, 2, 2, 2))
    return [c.plain(1, 2, 2, 2), indices], {"kernel_shape": [2, 2], "strides": [2, 2]}


@recipe("Col2Im")
def col2im(c):
    return ([c.plain(1, 8, 12), [4, 5], [2, 2]],)


@recipe("BatchNormalization")
def batch_normalization(c):
    x, training = c.plain(3, 2, *c.dims(0, 2)), c.flag() * (c.opset >= 9)
    spatial = int(c.opset >= 9 or c.flag())
    dims, c.outputs = (
        x.shape[1 : 2 if spatial else None],
        1 + training * (2 if c.opset >= 14 else 4),
    )
    inputs = [x, *(c.plain(*dims) for _ in range(3)), abs(c.plain(*dims))]
    return inputs, {"epsilon": 0.01, "spatial": spatial, "training_mode": training}


@recipe("InstanceNormalization GroupNormalization")
def instance_normalization(c):
    size = 2 if c.op == "GroupNormalization" and c.opset < 21 else 4
    return [c.plain(2, 4, 3, *c.dims(0, 1)), c.plain(size), c.plain(size)], {"num_groups": 2}


@recipe("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_normalization(c):
    x, is_full = c.plain(*c.dims(1, 3), 4), c.op == "LayerNormalization"
    axis, c.outputs = c.randrange(-x.ndim, x.ndim), c.choice([1, 3]) if is_full else 1
    bias = c.maybe(c.plain(*x.shape[axis:])) if is_full else None
    return [x, c.plain(*x.shape[axis:]), bias][: 2 + is_full], {
        "axis": axis,
        "epsilon": c.maybe(0.1),
    }


@recipe("LRN")
def lrn(c):
    return [c.plain(2, 6, 2, 2)], {
        "size": c.choice([1, 3, 5]),
        "alpha": 0.3,
        "beta": 0.6,
        "bias": 1.5,
    }


@recipe("GRU LSTM RNN")
def recurrent(c):
    direction = c.choice(["forward", "reverse", "bidirectional"])
    count, width = 1 + (direction == "bidirectional"), 2 * {"RNN": 1, "GRU": 3, "LSTM": 4}[c.op]
    c.outputs = 2 + (c.op == "LSTM")
    named = {
        "B": c.maybe(c.plain(count, 2 * width)),
        "sequence_lens": c.maybe(c.between(1, 5, 3, dtype="i4")),
        **{name: c.maybe(c.plain(count, 3, 2)) for name in ("initial_h", "initial_c")},
        "P": c.maybe(c.plain(count, 6)),
        "linear_before_reset": c.flag(),
    }
    inputs = [c.plain(4, 3, 5), c.plain(count, width, 5), c.plain(count, width, 2)]
    return inputs, {**named, "direction": direction, "hidden_size": 2}


@recipe("Resize Upsample", slack=1)
def resize(c):
    modes = ["nearest", "linear", "cubic"][: 2 + (c.opset >= 11 and c.dtype.kind == "f")]
    x, mode = c.plain(1, 2, c.randint(2, 20), c.randint(2, 7)), c.choice(modes)
    scales = np.float32(
        [1, 1, *(c.choice([1, 1.5, 2, 3] + [0.6, 0.75] * (c.op == "Resize")) for _ in "hw")]
    )
    if c.opset < 11:
        return [x], {"scales": scales, "mode": mode}
    none, sizes = (
        np.float32([]) if c.opset < 13 else None,
        c.maybe([1, 2, c.randint(2, 9), c.randint(2, 9)]),
    )
    placings = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    return [x], {
        **{"roi": none, "scales": none if sizes else scales, "sizes": sizes, "mode": mode},
        "coordinate_transformation_mode": c.choice(
            placings + ["half_pixel_symmetric"] * (c.opset >= 19)
        ),
        "nearest_mode": c.choice(["floor", "ceil", "round_prefer_ceil", "round_prefer_floor"]),
        "exclude_outside": int(mode == "cubic" and c.flag()),
        "antialias": int(mode != "nearest" and c.dtype.kind == "f" and c.flag()),
    }


@recipe("GridSample ms.GridSample")
def grid_sample(c):
    prefix = "bi" * (c.opset < 20)
    named = {
        "mode": c.choice([f"{prefix}linear", "nearest", f"{prefix}cubic"]),
        "align_corners": c.flag(),
    }
    named["padding_mode"] = c.choice(["zeros", "border", "reflection"])
    return [c.plain(2, 2, 4, 5), c.plain(2, 3, 2, 2)], named


@recipe("AffineGrid")
def affine_grid(c):
    return [c.plain(2, 2, 3), [2, 1, 3, 4]], {"align_corners": c.flag()}


@recipe("MaxRoiPool RoiAlign")
def regions(c):
    x, corners, images = (
        c.plain(2, 2, 7, 8),
        np.sort(c.between(0, 9, 3, 2, 2, dtype=c.dtype), 1),
        c.between(0, 2, 3),
    )
    corners, scale = corners.reshape(3, 4), c.choice([0.5, 1.0])
    if c.op == "MaxRoiPool":
        return [x, np.c_[images, corners].astype(c.dtype)], {
            "pooled_shape": [2, 3],
            "spatial_scale": scale,
        }
    named = {"output_height": 2, "output_width": 3, "sampling_ratio": c.randint(0, 2)}
    return [x, corners, images], {**named, "spatial_scale": scale, "mode": c.choice(["avg", "max"])}


@recipe("DeformConv")
def deform_conv(c):
    inputs = [c.plain(1, 2, 4, 4), c.plain(3, 2, 2, 2), c.plain(1, 8, 3, 3)]
    return ([*inputs, c.maybe(c.plain(3)), c.maybe(c.plain(1, 4, 3, 3))],)


@recipe("NonMaxSuppression")
def non_max_suppression(c):
    inputs = [c.between(0, 3, 2, 8, 4, dtype="f4"), c.between(0, 1, 2, 2, 8, dtype="f4")]
    return [*inputs, [3], np.float32([0.2]), np.float32([0.3])], {"center_point_box": c.flag()}


@recipe("QuantizeLinear DequantizeLinear ms.QuantizeLinear ms.DequantizeLinear", slack=1)
def quantization(c):
    kind, floats = (
        c.choice(["i1", "u1"] + ["i2", "u2"] * (c.opset >= 21)),
        c.dtype if c.dtype == "f2" else "f4",
    )
    choices = [((), {}), ((6,), {"axis": 1}), ((4, 2), {"axis": 1, "block_size": 4})]
    dims, named = c.choice(choices[: 1 + (c.opset >= 13) + (c.opset >= 21)])
    x = c.codes(kind, 4, 6) if "Deq" in c.op else c.plain(4, 6, dtype=floats)
    return [x, c.scale(*dims, dtype=floats), c.codes(kind, *dims)], named


@recipe("DynamicQuantizeLinear", slack=1)
def dynamic_quantization(c):
    x, c.outputs = c.plain(*c.dims()), 3
    return ([c.choice([x, abs(x), 0 * x])],)


def coded(c, kind, *dims, each=()):
    """Codes, their scale and their zero point. In 7 bits, so that no sum of two saturates."""
    return [c.codes(kind, *dims) // 2, c.scale(*each), c.codes(kind, *each) // 4]


@recipe("MatMulInteger QLinearMatMul", slack=1)
def integer_product(c):
    a, b = (
        coded(c, "u1", 2, 3, 5),
        coded(c, c.choice(["i1", "u1"]), 5, 4, each=c.choice([(), (4,)])),
    )
    if c.op == "MatMulInteger":
        return ([a[0], b[0], c.maybe(a[2]), c.maybe(b[2])],)
    return ([*a, *b, c.scale() * 9, c.codes("u1")],)


@recipe("ConvInteger QLinearConv ms.QLinearConv", slack=1)
def integer_conv(c):
    named, lengths = window(c, 2)
    x, w = coded(c, "u1", 1, 3, *lengths), coded(c, "u1", 2, 3, *named["kernel_shape"])
    if c.op == "ConvInteger":
        return [x[0], w[0], x[2], w[2]], named
    if c.op == "ms.QLinearConv":
        x[0], named["channels_last"] = np.moveaxis(x[0], 1, -1), 1
    return [*x, *w, c.scale() * 9, c.codes("u1"), c.maybe(c.plain(2, dtype="i4") * 99)], named


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(c):
    dims = c.dims(0, 2)
    inputs = [c.plain(4, 3, *dims), c.between(0, 3, 4, *dims), c.maybe(abs(c.plain(3)))]
    return inputs, {"reduction": c.choice(["none", "sum", "mean"]), "ignore_index": c.maybe(1)}


@recipe("DFT")
def dft(c):
    onesided = c.flag()
    x = c.plain(2, c.randint(2, 9), 1 if onesided else c.randint(1, 2))
    return [x], {"axis": 1, "onesided": onesided, "inverse": int(not onesided and c.flag())}


@recipe("STFT")
def stft(c):
    length = c.randint(4, 9)
    return [c.plain(2, 20, 1), 3, c.maybe(c.plain(length)), length], {"onesided": c.flag()}


@recipe("BlackmanWindow HammingWindow HannWindow")
def cosine_window(c):
    return [c.randint(2, 9)], {"periodic": c.flag()}


@recipe("MelWeightMatrix")
def mel(c):
    return ([c.randint(3, 8), 32, 8000, np.float32(100), np.float32(3500)],)


@recipe("CenterCropPad")
def center_crop_pad(c):
    return ([c.any(*c.dims(2, 2)), c.dims(2, 2)],)


@recipe("TfIdfVectorizer")
def tf_idf(c):
    named = {
        "pool_int64s": [0, 2, 1, 2, 0, 0, 2, 1],
        "ngram_counts": [0, 2],
        "ngram_indexes": c.sample(range(5), 5),
    }
    named |= {
        "min_gram_length": c.randint(1, 2),
        "max_gram_length": 2,
        "max_skip_count": c.randint(0, 2),
    }
    weights = c.maybe(c.scale(5))
    return [c.between(0, 3, *c.dims(0, 1), 7)], {
        **named,
        "weights": weights,
        "mode": c.choice(["TF", "IDF", "TFIDF"]),
    }


@recipe("Attention")
def attention(c):
    past, c.outputs = c.maybe([c.plain(2, 2, 3, 4), c.plain(2, 2, 3, 4)]), 1
    mask = c.maybe(c.plain(3, 5 + 3 * bool(past)))
    c.outputs += 2 * bool(past)
    inputs = [c.plain(2, 4, 3, 4), c.plain(2, 2, 5, 4), c.plain(2, 2, 5, 4), mask, *(past or [])]
    return inputs, {"is_causal": c.flag(), "softcap": c.maybe(2.0), "scale": c.maybe(0.3)}


@recipe("RotaryEmbedding")
def rotary_embedding(c):
    half = c.randint(2, 4)
    inputs = [c.plain(2, 2, 3, 8), c.plain(9, half), c.plain(9, half), c.between(0, 9, 2, 3)]
    return inputs, {"interleaved": c.flag(), "rotary_embedding_dim": 2 * half}
