// The elementary functions of a MapTask and of generated code, against the C library's in long
// double.
#include <gtest/gtest.h>

#include <numbers>
#include <random>

#include "backends/entry_functions.h"
#include "fuse/recording.h"
#include "lanewise/fuse.h"
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

using enum EntryFunction;

#define LANEWISE_NAME(name) #name,
constexpr std::array kNames{LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_NAME)};

/// In ulps, as docs/accuracy.md has them.
constexpr std::pair<EntryFunction, double> kBounds[] = {
    {floor, 0},     {rint, 0},    {nextafter, 0}, {floor_divide, 0}, {remainder, 0},
    {cbrt, 1},      {exp, 1.5},   {log, 1.5},     {log2, 1.5},       {log10, 1.5},
    {power, 1.5},   {hypot, 1.5}, {erf, 1.5},     {log1p, 2},        {sin, 2},
    {cos, 2},       {sinh, 2},    {cosh, 2},      {arccos, 2},       {arctan, 2},
    {arctan2, 2},   {expm1, 2.5}, {arcsin, 2.5},  {arcsinh, 2.5},    {arccosh, 2.5},
    {arctanh, 2.5}, {tanh, 3},    {gammaln, 3},   {tan, 4},          {erfc, 4}};

constexpr int kDraws = 500;

template <class R>
struct Arguments {
  void add(double x, double y = 0) {
    xs.push_back(static_cast<R>(x));
    ys.push_back(static_cast<R>(y));
  }

  std::vector<R> xs, ys;
};

/// Every pair of special values, and then draws from each range in which the function has a case.
template <class R>
Arguments<R> arguments_for(EntryFunction function) {
  using Limits = std::numeric_limits<R>;
  const double top = std::log(Limits::max());
  const double bottom = std::log(Limits::denorm_min());
  std::vector<double> special{0, 0.5, 1, 2, 3, 1 / Limits::epsilon() + 1, top, bottom};
  special.insert(special.end(), {Limits::denorm_min(), Limits::min(), Limits::max(),
                                 Limits::infinity(), Limits::quiet_NaN()});
  Arguments<R> all;
  for (const double x : special) {
    for (const double y : special) {
      for (const int signs : {0, 1, 2, 3}) all.add(signs % 2 == 0 ? x : -x, signs < 2 ? y : -y);
    }
  }

  std::mt19937_64 engine(1);  // NOLINT(*-msc*, *-random-generator-seed): repeatable on purpose
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(engine);
  };
  const auto of_size = [&](double low, double high) {
    return std::copysign(std::exp(between(low, high)), between(-1, 1));
  };
  for (int draw = 0; draw < kDraws; ++draw) {
    all.add(of_size(bottom, top), of_size(bottom, top));
    all.add(of_size(-20, 30), of_size(-20, 30));
    for (const double most : {1.0, 4.0, 30.0}) all.add(between(-most, most), between(-most, most));
    all.add(between(bottom - 2, top + 2), std::rint(between(-20, 20)));
    all.add(std::rint(between(-2, 2)) + of_size(-37, 0), of_size(-2, 2));
    const double period = arity(function) == 2 ? of_size(-5, 5) : std::numbers::pi / 2;
    all.add(std::rint(of_size(0, 14)) * period, period);
    const auto base = static_cast<R>(std::exp(of_size(-10, 1)));
    all.add(base, between(bottom, top) / std::log(base));
  }
  return all;
}

/// Infinite if a NaN, an infinity or the sign of a zero is wrong.
template <class R>
double ulps(R value, long double exact) {
  using Limits = std::numeric_limits<R>;
  const auto rounded = static_cast<R>(exact);
  if (std::isnan(value) && std::isnan(rounded)) return 0;
  if (std::signbit(value) != std::signbit(rounded)) return Limits::infinity();
  if (!std::isfinite(value) || !std::isfinite(rounded) || exact == 0)
    return value == rounded ? 0 : Limits::infinity();
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent);
  return static_cast<double>(std::ldexp(std::abs(value - exact), Limits::digits - exponent));
}

class Elementary : public TargetTest {
 protected:
  template <class R>
  static std::vector<R> mapped(EntryFunction function, const Arguments<R>& arguments) {
    std::vector<R> values(arguments.xs.size());
    const Shape shape{1, 1, std::ssize(values)};
    const Strides strides{0, 0, 1};
    MapTask task{.function = function,
                 .x = {arguments.xs.data(), dtype(), shape, strides},
                 .to = {values.data(), dtype(), shape, strides}};
    if (arity(function) == 2) task.y = {arguments.ys.data(), dtype(), shape, strides};
    EXPECT_TRUE(backend().run_any(task, {}));
    return values;
  }

