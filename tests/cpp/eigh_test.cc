// The eigenproblem's interface, and the ratio that judges it.
#include <gmock/gmock.h>

#include "support/fixtures.h"

namespace lanewise::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

TEST(EighRatio, RejectsEachWayToBeWrong) {
  Random random;
  for (const DType dtype : platform().dtypes) {
    for (const Flags& flags : operation_named("eigh").variants) {
      const Problem problem =
          Problem::sample(operation_named("eigh"), {dtype, flags, {5}}, 1, random);
      const Outcome right = run(find_backend("reference"), problem);
      ASSERT_TRUE(is_accurate(problem, right));
      const auto accepts = [&](const Matrix& w, const Matrix& v) {
        Outcome changed = right;
        changed.outputs[0].matrices = {w};
        changed.outputs[1].matrices = {v};
        return is_accurate(problem, changed);
      };
      const Matrix w = right.at(0)[0];
      const Matrix v = right.at(0)[1];
      Matrix swap = Matrix::identity(5);
      swap.swap_rows(1, 2);
      EXPECT_FALSE(accepts(swap * w, v * swap)) << "out of order: " << problem;
      EXPECT_FALSE(accepts(w, v * swap)) << "with another's vector: " << problem;
      EXPECT_FALSE(accepts(w, v * diagonal_matrix({1, 1, 1, -1, 1}))) << "a sign: " << problem;
      EXPECT_FALSE(accepts(w, (is_complex(dtype) ? Value(0.8, 0.6) : -1) * v))
          << "a phase: " << problem;
      EXPECT_FALSE(accepts(0.25 * w, 2 * v)) << "not of length 1: " << problem;
    }
  }
}

auto is_near(const std::vector<double>& expected) { return Pointwise(DoubleNear(1e-15), expected); }

std::vector<double> entries(const Array& array) {
  return {array.values<double>().begin(), array.values<double>().end()};
}

TEST(EighInterface, PassesEachOptionOn) {
  const std::vector<double> a = {8, 0, kNan, 1};
  const std::vector<double> b = {4, 0, kNan, 1};
  std::int32_t info = -1;
  const EighOptions options{view(b, {2, 2}), Triangle::upper, view(&info, {})};
  const auto [w, v] = eigh(view(a, {2, 2}), options);
  EXPECT_THAT(entries(w), is_near({1, 2}));
  EXPECT_THAT(entries(v), is_near({0, 0.5, 1, 0}));
  EXPECT_EQ(info, 0);

  // wᵢ = aᵢᵢ / bᵢᵢ.
  const std::vector<double> g = {1, 3};
  const Array ga(DType::float64, {2, 2});
  const Array gb(DType::float64, {2, 2});
  eigh_vjp(view(a, {2, 2}), {w, v}, {.eigenvalues = view(g, {2})}, {ga, gb}, options);
  EXPECT_THAT(entries(ga), is_near({0.75, 0, 0, 1}));
  EXPECT_THAT(entries(gb), is_near({-1.5, 0, 0, -1}));

  eigh(view(a, {2, 2}), w, v, {.triangle = Triangle::upper});
  EXPECT_THAT(entries(w), is_near({1, 8}));
  EXPECT_THROW(eigh(view(a, {2, 2})), LinAlgError);
  eigh(view(a, {2, 2}), w, v, {.info = options.info});
  EXPECT_EQ(info, 1);

  const auto shapes = eigh_shape({5, 1, 2, 2}, {.b = options.b.broadcast_to({3, 2, 2})});
  EXPECT_EQ(shapes.eigenvalues, Shape({5, 3, 2}));
  EXPECT_EQ(shapes.eigenvectors, Shape({5, 3, 2, 2}));
}

TEST(EighInterface, OfValuesAlonePassesEachOptionOn) {
  const std::vector<double> a = {8, 0, kNan, 1};
  const std::vector<double> b = {4, 0, kNan, 1};
  const EighOptions options{view(b, {2, 2}), Triangle::upper};
  const Array w = eigvalsh(view(a, {2, 2}), options);
  EXPECT_THAT(entries(w), is_near({1, 2}));

  const std::vector<double> g = {1, 3};
  const Array ga(DType::float64, {2, 2});
  const Array gb(DType::float64, {2, 2});
  eigvalsh_vjp(view(a, {2, 2}), w, view(g, {2}), {ga, gb}, options);
  EXPECT_THAT(entries(ga), is_near({0.75, 0, 0, 1}));
  EXPECT_THAT(entries(gb), is_near({-1.5, 0, 0, -1}));

  std::int32_t info = 0;
  eigvalsh(ga, w, {.b = gb, .info = view(&info, {})});
  EXPECT_EQ(info, 2 + 1);
  EXPECT_EQ(eigvalsh_shape({5, 1, 2, 2}, {.b = options.b.broadcast_to({3, 2, 2})}),
            Shape({5, 3, 2}));
}

TEST(EighInterface, NamesWhatItRefuses) {
  const Array a(DType::complex64, {2, 2});
  const Array w(DType::float32, {2});
  const auto value_error = [](const char* pattern) {
    return testing::ThrowsMessage<ValueError>(testing::ContainsRegex(pattern));
  };
  const auto type_error = [](const char* pattern) {
    return testing::ThrowsMessage<TypeError>(testing::ContainsRegex(pattern));
  };
  EXPECT_THAT([&] { eigh(a.sliced(0, 0, 1)); }, value_error(R"(^eigh: a .*square.*\(1, 2\))"));
  EXPECT_THAT([&] { eigh(a, {.b = Array(a.dtype(), {3, 3})}); },
              value_error(R"(^eigh: b .*\(3, 3\))"));
  EXPECT_THAT([&] { eigh(a, w, View()); }, value_error("^eigh: eigenvectors "));
  EXPECT_THAT([&] { eigh(a, {.b = Array(DType::float32, {2, 2})}); },
              type_error("^eigh: .* b is float32"));
  EXPECT_THAT([&] { eigh(a, Array(a.dtype(), {2}), a); },
              type_error("^eigh: eigenvalues must be float32"));
}

}  // namespace
}  // namespace lanewise::test
