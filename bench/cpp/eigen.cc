// Eigen at fixed sizes. Each costs many seconds to compile, so there are few, most in float32.
#include <Eigen/Dense>

#include "harness.h"

namespace bench {
namespace {

template <int N>
void add_size() {
  using Matrix = Eigen::Matrix<float, N, N>;
  using Vector = Eigen::Matrix<float, N, 1>;
  using Lu = Eigen::PartialPivLU<Matrix>;
  const auto add = [](Op op, auto each) {
    const auto run = [each](Batch<float>& batch) {
      for (int i = 0; i < batch.count; ++i) each(batch, i, Matrix::Map(&batch.a[i * N * N]));
    };
    entries<float>().push_back({.library = "Eigen", .op = op, .run = run, .only_size = N});
  };
  using A = const Eigen::Map<Matrix>&;
  add(Op::solve, [](Batch<float>& batch, int i, A a) {
    Vector::Map(&batch.x[i * N]) = Lu(a).solve(Vector::Map(&batch.b[i * N]));
  });
  add(Op::inv,
      [](Batch<float>& batch, int i, A a) { Matrix::Map(&batch.x[i * N * N]) = Lu(a).inverse(); });
  add(Op::lu_factor, [](Batch<float>& batch, int i, A a) {
    // The swaps themselves are a protected member.
    struct Factors : Lu {
      using Lu::Lu, Lu::m_rowsTranspositions;
    } const lu(a);
    Matrix::Map(&batch.x[i * N * N]) = lu.matrixLU();
    for (int j = 0; j < N; ++j) batch.pivots[i * N + j] = lu.m_rowsTranspositions[j] + 1;
  });
  add(Op::matmul, [](Batch<float>& batch, int i, A a) {
    Matrix::Map(&batch.x[i * N * N]).noalias() = a * Matrix::Map(&batch.b[i * N * N]);
  });
  add(Op::eigh, [](Batch<float>& batch, int i, A a) {
    // Not `computeDirect`, whose closed form lacks LAPACK's accuracy.
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(a);
    Vector::Map(&batch.eigenvalues[i * N]) = solver.eigenvalues();
    Matrix::Map(&batch.x[i * N * N]) = solver.eigenvectors();
  });
}

template <class T, int N>
void add_eig() {
  const auto run = [](Batch<T>& batch) {
    using Solver = Eigen::EigenSolver<Eigen::Matrix<T, N, N>>;
    for (int i = 0; i < batch.count; ++i) {
      const Solver solver(Solver::MatrixType::Map(&batch.a[i * N * N]));
      Solver::EigenvalueType::Map(&batch.w[i * N]) = solver.eigenvalues();
      Solver::EigenvectorsType::Map(&batch.v[i * N * N]) = solver.eigenvectors();
    }
  };
  entries<T>().push_back({.library = "Eigen", .op = Op::eig, .run = run, .only_size = N});
}

const bool kAdded = []() noexcept {
  for_each_dtype([]<class T>(T) {
    add_eig<T, 4>();
    add_eig<T, 8>();
  });
  add_size<3>();
  add_size<5>();
  add_size<8>();
  add_size<16>();
  add_size<32>();
  add_size<64>();
  return true;
}();

}  // namespace
}  // namespace bench
