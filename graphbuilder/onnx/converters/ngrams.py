"""Counts of n-grams, in sequences of integers."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import larger
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.table import converter


@converter("TfIdfVectorizer", mode=("TF", "IDF", "TFIDF"))
def tf_idf_vectorizer(
    ctx: Context,
    x: Node,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: list[int],
    ngram_indexes: list[int],
    pool_int64s: list[int],
    weights: list[float] | None = None,
) -> Node:
    counts = []
    for n, (start, end) in enumerate(pairwise([*ngram_counts, len(pool_int64s)]), 1):
        pool = np.array(pool_int64s[start:end], np.int64).reshape(-1, n)
        total = gb.broadcast_to(ctx.builder.constant(0), (*x.shape[:-1], len(pool)))
        gaps = range(1, 2 if n == 1 else max_skip_count + 2)
        for gap in gaps if min_gram_length <= n <= max_gram_length else ():
            places = ctx.builder.iota(
                gb.Shape(gb.int64, (larger(x.shape[-1] - (n - 1) * gap, 0), 1))
            )
            grams = gb.take(x.astype(gb.int64), places + gap * np.arange(n), -1)
            total = total + (grams[..., None, :] == pool).all(-1).astype(gb.int64).sum(-2)
        counts.append(total)
    found = gb.concatenate(counts, -1).astype(gb.float32)
    found = gb.minimum(found, 1) if mode == "IDF" else found
    found = found * np.array(weights, np.float32) if weights and mode != "TF" else found
    y = gb.broadcast_to(
        ctx.builder.constant(0, gb.float32), (*x.shape[:-1], max(ngram_indexes) + 1)
    )
    return y.at[..., np.array(ngram_indexes)].add(found)
