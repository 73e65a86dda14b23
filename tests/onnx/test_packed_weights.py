"""Weights of few bits stay packed, and reach the kernels."""

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.onnx import InferenceSession
from helpers import assert_close, normal
from onnx_text import model
from with_kernels import Watched, needs_kernels

K, N, BLOCK = 256, 48, 32
CODES = np.random.default_rng(0).integers(0, 16, (N, K), np.uint8)
PAIRS, SCALES = CODES[:, ::2] | CODES[:, 1::2] << 4, abs(normal(N, K // BLOCK))
SIZES = f"K={K}, N={N}, block_size={BLOCK}"
FP4 = np.outer([1, -1], [0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4]).ravel()
FORMS = {
    "MatMulNBits": (f"y = com.microsoft.MatMulNBits<{SIZES}>(x, w, s)", PAIRS, SCALES, CODES - 8.0),
    "MatMulBnb4": (
        f"y = com.microsoft.MatMulBnb4<{SIZES}, quant_type=0>(x, w, s)",
        (PAIRS << 4 | PAIRS >> 4).ravel(),
        SCALES.ravel(),
        FP4[CODES],
    ),
    "DequantizeLinear": (
        f"d = DequantizeLinear<axis=0, block_size={BLOCK}>(w, s) y = MatMul(x, d)",
        (CODES.T.astype(int) - 8).astype(gb.int4),
        SCALES.T,
        CODES - 8.0,
    ),
}


def check(backend, form, rows):
    nodes, w, scales, levels = FORMS[form]
    proto = model(f"(float[n, {K}] x) => (float[n, {N}] y) {{ {nodes} }}", 21, w=w, s=scales)
    (y,) = InferenceSession(proto, backend).run(None, {"x": normal(rows, K)})
    assert_close(y, normal(rows, K) @ (levels * SCALES.repeat(BLOCK, 1)).T, 1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_no_wide_copy_is_uploaded(backend, form, monkeypatch):
    sizes, upload = [], backend.upload_fixed
    monkeypatch.setattr(
        backend, "upload_fixed", lambda x, *a: sizes.append(x.nbytes) or upload(x, *a)
    )
    check(backend, form, 3)
    assert max(sizes) == N * K // 2


@needs_kernels
@pytest.mark.parametrize(("rows", "kernel"), [(1, "thin_product"), (32, "product")])
@pytest.mark.parametrize("form", FORMS)
def test_one_kernel_does_it(form, rows, kernel):
    check(backend := Watched(), form, rows)
    assert backend.calls == {kernel: 1}