  /// The same by a fused function of x and y.
  template <class R>
  static std::vector<R> fused(auto function, const Arguments<R>& arguments) {
    const Shape shape{std::ssize(arguments.xs)};
    const std::vector<Array> results = fuse({0, 0}, function)(
        {view(arguments.xs, shape), view(arguments.ys, shape)}, {}, {.backend = &backend()});
    const auto values = results[0].values<R>();
    return {values.begin(), values.end()};
  }

  static void with_real_type(auto body) { dtype() == DType::float32 ? body(0.0F) : body(0.0); }
};

TEST_P(Elementary, IsWithinItsBound) {
  with_real_type([]<class R>(R) {
    for (const auto& [function, bound] : kBounds) {
      const Arguments<R> all = arguments_for<R>(function);
      const std::vector<R> values = mapped(function, all);
      double worst = 0;
      std::size_t at = 0;
      for (std::size_t k = 0; k < values.size(); ++k) {
        const R library = entry_value(function, all.xs[k], all.ys[k]);
        const double error =
            ulps(values[k],
                 bound == 0 ? library : entry_value<long double>(function, all.xs[k], all.ys[k]));
        // A rare argument has the C library's error, whatever that is.
        const bool is_rare = function == gammaln && all.xs[k] < 0 && values[k] == library;
        if (error > worst && !is_rare) std::tie(worst, at) = std::pair(error, k);
      }
      EXPECT_LE(worst, bound) << kNames[static_cast<int>(function)] << std::hexfloat << " of "
                              << all.xs[at] << ", " << all.ys[at] << " gave " << values[at];
    }
  });
}

TEST_P(Elementary, IgnoresItsNeighbours) {
  with_real_type([]<class R>(R) {
    for (const EntryFunction function : {sin, cos, tan, gammaln, remainder, floor_divide}) {
      Arguments<R> all = arguments_for<R>(function);
      const std::vector<R> mixed = mapped(function, all);
      for (std::size_t k = 0; k < mixed.size(); k += 101) {
        const R alone = mapped<R>(function, {{all.xs[k]}, {all.ys[k]}})[0];
        ASSERT_EQ(ulps(alone, mixed[k]), 0) << kNames[static_cast<int>(function)] << " " << k;
      }
    }
  });
}

TEST_P(Elementary, IsTheSameInAFusedFunction) {
  with_real_type([]<class R>(R) {
    for (const auto& row : kBounds) {
      const EntryFunction function = row.first;
      const auto of_items = [&](const Item& x, const Item& y) {
        return arity(function) == 1 ? lanewise::mapped(function, {x})
                                    : lanewise::mapped(function, {x, y});
      };
      const Arguments<R> all = arguments_for<R>(function);
      const std::vector<R> expected = mapped(function, all);
      const std::vector<R> values = fused(of_items, all);
      for (std::size_t k = 0; k < values.size(); ++k)
        ASSERT_EQ(ulps(values[k], expected[k]), 0)
            << kNames[static_cast<int>(function)] << " " << k;
    }
  });
}

TEST_P(Elementary, KeepsItsBoundForAConstantPower) {
  with_real_type([]<class R>(R) {
    const Arguments<R> all = arguments_for<R>(power);
    for (const double y : {-1.0, 0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 4.0, 13.0, 32.0}) {
      const std::vector<R> values =
          fused([&](const Item& x, const Item&) { return items::power(x, Item(y)); }, all);
      for (std::size_t k = 0; k < values.size(); ++k) {
        ASSERT_LE(ulps(values[k], entry_value<long double>(power, all.xs[k], y)), 1.5)
            << all.xs[k] << " ** " << y;
      }
    }
  });
}

TEST_P(Elementary, IsExactOnWholePowers) {
  with_real_type([]<class R>(R) {
    const auto value = [](EntryFunction function, R x, R y = 0) {
      return mapped<R>(function, {{x}, {y}})[0];
    };
    for (const EntryFunction function : {exp, cos, cosh, erfc}) EXPECT_EQ(value(function, 0), 1);
    for (int base = 2; base < 256; ++base) {
      ASSERT_EQ(value(cbrt, base * base * base), base);
      for (Index n = 1, whole = base; whole >> std::numeric_limits<R>::digits == 0;
           ++n, whole *= base) {
        ASSERT_EQ(value(power, base, n), whole) << base << " ** " << n;
        if (base != 2 && base != 10) continue;
        ASSERT_EQ(value(base == 2 ? log2 : log10, whole), n);
      }
    }
  });
}

/// The other back ends call the C library. Where long double is double, there is no reference.
std::vector<Target> vector_targets() {
  std::vector<Target> all = targets();
  std::erase_if(all, [](const Target& target) {
    return target.backend->name() == "reference" || target.backend->name() == "portable" ||
           (target.dtype != DType::float32 &&
            (target.dtype != DType::float64 || sizeof(long double) == sizeof(double)));
  });
  return all;
}

INSTANTIATE_TEST_SUITE_P(, Elementary, testing::ValuesIn(vector_targets()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Elementary);

}  // namespace
}  // namespace lanewise::test
