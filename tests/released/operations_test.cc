// Every operation, on the CPU and on an outside back end. Each sets its options once by name and
// once by position, and takes both overloads, its shape and its VJP.
#include "operations_fixture.h"

namespace released {
namespace {

using lw::Assume;
using lw::DType;
using lw::Shape;
using lw::Trans;
using lw::Triangle;

constexpr Value kI(0, 1);
constexpr Value kUnread = 99;

class Operations : public OnDevice {
 protected:
  const lw::Context context = {};
  /// Its determinant is 2i, and its rows must be swapped.
  const Array a = array({2, 2}, {1, kI, 2, 4. * kI});
  const Array lu = array({2, 2}, {2, 4. * kI, 0.5, -kI});
  /// h = l lᴴ = uᴴ u, with a determinant of 4.
  const Array h = array({2, 2}, {4, -2. * kI, 2. * kI, 2});
  const Array u = array({2, 2}, {2, -kI, 0, 1});
  const Array hermitian_direction = array({2, 2}, {0.3, 0.5 - 0.9 * kI, 0.5 + 0.9 * kI, -0.7});
  /// Two vectors, and a gradient for whatever is 2 x 2.
  const Values x = {1, kI, 2, -1};
  const Array g = arbitrary({2, 2});

  const Array out = blank({2, 2}), ga = blank({2, 2}), gb = blank({2, 2});
  const Array info = blank({}, DType::int32), infos = blank({2}, DType::int32);

