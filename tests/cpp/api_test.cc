// The public API, as a user would call it on a std::vector or a raw pointer.
#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "lanewise/lanewise.h"

namespace lanewise {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsNan;
using testing::Pointwise;
using Values = std::vector<double>;

Values values_of(const Array& array) {
  const auto values = array.values<double>();
  return {values.begin(), values.end()};
}

TEST(Api, SolvesAStackHeldInAVector) {
  const Values a = {2, 0, 0, 2, 4, 0, 0, 4};
  const Values b = {4, 8, 12, 16};
  const Array matrices = solve(view(a, {2, 2, 2}), view(b, {2, 2}));
  EXPECT_EQ(matrices.shape(), Shape({2, 2, 2}));
  EXPECT_THAT(values_of(matrices), ElementsAre(2, 4, 6, 8, 1, 2, 3, 4));

  const Array vectors = solve(view(a, {2, 2, 2}), view(b, {2, 2}), {.vector = true});
  EXPECT_EQ(vectors.shape(), Shape({2, 2}));
  EXPECT_THAT(values_of(vectors), ElementsAre(2, 4, 3, 4));
}

TEST(Api, WritesThroughARawPointerWithAnyStrides) {
  const Values v = {1, 2, 3, 4};
  Values buffer(8, -1);
  const ConstView reversed = view(&v.back(), {2, 2}, {-2, -1});
  matmul(reversed, reversed, view(&buffer.back(), {2, 2}, {-4, -2}));
  EXPECT_THAT(buffer, ElementsAre(-1, 7, -1, 10, -1, 15, -1, 22));
}

TEST(Api, AnOutputMayOverlapAnInputInPart) {
  Values memory = {1, 2, 3, 4, 0, 0};
  const View a = view(memory.data(), {2, 2});
  matmul(a, a, view(&memory[2], {2, 2}));
  EXPECT_THAT(memory, ElementsAre(1, 2, 7, 10, 15, 22));
}

TEST(Api, AVectorInAProductIsNotTransposed) {
  const Values a = {1, 2, 3, 4};
  const Values x = {1, 10};
  const auto product = [&](const Shape& first, const Shape& second, const MatmulOptions& options) {
    return values_of(matmul(view(first.size() == 1 ? x : a, first),
                            view(second.size() == 1 ? x : a, second), options));
  };
  EXPECT_THAT(product({2, 2}, {2}, {.trans_b = Trans::transpose}), ElementsAre(21, 43));
  EXPECT_THAT(product({2}, {2, 2}, {.trans_a = Trans::transpose}), ElementsAre(31, 42));
  EXPECT_THAT(product({2}, {2}, {}), ElementsAre(101));
  EXPECT_THAT(values_of(matvec(view(a, {2, 2}), view(x, {2}), {.alpha = 2, .add = view(x, {2})})),
              ElementsAre(43, 96));
}

TEST(Api, FactorsUnpacksAndSolves) {
  const Values a = {1, 3, 2, 4};
  const Values b = {7, 10};
  const auto [lu, pivots] = lu_factor(view(a, {2, 2}));
  EXPECT_THAT(values_of(lu), ElementsAre(2, 4, 0.5, 1));
  EXPECT_EQ(pivots.at<std::int32_t>({0}), 2);
  EXPECT_THAT(values_of(lu_solve(lu, pivots, view(b, {2}))), ElementsAre(1, 2));
  const auto [p, l, u] = lu_unpack(lu, pivots);
  EXPECT_EQ(values_of(matmul(p, matmul(l, u))), a);

  Values only_u(4);
  lu_unpack(lu, pivots, {}, {}, view(only_u, {2, 2}));
  EXPECT_THAT(only_u, ElementsAre(2, 4, 0, 1));
  EXPECT_THAT(values_of(solve_triangular(u, Triangle::upper, view(b, {2}))),
              ElementsAre(-16.5, 10));
}

TEST(Api, GivesOneNumberPerMatrix) {
  const Values values = {4, 2, 2, 2};
  const Values b = {8, 6};
  const ConstView a = view(values, {2, 2});
  EXPECT_THAT(values_of(cholesky(a)), ElementsAre(2, 0, 1, 1));
  EXPECT_THAT(values_of(cholesky_solve(cholesky(a), view(b, {2}))), ElementsAre(1, 2));
  EXPECT_THAT(values_of(det(a)), ElementsAre(4));
  EXPECT_THAT(values_of(slogdet(a).logabsdet), Pointwise(DoubleNear(1e-15), {std::log(4.0)}));
  EXPECT_THAT(values_of(rcond(a)), Pointwise(DoubleNear(1e-15), {1.0 / 9}));
}

TEST(Api, WritesIntoAnOutputWhatItWouldReturn) {
  const Values values = {4, 1, 2, 3};
  const ConstView a = view(values, {2, 2});
  const ConstView x = a.restrided({2}, {1});
  const auto factors = lu_factor(a);
  // `call` passes its arguments on after the operands.
  const auto agrees = [](auto call) {
    const Array returned = call();
    Values written(returned.size(), NAN);
    call(view(written, returned.shape()));
    return written == values_of(returned);
  };
  EXPECT_TRUE(agrees([&](const auto&... out) { return matvec(a, x, out...); }));
  EXPECT_TRUE(agrees([&](const auto&... out) { return solve(a, x, out...); }));
  EXPECT_TRUE(
      agrees([&](const auto&... out) { return solve_triangular(a, Triangle::upper, x, out...); }));
  EXPECT_TRUE(
      agrees([&](const auto&... out) { return lu_solve(factors.lu, factors.pivots, x, out...); }));
  EXPECT_TRUE(agrees([&](const auto&... out) { return cholesky(a, out...); }));
  EXPECT_TRUE(agrees([&](const auto&... out) { return cholesky_solve(a, x, out...); }));
  EXPECT_TRUE(agrees([&](const auto&... out) { return det(a, out...); }));
  EXPECT_TRUE(agrees([&](const auto&... out) { return rcond(a, out...); }));

  Values signed_log(2);
  slogdet(a, view(signed_log.data(), {}), view(&signed_log[1], {}));
  EXPECT_THAT(signed_log, ElementsAre(1, DoubleNear(std::log(10.0), 1e-15)));
}

TEST(Api, ReportsASingularMatrixByExceptionOrByInfo) {
  const Values a = {2, 0, 0, 4, 3, 6, 1.5, 3, 1, 0, 0, 8};
  const auto expected =
      ElementsAre(0.5, 0, 0, 0.25, IsNan(), IsNan(), IsNan(), IsNan(), 1, 0, 0, 0.125);
  std::vector<std::int32_t> info(3);
  EXPECT_THAT(values_of(inv(view(a, {3, 2, 2}), {.info = view(info, {3})})), expected);
  EXPECT_THAT(info, ElementsAre(0, 2, 0));

  Values in_place = a;
  try {
    inv(view(in_place, {3, 2, 2}), view(in_place, {3, 2, 2}));
    FAIL() << "no exception";
  } catch (const LinAlgError& error) {
    EXPECT_THAT(error.report().index, ElementsAre(1));
    EXPECT_EQ(error.report().position, 2);
    EXPECT_EQ(error.report().failures, 1);
  }
  EXPECT_THAT(in_place, expected);
}

TEST(Api, InfersShapesWithoutData) {
  EXPECT_EQ(solve_shape({1, 10, 10}, {2, 10, 10}), Shape({2, 10, 10}));
  EXPECT_EQ(solve_shape({4, 1, 3, 3}, {5, 3}, {.vector = true}), Shape({4, 5, 3}));
  EXPECT_EQ(solve_triangular_shape({5, 3, 3}, {5, 7, 3}, {.left = false}), Shape({5, 7, 3}));
  EXPECT_EQ(matmul_shape({2, 4, 0}, {2, 0, 5}), Shape({2, 4, 5}));
  EXPECT_EQ(matmul_shape({7, 3, 4}, {3}, {.trans_a = Trans::adjoint}), Shape({7, 4}));
  EXPECT_EQ(matvec_shape({3, 4}, {6, 4}), Shape({6, 3}));
  EXPECT_EQ(lu_factor_shape({2, 5, 3}).pivots, Shape({2, 3}));
  EXPECT_EQ(lu_unpack_shape({5, 3}, {2, 3}).p, Shape({2, 5, 5}));
  EXPECT_EQ(lu_solve_shape({3, 3}, {2, 3}, {3}), Shape({2, 3}));
  EXPECT_EQ(cholesky_solve_shape({0, 3, 3}, {3, 2}), Shape({0, 3, 2}));
  EXPECT_EQ(inv_shape({5, 3, 3}), Shape({5, 3, 3}));
  EXPECT_EQ(cholesky_shape({5, 3, 3}), Shape({5, 3, 3}));
  EXPECT_EQ(det_shape({3, 0, 0}), Shape({3}));
  EXPECT_EQ(slogdet_shape({5, 3, 3}), Shape({5}));
  EXPECT_EQ(rcond_shape({5, 3, 3}), Shape({5}));
}

TEST(Api, TakesThirtyTwoBatchAxes) {
  const Values two = {2};
  Shape shape;
  while (shape.size() < 34) shape.push_back(1);
  const Array x = solve(view(two, shape), view(two, {1}));
  EXPECT_EQ(x.rank(), 33);
  EXPECT_THAT(values_of(x), ElementsAre(1));
}

TEST(Api, AllocatesResultsThroughTheContext) {
  const Values a = {4};
  const auto memory = std::make_shared<Values>(1);
  const Context context = {.allocate = [&](std::size_t bytes, Device) {
    EXPECT_EQ(bytes, sizeof(double));
    return std::shared_ptr<void>(memory, memory->data());
  }};
  inv(view(a, {1, 1}), {}, context);
  EXPECT_THAT(*memory, ElementsAre(0.25));
}

TEST(Api, TheDefaultBackEndCanBeChosen) {
  const Backend& before = default_backend();
  set_default_backend(find_backend("reference"));
  EXPECT_EQ(default_backend().name(), "reference");
  set_default_backend(before);
}

TEST(Views, RearrangeWithoutMovingData) {
  Values values = {0, 1, 2, 3, 4, 5};
  const View a = view(values, {2, 3});
  EXPECT_EQ(a.transposed().at<double>({2, 1}), 5);
  EXPECT_EQ(a.sliced(1, 2, 2, -2).at<double>({1, 1}), 3);
  EXPECT_EQ(a.broadcast_to({4, 2, 3}).at<double>({3, 1, 0}), 3);
  EXPECT_EQ(a.with_axis(1).shape(), Shape({2, 1, 3}));
}

template <class Half>
void expect_rounding_to_nearest_even(std::uint16_t infinity) {
  const auto value_of = [](int bits) {
    return static_cast<float>(std::bit_cast<Half>(static_cast<std::uint16_t>(bits)));
  };
  for (int bits = 0; bits + 1 < infinity; ++bits) {
    const float low = value_of(bits);
    const float high = value_of(bits + 1);
    const float tie = low + (high - low) / 2;
    const std::array found = {Half(low).bits, Half(std::nextafter(tie, low)).bits, Half(tie).bits,
                              Half(std::nextafter(tie, high)).bits, Half(-low).bits};
    ASSERT_THAT(found, ElementsAre(bits, bits, bits + bits % 2, bits + 1, bits + 0x8000));
  }
  EXPECT_EQ(value_of(infinity), HUGE_VALF);
  EXPECT_EQ(Half(std::numeric_limits<float>::max()).bits, infinity);
  EXPECT_THAT(static_cast<float>(Half(NAN)), IsNan());
  EXPECT_EQ(static_cast<float>(Half(1.5F)), 1.5F);
}

TEST(Float16, RoundsToNearestEven) { expect_rounding_to_nearest_even<Float16>(0x7C00); }
TEST(BFloat16, RoundsToNearestEven) { expect_rounding_to_nearest_even<BFloat16>(0x7F80); }

}  // namespace
}  // namespace lanewise
