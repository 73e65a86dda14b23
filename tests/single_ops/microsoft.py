"""Recipes for com.microsoft."""

import ml_dtypes
import numpy as np

from single_ops.cases import recipe
from single_ops.standard import coded, conv, gemm, recurrent, window


@recipe("ms.Gelu ms.BiasGelu ms.FastGelu ms.QuickGelu")
def gelu(c):
    bias = {"ms.BiasGelu": [c.plain(5)], "ms.FastGelu": [c.maybe(c.plain(5))]}.get(c.op, [])
    return [c.plain(2, 3, 5), *bias], {"alpha": c.maybe(1.0) if c.op == "ms.QuickGelu" else None}


@recipe("ms.FusedMatMul")
def fused_matmul(c):
    flags = {name: c.flag() for name in ("transA", "transB", "transBatchA", "transBatchB")}
    return [c.plain(3, 3, 3, 3), c.plain(3, 3, 3, 3)], {**flags, "alpha": c.maybe(0.3)}


@recipe("ms.FusedGemm")
def fused_gemm(c):
    inputs, named = gemm(c)
    choices = ["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "LeakyRelu", "Elu", "HardSigmoid"]
    named["activation"] = name = c.choice(choices)
    named["activation_alpha"] = 0.3 if name in choices[5:] else None
    return inputs, {**named, "activation_beta": 0.4 if name == "HardSigmoid" else None}


@recipe("ms.FusedConv")
def fused_conv(c):
    choices = {
        "Relu": None,
        "Tanh": None,
        "LeakyRelu": [0.2],
        "Clip": [-1.0, 2.0],
        "HardSigmoid": [0.1, 0.4],
    }
    (inputs, named), name = conv(c), c.choice(list(choices))
    if c.flag():
        inputs, named = (
            [c.plain(1, 2, 4, 4), c.plain(3, 2, 2, 2), c.plain(3), c.plain(1, 3, 3, 3)],
            {},
        )
    return inputs, {**named, "activation": name, "activation_params": choices[name]}


@recipe("ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization")
def skip_normalization(c):
    c.outputs = c.choice([1, [True, False, False, True]])
    vectors = [c.maybe(c.plain(8)) for _ in range(1 if "Simplified" in c.op else 2)]
    inputs = [c.plain(2, 3, 8), c.plain(*c.choice([(2, 3), (1, 3), (3,)]), 8), c.plain(8), *vectors]
    return inputs, {"epsilon": c.maybe(0.1)}


def _mask(c, keys):
    return (np.arange(keys) < c.between(1, keys + 1, 2, 1)).astype("i4")


@recipe("ms.EmbedLayerNormalization ms.QEmbedLayerNormalization")
def embedding(c):
    ids, segments, c.outputs = (
        c.between(0, 9, 2, 5, dtype="i4"),
        c.maybe(c.between(0, 2, 2, 5, dtype="i4")),
        2,
    )
    shapes = [(9, 8), (7, 8), segments is not None and (2, 8), (8,), (8,)]
    if c.op == "ms.QEmbedLayerNormalization":
        tables, scales, zeros = zip(
            *(coded(c, "u1", *dims) if dims else [None] * 3 for dims in shapes), strict=True
        )
        return ([ids, segments, *tables, c.maybe(_mask(c, 5)), *scales, *zeros],)
    c.outputs += c.flag()
    tables = [c.plain(*dims) if dims else None for dims in shapes]
    positions = c.maybe(c.between(0, 7, c.randint(1, 2), 5, dtype="i4"))
    return ([ids, segments, *tables, c.maybe(_mask(c, 5)), positions],)


def _any_mask(c, queries, keys, starts=False):
    lengths, square = (
        _mask(c, keys).sum(1, dtype="i4"),
        c.between(0, 2, 2, queries, keys, dtype="i4"),
    )
    square[..., 0] = 1
    both = [np.int32([keys, keys - 1, 0, 1])] if starts else []
    return c.choice([None, _mask(c, keys), lengths, square, *both])


@recipe("ms.Attention ms.QAttention")
def attention(c):
    past = c.maybe(c.plain(2, 2, 2, 4, 4))
    keys, c.outputs = (3, 1) if past is None else (7, 2)
    named = {"num_heads": 2, "unidirectional": c.flag(), "scale": c.maybe(0.2)}
    mask = _any_mask(c, 3, keys, starts=not named["unidirectional"])
    if c.op == "ms.QAttention":
        x, w = coded(c, "u1", 2, 3, 6), coded(c, "i1", 6, 24, each=c.choice([(), (24,)]))
        return [x[0], w[0], c.plain(24), x[1], w[1], mask, x[2], w[2], past], named
    sizes = c.maybe([8, 8, 4]) if past is None else None
    width, bias = sum(sizes or [24]), c.maybe(c.plain(c.randint(1, 2), 2, 3, keys))
    bias = bias if past is None else None
    return [c.plain(2, 3, 6), c.plain(6, width), c.plain(width), mask, past, bias], {
        **named,
        "qkv_hidden_sizes": sizes,
    }


@recipe("ms.MultiHeadAttention")
def multi_head_attention(c):
    form, length = c.choice(["plain", "past", "heads"]), c.choice([1, 3])
    dims = (2, 2, 5, 4) if form == "heads" else (2, length, 8)
    past = [c.plain(2, 2, 4, 4), c.plain(2, 2, 4, 4)] if form == "past" else []
    keys, c.outputs = 5 if form == "heads" else length + 4 * bool(past), 1 + len(past)
    masks = [_any_mask(c, length, keys), c.maybe(c.plain(1, 2, length, keys))]
    inputs = [
        c.plain(2, length, 8),
        c.plain(*dims),
        c.plain(*dims),
        c.maybe(c.plain(24)),
        *masks,
        *past,
    ]
    return inputs, {"num_heads": 2, "unidirectional": int(form != "heads" and c.flag())}


@recipe("ms.GroupQueryAttention")
def group_query_attention(c):
    c.outputs = 3
    form = c.choice(["prompt", "ragged prompt", "step", "ragged step", "more", "room"])
    batch, length = (1, 3) if form == "more" else (2, 3 if "prompt" in form else 1)
    before = 0 if "prompt" in form else 4
    total, room = before + length, before + 3 * (form == "room")
    last = np.int32([total - 1, total - 1 - ("ragged" in form)][:batch])
    qkv = [c.plain(batch, length, 16 * heads) for heads in (4, 2, 2)]
    qkv = [np.concatenate(qkv, 2), None, None] if c.flag() else qkv
    past, half = [c.plain(batch, 2, room, 16) for _ in "kv"], c.choice([None, 8])
    angles = [half and c.plain(9, half) for _ in "cs"]
    extras = [None, c.maybe(c.plain(1, 4, length, total)), c.maybe(c.plain(4))]
    named = {
        "num_heads": 4,
        "kv_num_heads": 2,
        "do_rotary": int(bool(half)),
        "rotary_interleaved": c.flag(),
    }
    named |= {
        "local_window_size": None if form == "ragged prompt" else c.maybe(2),  # docs/onnx-ops.md
        "softcap": c.maybe(1.5),
        "smooth_softmax": c.maybe(1),
    }
    return [*qkv, *past, last, np.int32(total), *angles, *extras], {**named, "scale": c.maybe(0.1)}


@recipe("ms.RotaryEmbedding")
def rotary_embedding(c):
    x, half = c.plain(*c.choice([(2, 3, 16), (2, 2, 3, 8)])), c.choice([2, 4])
    positions = c.choice([c.between(0, 9, 2, 3), np.int64([4])])
    partial = {"num_heads": 2, "rotary_embedding_dim": 4} if half == 2 else {}
    return [x, positions, c.plain(9, half), c.plain(9, half)], {"interleaved": c.flag(), **partial}


@recipe("ms.MatMulNBits")
def matmul_n_bits(c):
    bits, block, depth = c.choice([4, 4, 8, 2]), c.choice([16, 32]), c.choice([64, 96, 40])
    blocks = -(-depth // block)
    zeros = [None, c.codes("u1", 9, -(-blocks * bits // 8))]
    zeros += [c.between(0, 15, 9, blocks, dtype=c.dtype)] * (bits == 4)
    groups = (
        c.between(0, blocks, depth, dtype="i4")
        if bits == 4 and depth % block == 0 and c.random() < 0.3
        else None
    )
    inputs = [
        c.plain(2, 3, depth),
        c.codes("u1", 9, blocks, block * bits // 8),
        c.scale(9, blocks, dtype=c.dtype),
    ]
    if groups is not None:
        del zeros[1]  # ONNX Runtime then ignores packed zero points
    return [*inputs, c.choice(zeros), groups, c.maybe(c.plain(9))], {
        "K": depth,
        "N": 9,
        "bits": bits,
        "block_size": block,
    }


@recipe("ms.MatMulBnb4")
def matmul_bnb4(c):
    depth = c.choice([64, 23])
    inputs = [c.plain(3, depth), c.codes("u1", (5 * depth + 1) // 2)]
    named = {"K": depth, "N": 5, "block_size": 16, "quant_type": c.flag()}
    return [*inputs, c.scale(-(-5 * depth // 16), dtype=c.dtype)], named


@recipe("ms.GatherBlockQuantized")
def gather_block_quantized(c):
    kind, indices = c.choice(["u1", ml_dtypes.int4, ml_dtypes.uint4]), c.between(-20, 20, 2, 3)
    if kind == "u1":
        bits = c.choice([4, 8])
        data, zeros, axes = (
            c.codes(kind, 20, 6 * bits),
            c.codes(kind, 20, -(-3 * bits // 8)),
            (0, 1),
        )
    else:
        bits, axes = 4, (c.flag(), c.flag())
        data, zeros = (
            c.codes("u1", *dims).astype(kind) for dims in [(20, 48), [(2, 48), (20, 3)][axes[1]]]
        )
    named = {"bits": bits, "block_size": 16, "gather_axis": axes[0], "quantize_axis": axes[1]}
    c.stored = {"x0", "x3"}
    return [
        data,
        indices,
        c.scale(*[(2, 48), (20, 3)][axes[1]], dtype=c.dtype),
        c.maybe(zeros),
    ], named


@recipe("ms.DynamicQuantizeMatMul ms.MatMulIntegerToFloat")
def integer_product(c):
    b, scale, zero = coded(c, c.choice(["i1", "u1"]), 5, 4, each=c.choice([(), (4,)]))
    if c.op == "ms.DynamicQuantizeMatMul":
        return ([c.plain(2, 3, 5), b, scale, c.maybe(zero), c.maybe(c.plain(4))],)
    a = coded(c, "u1", 2, 3, 5)
    return ([a[0], b, a[1], scale, c.maybe(a[2]), c.maybe(zero), c.maybe(c.plain(4))],)


@recipe("ms.MatMulInteger16")
def product_of_16_bits(c):
    return ([c.plain(3, 5, dtype="i2") * 999, c.plain(5, 2, dtype="i2") * 999],)


@recipe("ms.QGemm", slack=1)
def quantized_gemm(c):
    a, b = coded(c, "u1", 4, 4), coded(c, c.choice(["i1", "u1"]), 4, 4, each=c.choice([(), (4,)]))
    result = c.choice([[], [c.scale() * 4, c.codes("u1")]])
    inputs = [*a, *b, c.maybe(c.plain(*c.narrower([4, 4]), dtype="i4") * 99), *result]
    return inputs, {"transA": c.flag(), "transB": c.flag(), "alpha": c.maybe(0.5)}


@recipe("ms.DynamicQuantizeLSTM")
def quantized_lstm(c):
    c.op = "LSTM"
    (x, w, r), named = recurrent(c)
    c.op, each = "ms.DynamicQuantizeLSTM", c.choice([(len(w),), (len(w), 8)])
    (w, w_scale, w_zero), (r, r_scale, r_zero) = (
        coded(c, "i1", *y.mT.shape, each=each) for y in (w, r)
    )
    optional = [named.pop(name) for name in ("B", "sequence_lens", "initial_h", "initial_c", "P")]
    optional[1], named["linear_before_reset"] = None, None
    return [x, w, r, *optional, w_scale, 0 * w_zero, r_scale, 0 * r_zero], named


@recipe("ms.QLinearAdd ms.QLinearMul ms.QLinearWhere ms.QLinearConcat", slack=1)
def coded_pair(c):
    kind = c.choice(["i1", "u1"])
    a, b, result = coded(c, kind, 3, 4), coded(c, kind, 3, 4), coded(c, kind)[1:]
    if c.op == "ms.QLinearWhere":
        c.stored = {f"x{i}" for i in (2, 3, 5, 6, 7, 8)}  # or ONNX Runtime crashes
    if c.op == "ms.QLinearConcat":
        return [*result, *a, *b], {"axis": c.randint(-1, 1)}
    return ([*[c.plain(3, 4, dtype="?")] * (c.op == "ms.QLinearWhere"), *a, *b, *result],)


@recipe(
    "ms.QLinearSigmoid ms.QLinearLeakyRelu ms.QLinearSoftmax ms.QLinearGlobalAveragePool", slack=1
)
def coded_unary(c):
    kind = c.choice(["i1", "u1"])
    inputs = [*coded(c, kind, 2, 3, 4, 2), *coded(c, kind)[1:]]
    if c.op == "ms.QLinearSoftmax":
        inputs[3:] = np.float32(1 / 256), np.iinfo(kind).min * np.ones((), kind)
    named = {
        "ms.QLinearLeakyRelu": {"alpha": 0.3},
        "ms.QLinearSoftmax": {"opset": c.choice([12, 13]), "axis": c.randint(-2, 2)},
        "ms.QLinearGlobalAveragePool": {"channels_last": c.flag()},
    }
    return inputs, named.get(c.op)


@recipe("ms.QLinearAveragePool ms.NhwcMaxPool", slack=1)
def coded_pool(c):
    (named, lengths), last = window(c, 2, dilates=False), int(c.op == "ms.NhwcMaxPool" or c.flag())
    x = coded(c, "u1", *([1, *lengths, 2] if last else [1, 2, *lengths]))
    if c.op == "ms.NhwcMaxPool":
        return x[:1], named
    return [*x, *coded(c, "u1")[1:]], {
        **named,
        "channels_last": last,
        "count_include_pad": c.flag(),
    }


@recipe("ms.ExpandDims")
def expand_dims(c):
    return ([c.plain(2, 3), np.int32(c.randint(-3, 2))],)
