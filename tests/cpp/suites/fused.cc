// A fused function gives on every back end what it gives on the reference: in tiles or call by
// call.
#include <gmock/gmock.h>

#include "backends/any_element.h"
#include "core/function_ref.h"
#include "core/stack.h"
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

using Values = std::vector<std::complex<double>>;

class FusedFunction : public TargetTest {
 protected:
  static Context context_of(const Backend& on) { return {.backend = &on}; }
  static Array blank(const Backend& on, DType type, const Shape& shape) {
    return {type, shape, {on.device_kind(), 0}, context_of(on)};
  }

  /// The same entries on every back end, which every type holds exactly. Squares are nonsingular.
  static Array sample(const Backend& on, const Shape& shape, Index zero_matrix = -1) {
    Array host(dtype(), shape);
    const Index n = shape[-1];
    for (Index k = 0; k < host.size(); ++k) {
      const bool is_diagonal = shape.size() == 3 && k / n % n == k % n;
      const double re = k / (n * n) == zero_matrix
                            ? 0
                            : static_cast<double>(k * 7 % 11 - 5) / 16 + (is_diagonal ? 2 : 0);
      with_compute_type(dtype(), [&]<class T>(T) {
        T value = static_cast<RealOf<T>>(re);
        if constexpr (kIsComplex<T>) value *= T(1, static_cast<RealOf<T>>(k % 3 - 1) / 4);
        write_element(host, k, value);
      });
    }
    return placed(on, host);
  }

  /// From -3 to 9.
  static Array integers(const Backend& on, const Shape& shape) {
    const Array host(DType::int64, shape);
    for (Index k = 0; k < host.size(); ++k) host.values<std::int64_t>()[k] = k * 5 % 13 - 3;
    return placed(on, host);
  }

  static Array placed(const Backend& on, const Array& host) {
    if (on.device_kind() == DeviceKind::cpu) return host;
    Array there = blank(on, host.dtype(), host.shape());
    platform().upload(host.data(), there.data(), host.size() * size_of(host.dtype()));
    return there;
  }

  static Values values_of(const Backend& on, const Array& x) {
    const Array host(x.dtype(), x.shape());
    on.download(x.data(), host.data(), x.size() * size_of(x.dtype()), x.device(), context_of(on));
    Values values;
    for (Index k = 0; k < x.size(); ++k) {
      if (!is_floating(x.dtype())) {
        values.emplace_back(load_as<double>(x.dtype(), host.data(), k));
        continue;
      }
      with_compute_type(x.dtype(),
                        [&]<class T>(T) { values.emplace_back(read_element<T>(host, k)); });
    }
    return values;
  }

  /// `compute` returns arrays on the back end that it is given.
  static void expect_as_reference(FunctionRef<std::vector<Array>(const Backend&)> compute) {
    const Backend& reference = find_backend("reference");
    const std::vector<Array> found = compute(backend());
    const std::vector<Array> expected = compute(reference);
    const double tolerance = is_half(dtype())                       ? 0x1p-7
                             : real_type(dtype()) == DType::float32 ? 1e-5
                                                                    : 1e-13;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Values ours = values_of(backend(), found[i]);
      const Values right = values_of(reference, expected[i]);
      ASSERT_EQ(ours.size(), right.size());
      for (std::size_t k = 0; k < right.size(); ++k) {
        const bool both_fail = std::isnan(ours[k].real()) && std::isnan(right[k].real());
        ASSERT_TRUE(both_fail ||
                    std::abs(ours[k] - right[k]) <= tolerance * (1 + std::abs(right[k])))
            << "array " << i << ", entry " << k << ": " << ours[k] << " for " << right[k];
      }
    }
  }
};

const Fused& mixture() {
  static const Fused fused = fuse({2, 1}, [](const Item& a, const Item& x) {
    static const std::vector<double> weights = [] {
      std::vector<double> all(3 * 100);
      for (std::size_t k = 0; k < all.size(); ++k) all[k] = static_cast<double>(k % 7) / 8;
      return all;
    }();
    const auto [lu, pivots] = lu_factor(a);
    const Item y = lu_solve(lu, pivots, sin(x)) + matmul(inv(a).adjoint(), x.sliced(0, 2, 3, -1));
    const Item wide = matmul(cross(x, y), view(weights, {3, 100}));
    return std::tuple(tril(outer(y, exp(x))) / (2.0 + norm(y)), wide, where(real(y) > 0.01, y, -x),
                      pivots);
  });
  return fused;
}

TEST_P(FusedFunction, HasTheReferencesResultsAndFailures) {
  expect_as_reference([](const Backend& on) {
    const Array info = blank(on, DType::int32, {70});
    std::vector<Array> results =
        mixture()({sample(on, {70, 3, 3}, 41), sample(on, {3})}, {info}, context_of(on));
    EXPECT_EQ(values_of(on, info)[41], 1001.0);
    EXPECT_TRUE(std::isnan(values_of(on, results[1])[4100].real()));
    results.push_back(info);
    return results;
  });
  EXPECT_THROW(std::ignore = mixture()({sample(backend(), {2, 3, 3}, 1), sample(backend(), {3})},
                                       {}, context_of(backend())),
               LinAlgError);
}

TEST_P(FusedFunction, HasTheReferencesGradientsSummedWhereShared) {
  expect_as_reference([](const Backend& on) {
    std::vector<Array> gradients{blank(on, dtype(), {37, 3, 3}), blank(on, dtype(), {3})};
    mixture().vjp({sample(on, {37, 3, 3}), sample(on, {3})},
                  {sample(on, {37, 3, 3}), {}, sample(on, {37, 3}), {}},
                  {gradients[0], gradients[1]}, context_of(on));
    return gradients;
  });
}

