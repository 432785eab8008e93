#include "harness.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

namespace bench {
namespace {

constexpr std::array kNames = {"solve",    "inv",  "lu_factor", "matmul", "solve_triangular",
                               "cholesky", "eigh", "eig"};
constexpr int kElementsPerBatch = 1 << 20;
constexpr double kResidualLimit = 30;

int columns_of_result(Op op, int n) {
  return op == Op::solve || op == Op::solve_triangular ? 1 : n;
}

/// One matrix in double precision, for checking.
class Matrix {
 public:
  Matrix(int rows, int cols) : rows_(rows), cols_(cols), values_(rows * cols) {}

  template <class T>
  Matrix(const std::vector<T>& stack, int index, int rows, int cols, bool column_major)
      : Matrix(rows, cols) {
    const T* values = stack.data() + index * rows * cols;
    fill([&](int i, int j) { return values[column_major ? j * rows + i : i * cols + j]; });
  }

  double operator()(int i, int j) const { return values_[i * cols_ + j]; }

  template <class Value>
  Matrix& fill(Value value) {
    for (int i = 0; i < rows_; ++i) {
      for (int j = 0; j < cols_; ++j) values_[i * cols_ + j] = value(i, j);
    }
    return *this;
  }

  void swap_rows(int i, int j) {
    for (int k = 0; k < cols_; ++k) std::swap(values_[i * cols_ + k], values_[j * cols_ + k]);
  }

  /// ‖a b - this‖ / (‖a‖ ‖b‖)
  [[nodiscard]] double mismatch(const Matrix& a, const Matrix& b) const {
    Matrix difference = *this;
    difference.fill([&](int i, int j) {
      double sum = -(*this)(i, j);
      for (int k = 0; k < a.cols_; ++k) sum += a(i, k) * b(k, j);
      return sum;
    });
    return difference.norm() / (a.norm() * b.norm());
  }

 private:
  [[nodiscard]] double norm() const {
    double sum = 0;
    for (const double value : values_) sum += value * value;
    return std::sqrt(sum);
  }

  int rows_, cols_;
  std::vector<double> values_;
};

/// The relative residual of one matrix's result, in units of eps.
template <class T>
double residual(const Entry<T>& entry, const Batch<T>& batch, int index) {
  const int n = batch.n;
  const int k = columns_of_result(entry.op, n);
  Matrix a(batch.a, index, n, n, entry.column_major);
  const Matrix b(batch.b, index, n, k, entry.column_major);
  const Matrix x(batch.x, index, n, k, entry.column_major);
  const auto square = [n](auto value) -> Matrix { return Matrix(n, n).fill(value); };
  const double error = [&] {
    switch (entry.op) {
      case Op::matmul: return x.mismatch(a, b);
      case Op::inv: {
        const Matrix identity = square([](int i, int j) { return i == j; });
        return std::min(identity.mismatch(a, x), identity.mismatch(x, a));
      }
      case Op::lu_factor:
        for (int i = 0; entry.pivots && i < n; ++i) a.swap_rows(i, batch.pivots[index * n + i] - 1);
        return a.mismatch(square([&](int i, int j) { return i > j ? x(i, j) : i == j; }),
                          square([&](int i, int j) { return i > j ? 0 : x(i, j); }));
      case Op::cholesky: return a.mismatch(x, square([&](int i, int j) { return x(j, i); }));
      case Op::eigh: {
        const Matrix w(batch.eigenvalues, index, n, 1, true);
        const Matrix transpose = square([&](int i, int j) { return x(j, i); });
        return std::max(square([&](int i, int j) { return x(i, j) * w(j, 0); }).mismatch(a, x),
                        square([](int i, int j) { return i == j; }).mismatch(transpose, x));
      }
      case Op::eig: {
        const auto v = [&](int i, int j) -> std::complex<double> {
          return batch.v[index * n * n + (entry.column_major ? j * n + i : i * n + j)];
        };
        // The two parts side by side.
        const auto parts = [&](auto value) {
          return Matrix(n, 2 * n).fill(
              [&](int i, int j) { return j < n ? value(i, j).real() : value(i, j - n).imag(); });
        };
        return parts([&](int i, int j) {
                 return v(i, j) * std::complex<double>(batch.w[index * n + j]);
               })
            .mismatch(a, parts(v));
      }
      default: return b.mismatch(a, x);
    }
  }();
  return std::isnan(error) ? HUGE_VAL : error / std::numeric_limits<T>::epsilon();
}

template <class T>
Batch<T> make_batch(Op op, int n, int threads) {
  const int count = std::max(1, kElementsPerBatch / (n * n));
  std::minstd_rand engine(n);
  const auto random = [&](int size) {
    std::vector<T> values(size);
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<T>(-1, 1)(engine); });
    return values;
  };
  const int result_size = count * n * columns_of_result(op, n);
  Batch<T> batch{n,
                 count,
                 threads,
                 random(count * n * n),
                 random(result_size),
                 std::vector<T>(result_size),
                 std::vector<int>(count * n),
                 std::vector<T>(count * n),
                 std::vector<std::complex<T>>(count * n),
                 std::vector<std::complex<T>>(count * n * n)};
  if (op != Op::solve_triangular && op != Op::cholesky && op != Op::eigh) return batch;
  for (T* a = batch.a.data(); a != batch.a.data() + batch.a.size(); a += n * n) {
    for (int i = 0; i < n; ++i) {
      if (op != Op::eigh) a[i * n + i] = n;
      for (int j = 0; j < i; ++j) a[j * n + i] = op == Op::solve_triangular ? 0 : a[i * n + j];
    }
  }
  return batch;
}

template <class T>
void measure(benchmark::State& state, const Entry<T>& entry, int n, int threads) {
  Batch<T> batch = make_batch<T>(entry.op, n, threads);
  entry.run(batch);
  double worst = 0;
  const int step = n;  // so that checking costs the same at every size
  for (int index = batch.count - 1; index >= 0; index -= step) {
    worst = std::max(worst, residual(entry, batch, index));
  }
  if (entry.pivots && worst > kResidualLimit) state.SkipWithError("the result is wrong");

  // An iteration is one matrix, so the time that is printed is per matrix.
  while (state.KeepRunningBatch(batch.count)) entry.run(batch);
  state.counters["residual"] = std::min(worst, 1e30);  // JSON has no infinity
  if (!entry.pivots) state.SetLabel("no pivoting");
}

template <class T>
void register_cell(Op op, int n, int threads) {
  for (const Entry<T>& entry : entries<T>()) {
    if (entry.op != op || (entry.only_size != 0 && entry.only_size != n)) continue;
    const std::string name = std::string(kNames[static_cast<int>(op)]) +
                             pick<T>("/float32/", "/float64/") + std::to_string(n) + "/" +
                             entry.library;
    benchmark::RegisterBenchmark(name.c_str(), measure<T>, entry, n, threads)->UseRealTime();
  }
}

}  // namespace

void register_entries(std::span<const int> sizes, int threads) {
  for (std::size_t op = 0; op < kNames.size(); ++op) {
    for (const int n : sizes) register_cell<float>(static_cast<Op>(op), n, threads);
    for (const int n : sizes) register_cell<double>(static_cast<Op>(op), n, threads);
  }
}

}  // namespace bench
