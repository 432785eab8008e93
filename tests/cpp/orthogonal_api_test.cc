// The C++ functions for QR, the SVD, least squares, the exponential and the general eigenproblem
// pass each argument on.
#include <gmock/gmock.h>

#include <algorithm>
#include <numbers>
#include <utility>

#include "lanewise/lanewise.h"

namespace lanewise {
namespace {

Array doubles(const Shape& shape, const std::vector<double>& entries) {
  Array array(DType::float64, shape);
  copy(view(entries, shape), array);
  return array;
}

Array blank(const Shape& shape) { return {DType::float64, shape}; }

testing::AssertionResult holds(const Array& array, const std::vector<double>& expected) {
  const std::vector found(array.values<double>().begin(), array.values<double>().end());
  if (testing::Value(found, testing::Pointwise(testing::DoubleNear(1e-14), expected)))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(found);
}

class Decompositions : public testing::Test {
 protected:
  const Array tall = doubles({3, 2}, {0, 2, -4, 0, 0, 0});
  const Array square = doubles({2, 2}, {4, 0, 0, -2});
  const Array ones = doubles({2, 2}, {1, 1, 1, 1});
  const Array flawed = doubles({2, 2}, {1, std::numeric_limits<double>::infinity(), 0, 1});
  std::int32_t info = -1;
  const View status = view(&info, {});
};

TEST_F(Decompositions, Qr) {
  const auto [q, r] = qr(tall);
  EXPECT_TRUE(holds(q, {0, 1, -1, 0, 0, 0}));
  EXPECT_TRUE(holds(r, {4, 0, 0, 2}));
  const Array ga = blank({3, 2});
  qr_vjp(tall, {q, r}, {.r = ones}, ga);
  EXPECT_TRUE(holds(ga, {0.5, 1, -1, -1, 0, 0}));
  qr(square, {}, r, {.mode = QrMode::r});
  EXPECT_TRUE(holds(r, {4, 0, 0, 2}));

  const QrOptions complete{.mode = QrMode::complete};
  EXPECT_EQ(qr_shape({5, 3, 2}, complete).q, Shape({5, 3, 3}));
  EXPECT_EQ(qr_shape({5, 3, 2}, complete).r, Shape({5, 3, 2}));
  const auto whole = qr(tall, complete);
  EXPECT_THROW(qr_vjp(tall, {whole.q, whole.r}, {.r = tall}, ga, complete), std::logic_error);
}

TEST_F(Decompositions, Svd) {
  const auto [u, s, vh] = svd(tall);
  EXPECT_TRUE(holds(u, {0, 1, -1, 0, 0, 0}));
  EXPECT_TRUE(holds(s, {4, 2}));
  EXPECT_TRUE(holds(vh, {1, 0, 0, 1}));
  const Array ga = blank({3, 2});
  const Array gs = doubles({2}, {3, 5});
  svd_vjp(tall, {u, s, vh}, {.s = gs}, ga);
  EXPECT_TRUE(holds(ga, {0, 5, -3, 0, 0, 0}));
  svdvals_vjp(tall, svdvals(tall), s, ga);
  EXPECT_TRUE(holds(ga, {0, 2, -4, 0, 0, 0}));

  svd(square, blank({2, 2}), s, vh, {.rotation = true, .info = status});
  EXPECT_TRUE(holds(s, {4, -2}));
  EXPECT_EQ(info, 0);
  svdvals(flawed, s, {.info = status});
  EXPECT_EQ(info, 1);
  EXPECT_EQ(svd_shape({5, 2, 3}, {.full_matrices = true}).vh, Shape({5, 3, 3}));
  EXPECT_EQ(svd_shape({5, 2, 3}).u, Shape({5, 2, 2}));
  EXPECT_EQ(svdvals_shape({5, 2, 3}), Shape({5, 2}));
}

TEST_F(Decompositions, Eig) {
  using Complex = std::complex<double>;
  const auto [w, v] = eig(square);
  EXPECT_TRUE(std::ranges::equal(w.values<Complex>(), std::vector<Complex>{-2, 4}));
  EXPECT_TRUE(std::ranges::equal(v.values<Complex>(), std::vector<Complex>{0, 1, 1, 0}));
  const Array ga = blank({2, 2});
  const std::vector<Complex> gv{6, 0, 0, 12};
  eig_vjp(square, {w, v}, {w, view(gv, {2, 2})}, ga);
  EXPECT_TRUE(holds(ga, {4, -1, 2, -2}));
  eigvals_vjp(square, eigvals(square), w, ga);
  EXPECT_TRUE(holds(ga, {4, 0, 0, -2}));

  eig(flawed, w, v, {.info = status});
  EXPECT_EQ(std::exchange(info, -1), 1);
  eigvals(square, w, {.info = status});
  EXPECT_EQ(info, 0);
  EXPECT_THROW(eigvals(square, blank({2})), TypeError);
  EXPECT_EQ(eig_shape({5, 3, 3}).eigenvectors, Shape({5, 3, 3}));
  EXPECT_EQ(eigvals_shape({5, 3, 3}), Shape({5, 3}));
}

TEST_F(Decompositions, Schur) {
  const auto [t, z] = schur(doubles({2, 2}, {1, 0, 3, 2}));
  EXPECT_TRUE(holds(t, {2, 3, 0, 1}));
  EXPECT_TRUE(holds(z, {0, 1, 1, 0}));
  EXPECT_EQ(schur(square, {.output = SchurOutput::complex}).z.dtype(), DType::complex128);
  EXPECT_THROW(schur(square, t, z, {.output = SchurOutput::complex}), TypeError);
  schur(flawed, t, z, {.info = status});
  EXPECT_EQ(info, 1);
}

TEST_F(Decompositions, Polar) {
  const auto [u, p] = polar(square, {.rotation = true});
  EXPECT_TRUE(holds(u, {1, 0, 0, 1}));
  EXPECT_TRUE(holds(p, {4, 0, 0, -2}));
  const Array ga = blank({2, 2});
  polar_vjp(square, {u, p}, {.u = doubles({2, 2}, {0, 1, 0, 0})}, ga, {.rotation = true});
  EXPECT_TRUE(holds(ga, {0, 0.5, -0.5, 0}));
  polar(flawed, u, p, {.info = status});
  EXPECT_EQ(info, 1);
  EXPECT_EQ(polar_shape({5, 2, 3}).p, Shape({5, 3, 3}));
}

TEST_F(Decompositions, LeastSquares) {
  const Array b = doubles({3}, {2, 8, 3});
  const auto [x, residuals, rank] = lstsq(tall, b);
  EXPECT_TRUE(holds(x, {-2, 1}));
  EXPECT_TRUE(holds(residuals, {9}));
  EXPECT_EQ(rank.at<std::int32_t>({}), 2);
  const Array ga = blank({3, 2});
  const Array gb = blank({3});
  lstsq_vjp(tall, b, x, {}, doubles({}, {1}), {ga, gb});
  EXPECT_TRUE(holds(ga, {0, 0, 0, 0, 12, -6}));
  EXPECT_TRUE(holds(gb, {0, 0, 6}));

  lstsq(tall, b, x, residuals, rank, {.rtol = 0.75});
  EXPECT_TRUE(holds(x, {-2, 0}));
  lstsq(doubles({3, 2}, {1, 0, 0, 0, 0, 0}), b, x, residuals, rank,
        {.rank = Rank::full, .info = status});
  EXPECT_EQ(info, 2);
  EXPECT_EQ(lstsq_shape({3, 2}, {5, 3}, {.vector = true}).solution, Shape({5, 2}));
  EXPECT_EQ(lstsq_shape({3, 2}, {5, 3, 4}).residuals, Shape({5, 4}));
}

TEST_F(Decompositions, PseudoInverseAndRank) {
  const Array inverse = pinv(square);
  EXPECT_TRUE(holds(inverse, {0.25, 0, 0, -0.5}));
  const Array ga = blank({2, 2});
  pinv_vjp(square, inverse, ones, ga);
  EXPECT_TRUE(holds(ga, {-0.0625, 0.125, 0.125, -0.25}));
  pinv(flawed, inverse, {.hermitian = true});
  EXPECT_TRUE(holds(inverse, {1, 0, 0, 1}));
  EXPECT_EQ(pinv_shape({5, 2, 3}), Shape({5, 3, 2}));

  const Array rank = matrix_rank(square, {.rtol = 0.75});
  EXPECT_EQ(rank.at<std::int32_t>({}), 1);
  matrix_rank(flawed, rank, {.info = status});
  EXPECT_EQ(rank.at<std::int32_t>({}), -1);
  EXPECT_EQ(info, 1);
}

TEST_F(Decompositions, Exponential) {
  const Array a = doubles({2, 2}, {0, 2, 0, 0});
  const Array x = expm(a);
  EXPECT_TRUE(holds(x, {1, 2, 0, 1}));
  expm_vjp(a, doubles({2, 2}, {1, 0, 0, 0}), x);
  EXPECT_TRUE(holds(x, {1, 0, 1, 0}));
  expm(doubles({2, 2}, {1, 0, 0, 0}), x);
  EXPECT_TRUE(holds(x, {std::numbers::e, 0, 0, 1}));
}

}  // namespace
}  // namespace lanewise
