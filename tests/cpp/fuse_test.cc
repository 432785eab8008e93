// The C++ interface of fused functions.
#include <gmock/gmock.h>

#include "lanewise/lanewise.h"

namespace lanewise::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

const std::vector<double> kMatrices{2, 0, 0, 4, 1, 1, 0, 1};
const std::vector<double> kVector{2, 4};

const Fused& energy() {
  static const Fused fused = fuse(
      {2, 1},
      [](const Item& a, const Item& x) {
        const Item two = 2.0;  // apart, so that every compiler records it first
        return matmul(x, solve(a, x)) / two;
      },
      "energy");
  return fused;
}

TEST(Fuse, RunsALambdaOverABatchAndPullsBack) {
  const std::vector<ConstView> arguments{view(kMatrices, {2, 2, 2}), view(kVector, {2})};
  const Array found = energy()(arguments)[0];
  EXPECT_EQ(found.shape(), Shape{2});
  EXPECT_THAT(found.values<double>(), ElementsAre(3, 6));

  const std::vector<double> g{1, 10};
  std::vector<double> gx(2);
  energy().vjp(arguments, {view(g, {2})}, {{}, view(gx, {2})});
  EXPECT_THAT(gx, ElementsAre(1 + 10 * 0, 1 + 10 * 3));
  EXPECT_THAT(energy().explain(arguments),
              HasSubstr("float64[2,1], %4: int32[] = solve(%0, %1.T)"));
}

TEST(Fuse, AResultMayOverwriteAnyArgument) {
  const Fused swap(std::vector(10, 0),
                   [](const std::vector<Item>& x) { return std::vector{x[9] + x[0], x[9]}; });
  std::vector<double> first(1000, 1), last(1000, 2);
  std::vector<ConstView> arguments(9, view(first, {1000}));
  arguments.emplace_back(view(last, {1000}));
  swap.into(arguments, {view(last, {1000}), view(first, {1000})});
  EXPECT_THAT(first, testing::Each(2));
  EXPECT_THAT(last, testing::Each(3));
}

TEST(Fuse, EveryOperationIsItsSingleCall) {
  const std::vector<double> entries{4, 1, 1, 3};
  const ConstView m = view(entries, {2, 2});
  constexpr auto kUpper = Triangle::upper;
  const Fused all({2}, [](const std::vector<Item>& given) {
    const Item& a = given[0];
    return std::vector{matmul(a, a, {.alpha = 2}),
                       matvec(a, a[0]),
                       inv(a),
                       solve_triangular(a, kUpper, a),
                       lu_unpack(lu_factor(a).lu, lu_factor(a).pivots).l,
                       cholesky(a, {kUpper}),
                       cholesky_solve(a, a),
                       det(a),
                       slogdet(a).second,
                       rcond(a),
                       eigh(a).eigenvectors,
                       eigvalsh(a),
                       eig(a).eigenvectors,
                       eigvals(a),
                       schur(a, {SchurOutput::complex}).t,
                       powmh(a, 1.5),
                       logmh(a),
                       expmh(a),
                       sqrtmh(a),
                       expm(a),
                       qr(a).r,
                       svd(a).vh,
                       svdvals(a),
                       polar(a).p,
                       lstsq(a, a).solution,
                       pinv(a)};
  });
  const auto lu = lu_factor(m);
  const std::vector expected{matmul(m, m, {.alpha = 2}),
                             matvec(m, m.restrided({2}, {1})),
                             inv(m),
                             solve_triangular(m, kUpper, m),
                             lu_unpack(lu.lu, lu.pivots).l,
                             cholesky(m, {kUpper}),
                             cholesky_solve(m, m),
                             det(m),
                             slogdet(m).logabsdet,
                             rcond(m),
                             eigh(m).eigenvectors,
                             eigvalsh(m),
                             eig(m).eigenvectors,
                             eigvals(m),
                             schur(m, {SchurOutput::complex}).t,
                             powmh(m, 1.5),
                             logmh(m),
                             expmh(m),
                             sqrtmh(m),
                             expm(m),
                             qr(m).r,
                             svd(m).vh,
                             svdvals(m),
                             polar(m).p,
                             lstsq(m, m).solution,
                             pinv(m)};
  const std::vector<Array> found = all({m});
  ASSERT_EQ(found.size(), expected.size());
  const auto parts = [](const Array& x) {
    return std::span(static_cast<const double*>(x.data()), x.size() * size_of(x.dtype()) / 8);
  };
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i].dtype(), expected[i].dtype()) << i;
    EXPECT_THAT(parts(found[i]), Pointwise(DoubleNear(1e-13), parts(expected[i]))) << i;
  }
}

TEST(Fuse, RefusesWhatDoesNotFit) {
  const ConstView a = view(kMatrices, {2, 2, 2});
  const ConstView x = view(kVector, {2});
  const std::vector<float> narrow(2);
  std::vector<double> room(3);
  const auto refuses = [](const char* words) {
    return ThrowsMessage<std::invalid_argument>(HasSubstr(words));
  };
  EXPECT_THAT([&] { std::ignore = energy()({a}); }, refuses("energy: it takes 2 arguments"));
  EXPECT_THAT([&] { std::ignore = energy()({x, x}); },
              refuses("argument 0 must have at least 2 axes"));
  EXPECT_THAT([&] { std::ignore = energy()({a, view(narrow, {2})}); },
              refuses("must have one precision"));
  EXPECT_THAT([&] { energy().into({a, x}, {view(room, {3})}); },
              refuses("result 0 must have shape (2,)"));
  EXPECT_THAT([&] { energy().vjp({a, x}, {a}, {{}, {}}); },
              refuses("gradient of result 0 must have shape (2,)"));
  EXPECT_THAT(
      [&] {
        std::ignore = fuse({2}, [&](const Item& y) { return matmul(y, y, {.add = x}); })({a});
      },
      refuses("can hold no view"));
  EXPECT_THAT([] { fuse({5}, [](const Item& y) { return y; }); }, refuses("a rank of 0 to 4"));

  Item escaped;
  std::ignore = fuse({1}, [&](const Item& y) { return escaped = y; })({x});
  EXPECT_THAT([&] { std::ignore = escaped + escaped; },
              refuses("outside the call of the fused function"));
}

TEST(Fuse, StopsWhenInterrupted) {
  const Array a(DType::float64, {2, 2});
  copy(view(kMatrices, {2, 2, 2}).restrided({2, 2}, {2, 1}), a);
  const Array x(DType::float64, {1'000'000, 2});
  copy(view(kVector, {2}), x);
  const Fused slow = fuse({2, 1}, [](const Item& m, Item y) {
    for (int step = 0; step < 2000; ++step) y = sin(matmul(m, y));
    return y;
  });
  EXPECT_THROW(std::ignore = slow({a, x}, {}, {.interrupted = [] { return true; }}), Interrupted);
}

}  // namespace
}  // namespace lanewise::test
