// A few rows times weights of any format, which lie in rows or in columns.
#pragma once

#include "formats.h"
#include "tile.h"

namespace graphbuilder::GB_SET {

// The most rows that `dots` takes at once.
constexpr int kDotRows = kLanes == 16 ? 4 : 2;

// Rows of `x` times rows of weights, from `first` on.
struct Dots {
  const float* const* x;
  Index first, count, depth;
  // `[rows of x, count]`: where the sums go, or what they are added to.
  float* sums;
  Index sums_stride;
  bool adds;
  // Allows the instruction that multiplies bytes.
  bool vnni = false;
};

// What is read once need not displace anything from the cache. But on Intel's Ice Lake, decoding
// takes a fifth longer when weights are fetched so.
inline bool fetches_once() {
#ifdef __x86_64__
  if (__builtin_cpu_is("intel")) return false;
#endif
  return true;
}

// For a stream that has reached this place.
template <int kBytes, bool kOnce>
GB_INLINE void fetch_soon(const char* place) {
  constexpr int kDistance = 1024, kLine = 64;
  GB_UNROLLED(line, (kBytes + kLine - 1) / kLine) {
    __builtin_prefetch(place + kDistance + line * kLine, 0, kOnce ? 0 : 3);
  }
}

// Memory sets the pace. So the rows that are read together lie far apart, which gives the
// processor's prefetcher several long streams to follow.
template <class Format, int R, bool kOnce = false>
void dots(const Stored& stored, const Dots& job) {
  constexpr int kStreams = 4, kSets = R == 1 ? 2 : 1;  // a lone row's sums would wait on each other
  constexpr int kSums = std::max(R * kStreams, kLanes);
  const Stored w = stored;
  const Index apart = ceil_div(job.count, kStreams), whole = job.depth / kGroup * kGroup;
  const float* x[R];
  GB_UNROLLED(r, R) x[r] = job.x[r];
  for (Index i = 0; i < apart; ++i) {
    Index rows[kStreams];
    GB_UNROLLED(s, kStreams) {
      rows[s] = job.first + std::min(i + s * apart, job.count - 1);
    }
    Floats sums[kSets][kSums] = {};
    for (Index k = 0; k < whole; k += kGroup) {
      GB_UNROLLED(s, kStreams) {
        fetch_soon<Format::kGroupBytes, kOnce>(w.row(rows[s]) +
                                               size_t(k) / kGroup * Format::kGroupBytes);
      }
      GB_UNROLLED(s, kStreams)
        GB_UNROLLED(p, kParts) {
          const Floats weights = Format::widen(w, rows[s], k, p);
          GB_UNROLLED(r, R) {
            sums[p % kSets][r * kStreams + s] += weights * load(x[r] + k + p * kLanes);
          }
        }
    }
    if constexpr (Format::kPlain) {
      for (Index k = whole; k < job.depth; k += kLanes) {
        GB_UNROLLED(s, kStreams) {
          const Floats weights = Format::widen_some(w, rows[s], k, job.depth);
          GB_UNROLLED(r, R) {
            sums[0][r * kStreams + s] += weights * load_some(x[r] + k, 4 * (job.depth - k));
          }
        }
      }
    }
    float totals[kSums];
    if constexpr (R == 1) {
      GB_UNROLLED(s, kStreams) totals[s] = sum_of(sums[0][s] + sums[1][s]);
    } else {
      GB_UNROLLED(v, kSums / kLanes) {
        store(totals + v * kLanes, sum_each(sums[0] + v * kLanes));
      }
    }
    for (int s = 0; s < kStreams && i + s * apart < job.count; ++s) {
      GB_UNROLLED(r, R) {
        float& target = job.sums[r * job.sums_stride + i + s * apart];
        target = job.adds ? target + totals[r * kStreams + s] : totals[r * kStreams + s];
      }
    }
  }
}

template <class Format>
void dots_of_any(const Stored& w, Dots job, Index rows) {
  for (; rows > 0; rows -= kDotRows, job.x += kDotRows, job.sums += kDotRows * job.sums_stride) {
    if (rows >= kDotRows)
      dots<Format, kDotRows>(w, job);
    else if (rows == 1)
      (fetches_once() ? dots<Format, 1, true> : dots<Format, 1>)(w, job);
    else if (rows == 2)
      dots<Format, 2>(w, job);
    else
      dots<Format, kDotRows - 1>(w, job);
  }
}

// Adds K rows of weights from `k` on, times their factors, to each row of `part`. It covers V
// vectors from column `j` of the job on.
template <class Format, int K, int V, bool kWhole>
GB_INLINE void add_multiples(const Stored& w, const Dots& job, Index rows, Index k, Index j,
                             float* part, Index pitch) {
  constexpr int kAhead = 8, kItemBytes = Format::kGroupBytes / kGroup;
  const Index column = job.first + j, end = job.first + job.count;
  Floats weights[K][V];
  GB_UNROLLED(i, K) {
    __builtin_prefetch(w.row(k + i + kAhead) + column * kItemBytes);
    GB_UNROLLED(v, V) {
      weights[i][v] = kWhole ? Format::widen(w, k + i, column, v)
                             : Format::widen_some(w, k + i, column + v * kLanes, end);
    }
  }
  for (Index r = 0; r < rows; ++r, part += pitch) {
    const float* factors = job.x[r] + k;
    GB_UNROLLED(v, V) {
      Floats sum = load(part + v * kLanes);
      GB_UNROLLED(i, K) sum += factors[i] * weights[i][v];
      store(part + v * kLanes, sum);
    }
  }
}

// The same for all columns of the job.
template <class Format, int K>
GB_INLINE void add_rows(const Stored& w, const Dots& job, Index rows, Index k, float* part,
                        Index pitch) {
  Index j = 0;
  for (; j + 2 * kLanes <= job.count; j += 2 * kLanes) {
    add_multiples<Format, K, 2, true>(w, job, rows, k, j, part + j, pitch);
  }
  if (j + kLanes <= job.count) {
    add_multiples<Format, K, 1, true>(w, job, rows, k, j, part + j, pitch);
    j += kLanes;
  }
  if (j < job.count) add_multiples<Format, K, 1, false>(w, job, rows, k, j, part + j, pitch);
}

// The same job as `dots_of_any`, on weights of `[depth, outputs]`. They are read in strips whose
// sums stay in the cache, and long sums are added in parts.
template <class Format>
void dots_of_columns(const Stored& stored, Dots whole, Index rows) {
  if constexpr (Format::kPlain) {
    constexpr Index kSums = 4096, kWidth = 2 * kLanes;
    const Stored w = stored;
    const Index strip = kSums / rows / kWidth * kWidth;
    for (Index left = 0; left < whole.count; left += strip) {
      const Dots job{
          whole.x, whole.first + left, std::min(strip, whole.count - left), 0, nullptr, 0, false};
      const Index pitch = ceil_div(job.count, kWidth) * kWidth;
      for (Index k = 0; k < whole.depth;) {
        const bool adds = whole.adds || k > 0;
        const Index end = std::min(k + kMaxDepth, whole.depth);
        alignas(64) float part[kSums];
        std::fill_n(part, rows * pitch, 0.0f);
        for (; k + 4 <= end; k += 4) add_rows<Format, 4>(w, job, rows, k, part, pitch);
        for (; k < end; ++k) add_rows<Format, 1>(w, job, rows, k, part, pitch);
        for (Index r = 0; r < rows; ++r) {
          float* sums = whole.sums + r * whole.sums_stride + left;
          for (Index j = 0; j < job.count; j += kLanes) {
            const Index bytes = 4 * (job.count - j);
            const Floats earlier = adds ? load_some(sums + j, bytes) : Floats{};
            store_some(sums + j, earlier + load(part + r * pitch + j), bytes);
          }
        }
      }
    }
  }
}

}  // namespace graphbuilder::GB_SET
