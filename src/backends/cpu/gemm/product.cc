// Chooses a kernel for a product, and packs the operands that it cannot read in place.
#include "backends/cpu/gemm/product.h"

#include <optional>

#include "backends/cpu/gemm/lookahead.h"
#include "backends/cpu/gemm/packed.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/transpose.h"
#include "core/pool.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Real products use lanes for at most this many columns; so do few rows of a deep, narrow one.
constexpr int kLaneProduct = 3;
constexpr int kLaneDeepRows = 4;
/// Wide float32 products also do while no side exceeds this, if b would otherwise need packing.
constexpr int kLanePackedProductWide = 12;
/// Complex products use lanes while no side of the result exceeds this.
constexpr int kLaneComplexProduct = kWide ? 12 : 8;
/// From this depth a thin product is worth reading in order, even if its result must be staged; and
/// a thin complex one leaves the lanes.
constexpr int kDeepProduct = 16;
/// A product of so few rows or columns reads its matrix once, so its groups need only fit L2.
constexpr Index kThin = 2;
constexpr Index kThinProductBytes = 256 << 10;
/// With up to so many rows in c, the rows of b go by only once: so few at a time that the hardware
/// can follow them all.
constexpr Index kStreamingRows = 4;
constexpr Index kStreamedRows = 8;
/// A dot product is already split among lanes, so it is summed in longer blocks.
constexpr Index kDotDepth = 8 << 10;
constexpr Index kPackedDotDepth = 2 << 10;
/// A wide result is computed in bands of about this many rows.
constexpr Index kProductBand = 72;
/// The inner axis is summed in blocks of this many bytes, so that a strip of b stays in L1.
constexpr Index kDepthBytes = 1536;
/// Rows or columns this many bytes apart are faster to reread from a copy.
constexpr Index kScatteredBytes = 1 << 10;

template <class T>
bool is_scattered(const Strided<const T>& x) {
  return std::max(std::abs(x.row_stride), std::abs(x.col_stride)) * Index{sizeof(T)} >=
         kScatteredBytes;
}

/// Whether a few rows, read side by side, would touch many pages or share the sets of L1.
template <class T>
bool crowds_cache(const Strided<const T>& x) {
  constexpr Index kWayBytes = 4 << 10;
  return is_scattered(x) && (x.col_stride != 1 || x.row_stride * Index{sizeof(T)} % kWayBytes == 0);
}

/// Whether the rows of c are too short for vectors, or nearly so while those of a are long.
template <class T>
bool prefers_dots(const Product<T>& p) {
  const bool is_deep = 2 * p.a.cols >= (p.c.cols + 1) * kDeepProduct;
  return p.c.cols < kBlock<RealOf<T>> && (!kIsComplex<T> || is_deep);
}

template <class T>
void pack_and_dot(Product<T> p) {
  std::optional<Packed<T>> a;
  std::optional<Packed<T>> b;
  if (!p.a.has_contiguous_rows()) p.a = a.emplace(p.a, p.count).run();
  if (!p.b.has_contiguous_cols()) p.b = b.emplace(p.b.transposed(), p.count).run().transposed();
  multiply_by_dots(p);
}

/// One product, as a run of shallow ones that all add to the same sums.
template <class Real>
void stream(const Product<Real>& p) {
  const Packed<Real> packed(p.c.rows, p.c.cols, 1);
  Strided<Real> sums = packed.run();
  sums.batch_stride = 0;
  const auto terms = [&](Index first, Index depth, Index count) {
    Product<Real> run{p.a.block(0, first, p.c.rows, depth),
                      p.b.block(first, 0, depth, p.c.cols),
                      {},
                      sums,
                      1,
                      count};
    run.a.batch_stride = depth * p.a.col_stride;
    run.b.batch_stride = depth * p.b.row_stride;
    if (first > 0) run.add = sums;
    multiply_by_rows(run, nullptr);
  };
  const Index head = (p.a.cols - 1) % kStreamedRows + 1;
  terms(0, head, 1);
  terms(head, kStreamedRows, (p.a.cols - head) / kStreamedRows);
  for (Index i = 0; i < p.c.rows; ++i) {
    for (Index j = 0; j < p.c.cols; ++j)
      p.c(i, j) = p.add ? p.alpha * sums(i, j) + p.add(i, j) : p.alpha * sums(i, j);
  }
}

