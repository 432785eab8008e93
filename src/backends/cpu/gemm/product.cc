// Chooses a kernel for a product, and packs the operands that it cannot read in place.
#include "backends/cpu/gemm/product.h"

#include <optional>

#include "backends/cpu/gemm/lookahead.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/entries.h"
#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Row-major scratch for a run like `like`: `count` matrices, or one if they are all the same.
template <class T>
class Packed {
 public:
  Packed(Index rows, Index cols, Index count)
      : run_(Strided<T>::row_major(nullptr, rows, cols, padded_stride<T>(cols))),
        scratch_(count * run_.batch_stride) {
    run_.data = scratch_.data();
  }

  Packed(const Strided<const T>& from, Index count)
      : Packed(from.rows, from.cols, from.batch_stride == 0 ? 1 : count) {
    copy_matrices(from, run_, from.batch_stride == 0 ? 1 : count);
    if (from.batch_stride == 0) run_.batch_stride = 0;
  }

  [[nodiscard]] const Strided<T>& run() const { return run_; }

 private:
  Strided<T> run_;
  Scratch<T> scratch_;
};

/// Whether a block of the matrix is spread so thinly over memory that a copy is faster to reread.
template <class T>
bool is_scattered(const Strided<const T>& x) {
  return std::max(std::abs(x.row_stride), std::abs(x.col_stride)) * Index{sizeof(T)} >= 1024;
}

/// Contiguous rows of complex numbers, as rows of reals twice as long.
template <class Real, class Complex>
Strided<Real> as_reals(const Strided<Complex>& x) {
  return {
      reinterpret_cast<Real*>(x.data), x.rows, 2 * x.cols, 2 * x.row_stride, 1, 2 * x.batch_stride};
}

template <class T>
bool is_narrow(const Strided<T>& c) {
  return c.cols * (kIsComplex<T> ? 2 : 1) < kBlock<RealOf<T>>;
}

/// One block of the inner axis, with contiguous rows in c and `add`.
template <class Real>
void multiply_block(Product<Real> p, Lookahead* ahead) {
  std::optional<Packed<Real>> a;
  std::optional<Packed<Real>> b;
  if (is_narrow(p.c)) {
    if (!p.a.has_contiguous_rows()) p.a = a.emplace(p.a, p.count).run();
    if (!p.b.has_contiguous_cols()) p.b = b.emplace(p.b.transposed(), p.count).run().transposed();
    return multiply_by_dots(p);
  }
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

/// A complex product is a real one of twice the depth: a row of c is the sum over k of
/// re(a_k) b_k + im(a_k) (i b_k). So b is packed as those two rows, with alpha and conjugation.
template <class Real>
void multiply_block(Product<std::complex<Real>> p, Lookahead* ahead) {
  using T = std::complex<Real>;
  const Real sign = std::exchange(p.a.conjugated, false) ? -1 : 1;
  std::optional<Packed<T>> a;
  if (!p.a.has_contiguous_rows()) p.a = a.emplace(p.a, p.count).run();

  const Index distinct = p.b.batch_stride == 0 ? 1 : p.count;
  const Packed<T> both(2 * p.b.rows, p.b.cols, distinct);
  Strided<T> b = both.run();
  const Index stride = b.row_stride;
  copy_matrices(p.b, Strided<T>{b.data, p.b.rows, b.cols, 2 * stride, 1, b.batch_stride}, distinct);
  for (Index k = 0; k < distinct * p.b.rows; ++k) {
    T* row = b.data + 2 * k * stride;
    if (p.alpha.imag() != 0) {
      for (Index j = 0; j < b.cols; ++j) row[j] *= p.alpha;
    }
    const auto* HWY_RESTRICT plain = reinterpret_cast<const Real*>(row);
    auto* HWY_RESTRICT turned = reinterpret_cast<Real*>(row + stride);
    for (Index j = 0; j < 2 * b.cols; j += 2) {
      turned[j] = -sign * plain[j + 1];
      turned[j + 1] = sign * plain[j];
    }
  }
  if (distinct == 1) b.batch_stride = 0;
  multiply_block(
      Product<Real>{as_reals<const Real>(p.a), as_reals<const Real>(b), as_reals<const Real>(p.add),
                    as_reals<Real>(p.c), p.alpha.imag() != 0 ? 1 : p.alpha.real(), p.count},
      ahead);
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
  const Index limit = is_narrow(p.c) ? 8 * cutoffs::kProductDepth
                      : streams      ? 8
                                     : cutoffs::kProductDepth * 4 / Index{sizeof(T)};
  const Index depth = k <= limit ? k : divide_up(k, divide_up(k, limit));
  for (Index first = 0; first < k; first += depth, p.add = p.c) {
    const Index length = std::min(depth, k - first);
    multiply_block(Product<T>{p.a.block(0, first, p.c.rows, length),
                              p.b.block(first, 0, length, p.c.cols), p.add, p.c, p.alpha, p.count},
                   ahead);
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
    return std::max(m, n) <= limit || std::min(m, n) <= 2;
  }
  if (n <= cutoffs::kLaneProduct) return k < 2 * kLanes<T> || n > 1;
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
         p.c.has_contiguous_rows() && !is_narrow(p.c) && p.c.cols <= 3 * kLanes<T>;
}

/// Whether cᵀ = bᵀ aᵀ reads memory in a better order.
template <class T>
bool prefers_transpose(const Product<T>& p) {
  if (p.c.cols <= cutoffs::kLaneProduct) {
    return p.c.rows > cutoffs::kLaneProduct && !p.a.has_contiguous_rows() && p.a.row_stride == 1 &&
           p.c.has_contiguous_cols();
  }
  if (p.c.rows == 1) return !p.b.has_contiguous_rows() && p.b.row_stride == 1;
  return !p.c.has_contiguous_rows() && p.c.row_stride == 1;
}

}  // namespace

template <class T>
void multiply(Product<T> p, Lookahead* wanted) {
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
  if (p.c.rows > cutoffs::kLanes && p.c.cols <= cutoffs::kLaneProduct && prefers_lanes(rows)) {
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
  if (bytes <= cutoffs::kStreamedProductBytes && takes_one_pass(p))
    return multiply_group(p, wanted);

  // Each kernel call runs over a group of matrices, which stays in L1 between calls.
  const Index group = std::max<Index>(1, cutoffs::kProductGroupBytes / bytes);
  const bool worth_fetching = wanted == nullptr && bytes >= kLeastToFetch;
  for (Index first = 0; first < p.count; first += group) {
    const Index next = std::min(first + group, p.count);
    Lookahead ahead(p.part(next, std::min(group, p.count - next)));
    multiply_group(p.part(first, next - first), next < p.count && worth_fetching ? &ahead : wanted);
  }
}

#define LANEWISE_INSTANTIATE(T) template void multiply(Product<T>, Lookahead*);
LANEWISE_FOR_EACH_TYPE(LANEWISE_INSTANTIATE)

void matmul(const MatmulTask& task, const Chunk& chunk) {
  with_compute_type(task.c.dtype(), [&]<class T>(T) {
    T alpha = static_cast<RealOf<T>>(task.alpha.real());
    if constexpr (kIsComplex<T>) alpha = static_cast<T>(task.alpha);
    multiply(Product<T>{chunk.of<T>(task.a), chunk.of<T>(task.b), chunk.of<T>(task.add),
                        chunk.of<T>(task.c), alpha, chunk.count});
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
