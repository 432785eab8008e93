// Products with a matrix in each lane.
#include "backends/cpu/gemm/product.h"
#include "backends/cpu/lanes/algorithms.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// One side of the product. It is loaded in the order in which it is stored, and if shared, once.
template <class T, class Rows, class Cols>
class Operand {
  static constexpr bool kUnrolled = kIsFixed<Rows, Cols>;
  static constexpr bool kMayFlip = !kUnrolled || std::is_same_v<Rows, Cols>;

 public:
  HWY_INLINE Operand(const Strided<const T>& run, Rows rows, Cols cols)
      : flipped_(kMayFlip && !run.has_contiguous_rows() && run.row_stride == 1),
        run_(flipped_ ? run.transposed() : run),
        matrix_(stored(rows, run_.rows), stored(cols, run_.cols), Fetching::by_prefetcher) {}

  HWY_INLINE Grid<T> load(Group group) {
    const Tile<T> tile = matrix_.tile();
    if (group.first == 0 || run_.batch_stride != 0) {
      matrix_.load(run_, group);
      if constexpr (kUnrolled && kMayFlip) {
        if (flipped_) transpose_in_place(tile, Rows());
      }
    }
    if (!kUnrolled && flipped_) return {tile.data, 1, tile.stride};
    return {tile.data, tile.stride, 1};
  }

 private:
  template <class Size>
  HWY_INLINE static Size stored(Size size, Index actual) {
    if constexpr (kIsFixed<Size>) {
      return size;
    } else {
      return static_cast<int>(actual);
    }
  }

  bool flipped_;
  Strided<const T> run_;
  LaneMatrix<T, Rows, Cols> matrix_;
};

template <class T, class M, class N, class K>
HWY_NOINLINE void multiply_tiles(const Product<T>& product, M m, N n, K k) {
  Operand<T, M, K> left(product.a, m, k);
  Operand<T, K, N> right(product.b, k, n);
  LaneMatrix<T, M, N> result(m, n, Fetching::by_prefetcher);
  const Strided<const T> addends = product.add;
  const Strided<T> results = product.c;
  const T alpha = product.alpha;
  const bool plain = alpha == T{1} && !addends;
  const Tile<T> c = result.tile();
  const Index blocks = divide_up(m, kTileRows<T>) * divide_up(n, kTileCols<T>);
  Prefetcher ahead[] = {{product.a, results, blocks}, {product.b, {}, blocks}};
  for (const Group group : Groups<T>{product.count}) {
    const Grid<T> a = left.load(group);
    const Grid<T> b = right.load(group);
    if (addends) result.load(addends, group);
    const auto block = [&](int i, int j, auto height, auto width) LANEWISE_LAMBDA {
      Registers<T, height, width> sums;
      sums.clear();
      sums.template accumulate<1>(a.from(i, 0), b.from(0, j), k);
      if (!plain) {
        sums.for_each([&](int row, int col, Pack<T>& sum) LANEWISE_LAMBDA {
          sum = std::imag(alpha) == 0 ? scale(sum, reals<T>(std::real(alpha)))
                                      : mul(sum, splat(alpha));
          if (addends) sum = add(sum, c(i + row, j + col));
        });
      }
      sums.store(c.from(i, j));
    };
    if constexpr (kIsFixed<M, N>) {
      block(0, 0, m, n);
    } else {
      for (Prefetcher& each : ahead) each.aim(group);
      for_blocks<kTileCols<T>>(0, n, [&](int j, auto width) LANEWISE_LAMBDA {
        for_blocks<kTileRows<T>>(0, m, [&](int i, auto height) LANEWISE_LAMBDA {
          for (Prefetcher& each : ahead) each.step();
          block(i, j, height, width);
        });
      });
    }
    result.store(results, group);
  }
}

}  // namespace

template <class T>
void multiply_in_lanes(const Product<T>& product) {
  const auto m = static_cast<int>(product.c.rows);
  const auto n = static_cast<int>(product.c.cols);
  const auto k = static_cast<int>(product.a.cols);
  bool done = false;
  with_fixed<2, kUnrolledOrder<T>>(k, [&](auto order) LANEWISE_LAMBDA {
    done = (m == k || m == 1) && (n == k || n == 1);
    if (!done) return;
    if (m == 1 && n == 1) return multiply_tiles(product, Fixed<1>(), Fixed<1>(), order);
    if (m == 1) return multiply_tiles(product, Fixed<1>(), order, order);
    if (n == 1) return multiply_tiles(product, order, Fixed<1>(), order);
    multiply_tiles(product, order, order, order);
  });
  if (!done) multiply_tiles(product, m, n, k);
}

LANEWISE_INSTANTIATE_FUNCTION(multiply_in_lanes);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