/// A few matrices, one block of the inner axis at a time.
template <class T>
void multiply_group(Product<T> p, Lookahead* ahead) {
  const Strided<T> results = p.c;
  std::optional<Packed<T>> staged;
  if (!p.c.has_contiguous_rows()) p.c = staged.emplace(p.c.rows, p.c.cols, p.count).run();
  if (p.add && (!p.add.has_contiguous_rows() || p.add.conjugated)) {
    copy_matrices(p.add, p.c, p.count);
    p.add = p.c;
  }
  const Index k = p.a.cols;
  const bool in_place = p.a.has_contiguous_rows() && p.b.has_contiguous_cols();
  const Index dot_depth = in_place ? kDotDepth : kPackedDotDepth;
  const Index limit = prefers_dots(p) ? dot_depth : kDepthBytes / Index{sizeof(T)};
  const Index depth = k <= limit ? k : divide_up(k, divide_up(k, limit));
  for (Index first = 0; first < k; first += depth, p.add = p.c) {
    if (first > 0) poll();
    const Index length = std::min(depth, k - first);
    Product<T> block = p;
    block.a = p.a.block(0, first, p.c.rows, length);
    block.b = p.b.block(first, 0, length, p.c.cols);
    prefers_dots(block) ? pack_and_dot(block) : multiply_block(block, ahead);
  }
  if (staged) copy_matrices<T>(p.c, results, p.count);
}

template <class T>
bool prefers_lanes(const Product<T>& p) {
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  const Index k = p.a.cols;
  const Index longest = std::max({m, n, k});
  if (kLanes<T> == 1 || longest > cutoffs::kLanes) return false;
  if (kIsComplex<T>) {
    return std::max(m, n) <= kLaneComplexProduct || (n <= kThin && k < kDeepProduct);
  }
  if (n < kBlock<T>) return k < 2 * kLanes<T> || (n > 1 && m <= kLaneDeepRows);
  if (n <= kLaneProduct) return longest <= cutoffs::kUnrolled || !p.b.has_contiguous_rows();
  if (kWide && std::is_same_v<T, float>) {
    if (m == n && n == k && k <= cutoffs::kUnrolled) return true;
    if (!p.b.has_contiguous_rows() && longest <= kLanePackedProductWide) return true;
  }
  return !p.b.has_contiguous_rows() && k <= kLaneProduct + 1;
}

/// Whether `multiply_by_rows` takes the operands as they are, and each product in one call.
template <class T>
bool needs_no_packing(const Product<T>& p) {
  return !kIsComplex<T> && (!p.add || p.add.has_contiguous_rows()) && p.b.has_contiguous_rows() &&
         !is_scattered(p.b) && p.c.has_contiguous_rows() && !prefers_dots(p) &&
         std::max(p.c.cols, p.a.cols) <= cutoffs::kLanes;
}

/// Whether cᵀ = bᵀ aᵀ reads memory in a better order.
template <class T>
bool prefers_transpose(const Product<T>& p) {
  const Index k = p.a.cols;
  if (p.c.cols <= kLaneProduct) {
    return p.c.rows > kLaneProduct && !p.a.has_contiguous_rows() && p.a.row_stride == 1 &&
           (p.c.has_contiguous_cols() || k >= kDeepProduct);
  }
  // Real rows are quick to pack, so turning them pays later.
  const bool is_deep = kIsComplex<T> ? k >= kDeepProduct : k > cutoffs::kLanes;
  if (p.c.rows == 1 || (p.c.rows <= kLaneProduct && is_deep))
    return !p.b.has_contiguous_rows() && p.b.row_stride == 1;
  return !p.c.has_contiguous_rows() && p.c.row_stride == 1;
}

}  // namespace

