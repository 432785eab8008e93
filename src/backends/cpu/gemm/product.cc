// Chooses a kernel for a product, and packs the operands that it cannot read in place.
#include "backends/cpu/gemm/product.h"

#include <optional>

#include "backends/cpu/gemm/lookahead.h"
#include "backends/cpu/gemm/packed.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Whether a block of the matrix is spread so thinly over memory that a copy is faster to reread.
template <class T>
bool is_scattered(const Strided<const T>& x) {
  return std::max(std::abs(x.row_stride), std::abs(x.col_stride)) * Index{sizeof(T)} >= 1024;
}

/// Whether the rows of c are too short for vectors, or nearly so while those of a are long.
template <class T>
bool prefers_dots(const Product<T>& p) {
  const bool is_deep = 2 * p.a.cols >= (p.c.cols + 1) * cutoffs::kDeepProduct;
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
  // A dot product is already split among lanes. One or two rows of c stream b, a few rows at once.
  const Index k = p.a.cols;
  const bool streams = p.c.rows <= 2 && p.c.cols > cutoffs::kLanes && p.b.has_contiguous_rows();
  const Index row_bytes = std::max<Index>(1, std::abs(p.b.row_stride)) * Index{sizeof(T)};
  const Index limit = prefers_dots(p) ? 8 * cutoffs::kProductDepth
                      : streams       ? std::max<Index>(8, cutoffs::kThinProductBytes / row_bytes)
                                      : cutoffs::kProductDepth * 4 / Index{sizeof(T)};
  const Index depth = k <= limit ? k : divide_up(k, divide_up(k, limit));
  for (Index first = 0; first < k; first += depth, p.add = p.c) {
    const Index length = std::min(depth, k - first);
    const Product<T> block{p.a.block(0, first, p.c.rows, length),
                           p.b.block(first, 0, length, p.c.cols),
                           p.add,
                           p.c,
                           p.alpha,
                           p.count};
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
    const Index limit = kWide ? cutoffs::kLaneComplexProductWide : cutoffs::kLaneComplexProduct;
    return std::max(m, n) <= limit || (n <= 2 && k < cutoffs::kDeepProduct);
  }
  if (n < kBlock<T>) return k < 2 * kLanes<T> || (n > 1 && m <= 4);
  if (n <= cutoffs::kLaneProduct)
    return longest <= cutoffs::kUnrolled || !p.b.has_contiguous_rows();
  if (kWide && sizeof(T) == 4) {
    if (m == n && n == k && k <= cutoffs::kUnrolled) return true;
    if (!p.b.has_contiguous_rows() && longest <= cutoffs::kLanePackedProductWide) return true;
  }
  return !p.b.has_contiguous_rows() && k <= cutoffs::kLaneProduct + 1;
}

/// Whether `multiply_by_rows` can take the operands as they are, and goes over them only once.
template <class T>
bool takes_one_pass(const Product<T>& p) {
  const bool adds_freely = !p.add || (p.add.has_contiguous_rows() && p.add.data != p.c.data);
  return !kIsComplex<T> && adds_freely && p.b.has_contiguous_rows() && !is_scattered(p.b) &&
         p.c.has_contiguous_rows() && !prefers_dots(p) && p.c.cols <= 3 * kLanes<T>;
}

/// Whether cᵀ = bᵀ aᵀ reads memory in a better order.
template <class T>
bool prefers_transpose(const Product<T>& p) {
  const Index k = p.a.cols;
  if (p.c.cols <= cutoffs::kLaneProduct) {
    return p.c.rows > cutoffs::kLaneProduct && !p.a.has_contiguous_rows() && p.a.row_stride == 1 &&
           (p.c.has_contiguous_cols() || k >= cutoffs::kDeepProduct);
  }
  // Real rows are quick to pack, so turning them pays later.
  const bool is_deep = kIsComplex<T> ? k >= cutoffs::kDeepProduct : k > cutoffs::kLanes;
  if (p.c.rows == 1 || (p.c.rows <= cutoffs::kLaneProduct && is_deep))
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
  // Bands of a and c leave room in L2 for b.
  const Index m = p.c.rows;
  const Index band = round_up(divide_up(m, divide_up(m, cutoffs::kProductBand)), 12);
  for (Index top = 0; top < m; top += band) {
    const Index height = std::min(band, m - top);
    Product<Real> rows{p.a.block(top, 0, height, p.a.cols),
                       p.b,
                       p.add ? p.add.block(top, 0, height, p.c.cols) : p.add,
                       p.c.block(top, 0, height, p.c.cols),
                       p.alpha,
                       p.count};
    if (is_scattered(p.a)) rows.a = a.emplace(rows.a, p.count).run();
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
  if (bytes <= cutoffs::kStreamedProductBytes && takes_one_pass(p)) {
    // The hardware follows one pass, so fetching pays only in a loop that has issue slots to spare.
    const bool has_spare_slots = kWide && p.a.cols > cutoffs::kHeldDepthWide;
    return multiply_fetching(p, 2, has_spare_slots && gains_from_fetching_streams<T>());
  }

  // Each kernel call runs over a group of matrices, which stays in cache between calls.
  const bool is_thin = std::min(p.c.rows, p.c.cols) <= 2;
  const Index room = is_thin ? cutoffs::kThinProductBytes : cutoffs::kProductGroupBytes;
  const Index group = std::max<Index>(1, room / bytes);
  for (Index first = 0; first < p.count; first += group) {
    const Index next = std::min(first + group, p.count);
    multiply_fetching(p.part(first, next - first), next, !is_thin);
  }
}

#define LANEWISE_INSTANTIATE(T) template void multiply(Product<T>, Index, Lookahead*);
LANEWISE_FOR_EACH_TYPE(LANEWISE_INSTANTIATE)

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
