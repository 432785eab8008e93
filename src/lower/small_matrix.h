// What the files behind small_steps.h share: a step's operands, as tiles for src/small.
#pragma once

#include "ir/operation.h"
#include "lower/small_steps.h"
#include "small/jacobi.h"

namespace lanewise::recorded {

template <class T>
struct Matrix {
  /// Of zeros.
  Matrix(int m, int n) : rows(m), cols(n), packs(m * n, splat(T{0})) {}

  static Matrix identity(int n) {
    Matrix x(n, n);
    set_identity(n, x.tile());
    return x;
  }

  Tile<T> tile() { return {packs.data(), cols}; }
  Grid<T> columns() { return Grid<T>::of(tile()).transposed(); }
  Pack<T>& operator()(Index i, Index j) { return packs[i * cols + j]; }
  Pack<T> operator()(Index i, Index j) const { return packs[i * cols + j]; }

  [[nodiscard]] Matrix viewed(bool transposes, bool conjugates) const {
    Matrix x = transposes ? Matrix(cols, rows) : *this;
    assign(x.tile(), x.rows, x.cols, [&](Index i, Index j) {
      const Pack<T> entry = transposes ? (*this)(j, i) : (*this)(i, j);
      return conjugates ? conj(entry) : entry;
    });
    return x;
  }
  [[nodiscard]] Matrix transposed(bool flip = true) const { return viewed(flip, false); }
  [[nodiscard]] Matrix adjoint(bool flip = true) const { return viewed(flip, flip); }

  [[nodiscard]] Matrix corner(int m, int n) const {
    Matrix x(m, n);
    assign(x.tile(), m, n, *this);
    return x;
  }

  /// Takes its entries from the first words, and returns the others.
  std::span<const ssa::Id> read(std::span<const ssa::Id> words) {
    auto next = words.begin();
    for (Pack<T>& entry : packs) {
      entry.re.id = *next++;
      if constexpr (kIsComplex<T>) entry.im.id = *next++;
    }
    return {next, words.end()};
  }

  /// A kernel's zeros are ordinary numbers, so none of these is zero by construction.
  [[nodiscard]] Words words() const {
    Words all;
    for (const Pack<T>& entry : packs) {
      all.push_back(entry.re.id);
      if constexpr (kIsComplex<T>) all.push_back(entry.im.id);
    }
    std::ranges::replace(all, ssa::kZero, reals<T>(0).id);
    return all;
  }

  int rows, cols;
  std::vector<Pack<T>> packs;
};

template <class T>
using Reals = Matrix<RealOf<T>>;

template <class T>
Matrix<T> product(const Matrix<T>& a, const Matrix<T>& b) {
  Matrix<T> c(a.rows, b.cols);
  assign(c.tile(), c.rows, c.cols, [&](Index i, Index j) {
    Pack<T> sum = splat(T{0});
    for (int k = 0; k < a.cols; ++k) sum = add_product(sum, a(i, k), b(k, j));
    return sum;
  });
  return c;
}

/// Repeats sweep(pace), which changes the matrices and returns the lanes that have converged, and
/// doubts the items that never do. `pace` is `full` until a lane has converged, and then 0.
template <class T, class Sweep, class... Matrices>
void iterate(RealOf<T> full, Sweep sweep, Matrices&... matrices) {
  Words carried{reals<T>(full).id};
  const auto save = [&] {
    carried.resize(1);
    (std::ranges::copy(matrices.words(), std::back_inserter(carried)), ...);
  };
  const auto restore = [&] {
    auto rest = std::span<const ssa::Id>(carried).subspan(1);
    ((rest = matrices.read(rest)), ...);
    return Vec<T>{carried[0]};
  };
  save();
  Recording::builder().repeat(kMostSweeps, carried, [&] {
    const Mask<T> converged = sweep(restore());
    carried[0] = hn::IfThenZeroElse(converged, reals<T>(full)).id;
    save();
    return hn::Not(converged).id;
  });
  const Vec<T> pace = restore();
  doubt(hn::Gt(pace, reals<T>(0)));
}

using Results = std::optional<std::vector<Words>>;

struct SmallStep {
  [[nodiscard]] bool is(const Operation& operation) const { return step.operation == &operation; }
  [[nodiscard]] const Flags& flags() const { return step.flags(); }

  template <class T>
  [[nodiscard]] Matrix<T> input(int i) const {
    Matrix<T> x(static_cast<int>(step.inputs[i].rows()), static_cast<int>(step.inputs[i].cols()));
    x.read(words[i]);
    return x;
  }

  /// record(T{}) for its type, if it is one of these operations.
  template <class Record>
  [[nodiscard]] Results with_type(std::initializer_list<const Operation*> operations,
                                  Record record) const {
    Results results;
    if (std::ranges::count(operations, step.operation) > 0)
      with_compute_type(step.inputs[0].dtype(), [&](auto type) { results = record(type); });
    return results;
  }

  const Step& step;
  std::span<const Words> words;  ///< of each input
};

/// `inline_step` for LU, Cholesky and the solvers.
Results inline_elimination(const SmallStep& step);
/// The same for determinants and cofactors.
Results inline_determinant(const SmallStep& step);
/// The same for QR and the Hermitian eigenproblem.
Results inline_orthogonal(const SmallStep& step);
/// The same for the SVD and the polar factors.
Results inline_svd(const SmallStep& step);
/// The same for least squares, the pseudo-inverse and the rank.
Results inline_fit(const SmallStep& step);

}  // namespace lanewise::recorded