template <class Real>
void multiply_block(Product<Real> p, Lookahead* ahead) {
  if (prefers_dots(p)) return pack_and_dot(p);
  std::optional<Packed<Real>> a;
  std::optional<Packed<Real>> b;
  constexpr Index kManyUses = 48;
  if (!p.b.has_contiguous_rows() || (p.c.rows >= kManyUses && is_scattered(p.b))) {
    p.b = b.emplace(p.b, p.count).run();
  }
  if (p.c.cols <= cutoffs::kLanes) return multiply_by_rows(p, ahead);
  if (p.c.rows <= kStreamingRows && p.a.cols > 2 * kStreamedRows && is_scattered(p.b)) {
    for (Index matrix = 0; matrix < p.count; ++matrix) stream(p.part(matrix, 1));
    return;
  }
  // Bands of a and c leave room in L2 for b.
  const Index m = p.c.rows;
  const Index band = round_up(divide_up(m, divide_up(m, kProductBand)), cutoffs::kRowGrain);
  for (Index top = 0; top < m; top += band) {
    const Index height = std::min(band, m - top);
    const auto band_of = [&](auto x) { return x ? x.block(top, 0, height, x.cols) : x; };
    Product<Real> rows{band_of(p.a), p.b, band_of(p.add), band_of(p.c), p.alpha, p.count};
    if (crowds_cache(p.a)) rows.a = a.emplace(rows.a, p.count).run();
    multiply_by_rows(rows, ahead);
  }
}

template void multiply_block(Product<float>, Lookahead*);
template void multiply_block(Product<double>, Lookahead*);

template <class T>
void multiply(Product<T> p, Index horizon, Lookahead* wanted) {
  if (p.a.cols == 0) {
    if (p.add) return copy_matrices(p.add, p.c, p.count);
    for (Index matrix = 0; matrix < p.count; ++matrix) p.c.from(matrix).fill(0);
    return;
  }
  if (prefers_transpose(p)) p = p.transposed();
  if (prefers_lanes(p)) return multiply_in_lanes(p);

  // A tall, thin product is a batch of rows.
  Product<T> rows{p.a.each_row(), p.b, p.add.each_row(), p.c.each_row(), p.alpha, p.c.rows};
  rows.b.batch_stride = 0;
  const Index width = p.c.cols * (kIsComplex<T> ? 2 : 1);
  const bool is_tall = p.c.rows > cutoffs::kLanes && width < kBlock<RealOf<T>>;
  if (is_tall && p.a.cols <= width * cutoffs::kUnrolled) {
    for (Index matrix = 0; matrix < p.count; ++matrix) {
      const Product<T> one = p.part(matrix, 1);
      rows.a.data = one.a.data;
      rows.b.data = one.b.data;
      rows.add.data = one.add.data;
      rows.c.data = one.c.data;
      multiply_in_lanes(rows);
    }
    return;
  }

  const Index bytes = p.elements() * Index{sizeof(T)};
  const auto multiply_fetching = [&](const Product<T>& part, Index from, bool pays) {
    if (!pays || from >= horizon) return multiply_group(part, wanted);
    Lookahead ahead(p, from);
    multiply_group(part, &ahead);
  };
  if (needs_no_packing(p) && p.c.rows <= cutoffs::kLanes) {
    return multiply_fetching(p, divide_up(cutoffs::kPrefetchDistance, bytes), true);
  }

  // Each kernel call runs over a group of matrices, which stays in cache between calls.
  const bool is_thin = std::min(p.c.rows, p.c.cols) <= kThin;
  const Index room = is_thin ? kThinProductBytes : cutoffs::kProductGroupBytes;
  const Index group = std::max<Index>(1, room / bytes);
  for (Index first = 0; first < p.count; first += group) {
    const Index next = std::min(first + group, p.count);
    multiply_fetching(p.part(first, next - first), next, !is_thin);
  }
}

LANEWISE_INSTANTIATE_FUNCTION(multiply);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