TEST_P(FusedFunction, HasLoopsAndDerivativesInside) {
  using items::Items;
  const Fused looping = fuse({2, 1, 1}, [](const Item& a, const Item& x, const Item& k) {
    const auto step = [&](const Items& carry, const Items& row) -> items::Scanned {
      const Items next = items::while_loop(
          [](const Items& c) { return c[1] > 0.0; },
          [&](const Items& c) -> Items { return {solve(a, c[0] + row[0]), c[1] - 3.0}; },
          {carry[0], row[1].astype(real(x).dtype())}, 2);
      return {{next[0]}, {carry[0] * row[0]}};
    };
    const auto [last, ys] = items::scan(step, {x}, {a, k}, {.reverse = true});
    const auto length = [&](const Items& z) { return norm(sin(z[0]) + ys[0][0]); };
    return std::tuple(ys[0], items::grad(length)({last[0]}));
  });
  expect_as_reference([&](const Backend& on) {
    const std::vector<Array> given{sample(on, {5, 3, 3}), sample(on, {3}), integers(on, {5, 3})};
    const std::vector<ConstView> arguments(given.begin(), given.end());
    const Array info = blank(on, DType::int32, {5});
    std::vector<Array> results = looping(arguments, {info}, context_of(on));
    EXPECT_EQ(values_of(on, info), (Values{2001, 2001, 0, 2001, 0}));  // 7 to 9 need a third trip
    results.push_back(blank(on, dtype(), {5, 3, 3}));
    looping.vjp(arguments, {sample(on, {5, 3, 3}), sample(on, {5, 3})}, {results.back(), {}, {}},
                context_of(on));
    return results;
  });
}

TEST_P(FusedFunction, HasEveryFunctionOfEntries) {
  const Fused all({1}, [](const std::vector<Item>& given) {
    const Item x = real(given[0]) + 0.4;
    std::vector<Item> results{arccosh(x + 1.0), power(x, x), x < 0.4, x <= 0.4, x == 0.4};
#define LANEWISE_UNARY(name) results.push_back(name(x));
#define LANEWISE_BINARY(name) results.push_back(name(x, 0.5 - x));
    LANEWISE_FOR_EACH_UNARY_ITEM_FUNCTION(LANEWISE_UNARY)
    LANEWISE_FOR_EACH_REAL_BINARY_ITEM_FUNCTION(LANEWISE_BINARY)
    return results;
  });
  expect_as_reference(
      [&](const Backend& on) { return all({sample(on, {2, 11})}, {}, context_of(on)); });
}

/// `huge` wraps round, and its remainder shows the low bits that a double would lose.
TEST_P(FusedFunction, HasExactIntegersAndBooleans) {
  const Fused all = fuse({1, 1}, [](const Item& x, const Item& k) {
    const auto whole = [](double number) { return Item(number).astype(DType::int64); };
    const Item huge = k * whole(0x1p52 + 1) * whole(1021) + k;
    const Item other = k.sliced(0, 4, 5, -1);
    return std::tuple(remainder(huge, whole(97)), floor_divide(k, other), maximum(-k, abs(other)),
                      (k < other).astype(DType::boolean), k.astype(DType::int32),
                      (real(x) * 16.0).astype(DType::int64), where(k, x, -x));
  });
  expect_as_reference([&](const Backend& on) {
    std::vector<Array> results =
        all({sample(on, {19, 5}), integers(on, {19, 5})}, {}, context_of(on));
    EXPECT_EQ(values_of(on, results[1])[0], -1.0);  // -3 by 4, rounded down
    return results;
  });
}

/// Some indices repeat, and some are out of range at either end.
TEST_P(FusedFunction, GathersAndScatters) {
  const Fused both = fuse({2, 1}, [](const Item& a, const Item& k) {
    return std::tuple(take(a, k), scatter_add(a.reshaped({-1}), take(k, k), {2, 2}), take(k, k));
  });
  expect_as_reference([&](const Backend& on) {
    const std::vector<Array> given{sample(on, {21, 2, 3}), integers(on, {21, 6})};
    std::vector<Array> results = both({given[0], given[1]}, {}, context_of(on));
    results.push_back(blank(on, dtype(), {21, 2, 3}));
    both.vjp({given[0], given[1]}, {sample(on, {21, 6}), sample(on, {21, 2, 2}), {}},
             {results.back(), {}}, context_of(on));
    return results;
  });
}

TEST_P(FusedFunction, HasItemsOfFourAxes) {
  const Fused fold = fuse({4, 1}, [](const Item& t, const Item& x) {
    const Item joined = items::concatenate({t * x, t.sliced(1, 2, 2, -1)}, 1);
    return std::pair(joined.transposed(), sum(joined, 1));
  });
  expect_as_reference([&](const Backend& on) {
    const std::vector<Array> given{sample(on, {19, 2, 3, 2, 3}), sample(on, {3})};
    std::vector<Array> results = fold({given[0], given[1]}, {}, context_of(on));
    for (const Array& x : given) results.push_back(blank(on, dtype(), x.shape()));
    fold.vjp({given[0], given[1]}, {sample(on, {19, 2, 5, 3, 2}), sample(on, {19, 2, 2, 3})},
             {results[2], results[3]}, context_of(on));
    return results;
  });
}

LANEWISE_INSTANTIATE(FusedFunction, nullptr);

}  // namespace
}  // namespace lanewise::test