  static Array swapping_pivots() {
    Array pivots = blank({2}, DType::int32);
    std::ranges::fill(pivots.values<std::int32_t>(), 2);
    return pivots;
  }
};

TEST_P(Operations, Matmul) {
  const Array b = array({1, 2}, {1, kI});
  const Array add = array({1}, {10});
  const lw::MatmulOptions options = {Trans::adjoint, Trans::transpose, 2. * kI, add};
  const Values expected = {6. + 2. * kI, 12. + 8. * kI};
  const Array c = blank({2, 1});
  lw::matmul(a, b, c, options, context);
  EXPECT_TRUE(holds(c, expected));
  const lw::MatmulOptions named = {
      .trans_a = Trans::adjoint, .trans_b = Trans::transpose, .alpha = 2. * kI, .add = add};
  EXPECT_TRUE(holds(lw::matmul(a, b, named, context), expected));
  EXPECT_TRUE(holds(lw::matmul(a, b.transposed()), {0, -2}));
  EXPECT_EQ(lw::matmul_shape({5, 1, 3, 2}, {6, 4, 3}, options), (Shape{5, 6, 2, 4}));

  const Array gc = arbitrary({2, 1});
  const Array of_b = blank({1, 2});
  const Array of_add = blank({1});
  lw::matmul_vjp(a, b, gc, lw::ProductGradients{ga, of_b, of_add}, options, context);
  const auto loss = [&] { return inner(gc, lw::matmul(a, b, options)); };
  EXPECT_TRUE(is_gradient(ga, a, loss));
  EXPECT_TRUE(is_gradient(of_b, b, loss));
  EXPECT_TRUE(is_gradient(of_add, add, loss));
}

TEST_P(Operations, Matvec) {
  const Array vectors = array({2, 2}, x);
  const Array add = array({2}, {10, 20});
  const lw::MatvecOptions options = {Trans::transpose, 2, add};
  const Values expected = {12. + 4. * kI, 12. + 2. * kI, 10, 20. - 4. * kI};
  lw::matvec(a, vectors, out, options, context);
  EXPECT_TRUE(holds(out, expected));
  EXPECT_TRUE(
      holds(lw::matvec(a, vectors, {.trans = Trans::transpose, .alpha = 2, .add = add}, context),
            expected));
  EXPECT_TRUE(holds(lw::matvec(a, vectors), {0, -2, 2. - kI, 4. - 4. * kI}));
  EXPECT_EQ(lw::matvec_shape({3, 2}, {5, 3}, options), (Shape{5, 2}));

  const Array of_add = blank({2});
  lw::matvec_vjp(a, vectors, g, {.a = ga, .b = gb, .add = of_add}, options, context);
  const auto loss = [&] { return inner(g, lw::matvec(a, vectors, options)); };
  EXPECT_TRUE(is_gradient(ga, a, loss));
  EXPECT_TRUE(is_gradient(gb, vectors, loss));
  EXPECT_TRUE(is_gradient(of_add, add, loss));
}

TEST_P(Operations, Inv) {
  const Array inverse = lw::inv(a);
  EXPECT_TRUE(holds(inverse, {2, -0.5, kI, -0.5 * kI}));
  lw::inv_vjp(a, inverse, g, ga);
  EXPECT_TRUE(is_gradient(ga, a, [&] { return inner(g, lw::inv(a)); }));
  EXPECT_EQ(lw::inv_shape({5, 3, 3}), (Shape{5, 3, 3}));

  const lw::InvOptions options = {Assume::positive_definite, info};
  h.at<Value>({0, 1}) = kUnread;
  lw::inv(h, out, options, context);
  EXPECT_TRUE(holds(out, {0.5, 0.5 * kI, -0.5 * kI, 1}));
  EXPECT_TRUE(holds(info, {0}));
  lw::inv_vjp(h, out, g, ga, options, context);
  const auto loss = [&] { return inner(g, lw::inv(h, options, context)); };
  EXPECT_TRUE(is_gradient(ga, h, loss, hermitian_direction));

  EXPECT_THROW(lw::inv(a, {.assume = Assume::positive_definite}), lw::LinAlgError);
  lw::inv(a, {.assume = Assume::positive_definite, .info = info});
  EXPECT_TRUE(holds(info, {2}));
}

TEST_P(Operations, Solve) {
  const Array b = array({2, 2}, {2, 6, 2. + kI, 4. + 4. * kI});  // x aᴴ
  const lw::SolveOptions options = {Assume::general, Trans::adjoint, false, true, infos, {}};
  lw::solve(a, b, out, options, context);
  EXPECT_TRUE(holds(out, x));
  EXPECT_TRUE(holds(infos, {0, 0}));
  EXPECT_TRUE(holds(lw::solve(a, array({2}, {0, -2})), {1, kI}));
  EXPECT_EQ(lw::solve_shape({3, 3}, {5, 3}, options), (Shape{5, 3}));

  lw::solve_vjp(a, b, out, {}, g, lw::SystemGradients{ga, gb}, options, context);
  const auto loss = [&] { return inner(g, lw::solve(a, b, options, context)); };
  EXPECT_TRUE(is_gradient(ga, a, loss));
  EXPECT_TRUE(is_gradient(gb, b, loss));
}

TEST_P(Operations, SolveWithSavedFactors) {
  constexpr lw::Index kOrder = 70;  // large enough to be worth saving under either assumption
  const Array big = array({kOrder, kOrder}, Values(kOrder * kOrder));
  for (lw::Index i = 0; i < kOrder; ++i) big.at<Value>({i, i}) = 4;
  const Array b = array({kOrder, 1}, Values(kOrder, 8));
  for (const Assume assume : {Assume::general, Assume::positive_definite}) {
    const lw::SavedFactors<Shape> shapes = lw::solve_saved_shape(big.shape(), {assume});
    ASSERT_EQ(shapes.factors, big.shape());
    const Array factors = blank(shapes.factors);
    const Array pivots = blank(shapes.pivots, DType::int32);
    const lw::SolveOptions options = {.assume = assume,
                                      .trans = Trans::none,
                                      .left = true,
                                      .vector = false,
                                      .info = info,
                                      .saved = {.factors = factors, .pivots = pivots}};
    const Array solution = lw::solve(big, b, options);
    EXPECT_TRUE(holds(solution, Values(kOrder, 2)));

    // The matrix given here is singular, so only the factors can give the answer.
    const Array of_a = blank(big.shape());
    const Array of_b = blank(b.shape());
    lw::solve_vjp(blank(big.shape()), b, solution, {factors, pivots}, b, {.a = of_a, .b = of_b},
                  {assume});
    EXPECT_TRUE(holds(of_a, Values(kOrder * kOrder, -4)));
    EXPECT_TRUE(holds(of_b, Values(kOrder, 2)));
  }
}

TEST_P(Operations, SolveTriangular) {
  const Array b = array({2, 2}, {2, kI, 2. + kI, -1});  // x [1 i; 0 1]ᴴ
  const lw::SolveTriangularOptions options = {true, Trans::adjoint, false, true, infos};
  lw::solve_triangular(a, Triangle::upper, b, out, options, context);
  EXPECT_TRUE(holds(out, x));
  EXPECT_TRUE(holds(infos, {0, 0}));
  const lw::SolveTriangularOptions named = {
      .unit_diagonal = true, .trans = Trans::adjoint, .left = false, .vector = true, .info = infos};
  EXPECT_TRUE(holds(lw::solve_triangular(a, Triangle::upper, b, named, context), x));
  EXPECT_TRUE(holds(lw::solve_triangular(a, Triangle::lower, array({2}, {1, -2})), {1, kI}));
  EXPECT_EQ(lw::solve_triangular_shape({3, 3}, {5, 3}, options), (Shape{5, 3}));

  lw::solve_triangular_vjp(a, Triangle::upper, b, out, g, {ga, gb}, options, context);
  const auto loss = [&] { return inner(g, lw::solve_triangular(a, Triangle::upper, b, options)); };
  EXPECT_TRUE(is_gradient(ga, a, loss));
  EXPECT_TRUE(is_gradient(gb, b, loss));
}

TEST_P(Operations, LuFactor) {
  const lw::LuFactors<Array> factors = lw::lu_factor(a);
  EXPECT_TRUE(holds(factors.lu, values_of(lu)));
  EXPECT_TRUE(holds(factors.pivots, {2, 2}));
  lw::lu_factor_vjp(a, factors.lu, factors.pivots, g, ga, context);
  EXPECT_TRUE(is_gradient(ga, a, [&] { return inner(g, lw::lu_factor(a).lu); }));

  const Array pivots = blank({2}, DType::int32);
  lw::lu_factor(a, out, pivots, lw::LuFactorOptions{false, info}, context);
  EXPECT_TRUE(holds(out, {1, kI, 2, 2. * kI}));
  EXPECT_TRUE(holds(pivots, {1, 2}));
  lw::lu_factor(blank({2, 2}), {.pivot = true, .info = info}, context);
  EXPECT_TRUE(holds(info, {2}));

  const auto [of_lu, of_pivots] = lw::lu_factor_shape({5, 4, 3});
  EXPECT_EQ(of_lu, (Shape{5, 4, 3}));
  EXPECT_EQ(of_pivots, (Shape{5, 3}));
}

TEST_P(Operations, LuUnpack) {
  const Array pivots = swapping_pivots();
  const lw::LuParts<Array> parts = lw::lu_unpack(lu, pivots, context);
  const lw::LuParts<Array> given = {blank({2, 2}), blank({2, 2}), blank({2, 2})};
  lw::lu_unpack(lu, pivots, given.p, given.l, given.u, context);
  for (const auto& [p, lower, upper] : {parts, given}) {
    EXPECT_TRUE(holds(p, {0, 1, 1, 0}));
    EXPECT_TRUE(holds(lower, {1, 0, 0.5, 1}));
    EXPECT_TRUE(holds(upper, {2, 4. * kI, 0, -kI}));
  }
  const lw::LuParts<Shape> shapes = lw::lu_unpack_shape({5, 4, 3}, {5, 3});
  EXPECT_EQ(shapes.p, (Shape{5, 4, 4}));
  EXPECT_EQ(shapes.l, (Shape{5, 4, 3}));
  EXPECT_EQ(shapes.u, (Shape{5, 3, 3}));

  lw::lu_unpack_vjp(array({2, 2}, {1, 2, 3, 4}), array({2, 2}, {5, 6, 7, 8}), ga, context);
  EXPECT_TRUE(holds(ga, {5, 6, 3, 8}));
}

TEST_P(Operations, LuSolve) {
  const Array pivots = swapping_pivots();
  const Array b = array({2, 2}, {2, 6, 2. + kI, 4. + 4. * kI});  // x aᴴ
  const lw::LuSolveOptions options = {Trans::adjoint, false, true, infos};
  lw::lu_solve(lu, pivots, b, out, options, context);
  EXPECT_TRUE(holds(out, x));
  EXPECT_TRUE(holds(infos, {0, 0}));
  const lw::LuSolveOptions named = {
      .trans = Trans::adjoint, .left = false, .vector = true, .info = infos};
  EXPECT_TRUE(holds(lw::lu_solve(lu, pivots, b, named, context), x));
  EXPECT_TRUE(holds(lw::lu_solve(lu, pivots, array({2}, {0, -2})), {1, kI}));
  EXPECT_EQ(lw::lu_solve_shape({3, 3}, {3}, {5, 3}, options), (Shape{5, 3}));

  lw::lu_solve_vjp(lu, pivots, b, g, {ga, gb}, options, context);
  const auto loss = [&] { return inner(g, lw::lu_solve(lu, pivots, b, options)); };
  EXPECT_TRUE(is_gradient(ga, lu, loss));
  EXPECT_TRUE(is_gradient(gb, b, loss));
}

TEST_P(Operations, Cholesky) {
  EXPECT_TRUE(holds(lw::cholesky(h), {2, 0, kI, 1}));
  const lw::CholeskyOptions options = {Triangle::upper, info};
  h.at<Value>({1, 0}) = kUnread;
  lw::cholesky(h, out, options, context);
  EXPECT_TRUE(holds(out, values_of(u)));
  EXPECT_TRUE(holds(info, {0}));
  EXPECT_EQ(lw::cholesky_shape({5, 3, 3}), (Shape{5, 3, 3}));

  lw::cholesky_vjp(h, out, g, ga, options, context);
  const auto loss = [&] { return inner(g, lw::cholesky(h, options, context)); };
  EXPECT_TRUE(is_gradient(ga, h, loss, hermitian_direction));

  lw::cholesky(h, {.triangle = Triangle::lower, .info = info});
  EXPECT_TRUE(holds(info, {2}));
}

TEST_P(Operations, CholeskySolve) {
  const Array b = array({2, 2}, {2, 0, 8. - 2. * kI, -2. - 4. * kI});  // x h
  const lw::CholeskySolveOptions options = {Triangle::upper, false, true, infos};
  lw::cholesky_solve(u, b, out, options, context);
  EXPECT_TRUE(holds(out, x));
  EXPECT_TRUE(holds(infos, {0, 0}));
  const lw::CholeskySolveOptions named = {
      .triangle = Triangle::upper, .left = false, .vector = true, .info = infos};
  EXPECT_TRUE(holds(lw::cholesky_solve(u, b, named, context), x));
  EXPECT_TRUE(holds(lw::cholesky_solve(lw::cholesky(h), array({2}, {6, 4. * kI})), {1, kI}));
  EXPECT_EQ(lw::cholesky_solve_shape({3, 3}, {5, 3}, options), (Shape{5, 3}));

  lw::cholesky_solve_vjp(u, b, g, {ga, gb}, options, context);
  const auto loss = [&] { return inner(g, lw::cholesky_solve(u, b, options)); };
  EXPECT_TRUE(is_gradient(ga, u, loss));
  EXPECT_TRUE(is_gradient(gb, b, loss));
}

TEST_P(Operations, Det) {
  const Array weight = arbitrary({});
  EXPECT_TRUE(holds(lw::det(a), {2. * kI}));
  lw::det_vjp(a, weight, ga);
  EXPECT_TRUE(is_gradient(ga, a, [&] { return inner(weight, lw::det(a)); }));
  EXPECT_EQ(lw::det_shape({5, 3, 3}), Shape{5});

  const lw::DetOptions options = {.assume = Assume::positive_definite};
  const Array determinant = blank({});
  h.at<Value>({0, 1}) = kUnread;
  lw::det(h, determinant, options, context);
  EXPECT_TRUE(holds(determinant, {4}));
  lw::det_vjp(h, weight, ga, options, context);
  const auto loss = [&] { return inner(weight, lw::det(h, options, context)); };
  EXPECT_TRUE(is_gradient(ga, h, loss, hermitian_direction));
}

TEST_P(Operations, Slogdet) {
  const auto [sign, logabsdet] = lw::slogdet(a);
  EXPECT_TRUE(holds(sign, {kI}));
  EXPECT_TRUE(holds(logabsdet, {std::log(2)}));
  EXPECT_EQ(lw::slogdet_shape({5, 3, 3}), Shape{5});

  const lw::SignedLog weights = {.sign = arbitrary({}), .logabsdet = blank({}, DType::float64)};
  lw::slogdet_vjp(a, sign, weights.sign, weights.logabsdet, ga, {}, context);
  EXPECT_TRUE(is_gradient(ga, a, [&] {
    const lw::SignedLog moved = lw::slogdet(a, {}, context);
    return inner(weights.sign, moved.sign) + inner(weights.logabsdet, moved.logabsdet);
  }));

  h.at<Value>({0, 1}) = kUnread;
  lw::slogdet(h, sign, logabsdet, lw::DetOptions{Assume::positive_definite}, context);
  EXPECT_TRUE(holds(sign, {1}));
  EXPECT_TRUE(holds(logabsdet, {std::log(4)}));
}

TEST_P(Operations, Rcond) {
  EXPECT_TRUE(holds(lw::rcond(a, context), {1.0 / 15}));
  const Array reciprocal = blank({}, DType::float64);
  lw::rcond(h, reciprocal, context);
  EXPECT_TRUE(holds(reciprocal, {1.0 / 9}));
  EXPECT_EQ(lw::rcond_shape({5, 3, 3}), Shape{5});
}

INSTANTIATE_TEST_SUITE_P(, Operations, testing::Values(lw::Device{}, kAccelerator),
                         [](const auto& test) {
                           return test.param == kAccelerator ? "accelerator" : "cpu";
                         });

}  // namespace
}  // namespace released
