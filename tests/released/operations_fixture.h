// Small complex matrices on one device, and checks of them that owe nothing to the library.
#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <functional>
#include <vector>

#include "accelerator.h"

namespace released {

namespace lw = lanewise;
using lw::Array;
using Value = std::complex<double>;
using Values = std::vector<Value>;

class OnDevice : public testing::TestWithParam<lw::Device> {
 protected:
  static void SetUpTestSuite() { accelerator(); }

  /// Holding 7 throughout, so that an output that is not written shows.
  static Array blank(const lw::Shape& shape, lw::DType dtype = lw::DType::complex128) {
    Array result(dtype, shape, GetParam());
    if (dtype == lw::DType::complex128) std::ranges::fill(result.values<Value>(), 7);
    if (dtype == lw::DType::float64) std::ranges::fill(result.values<double>(), 7);
    if (dtype == lw::DType::int32) std::ranges::fill(result.values<std::int32_t>(), 7);
    return result;
  }

  static Array array(const lw::Shape& shape, const Values& values) {
    Array result = blank(shape);
    std::ranges::copy(values, result.values<Value>().begin());
    return result;
  }

  /// With no pattern that could hide a mistake.
  static Array arbitrary(const lw::Shape& shape, double seed = 1) {
    Array result = blank(shape);
    for (Value& entry : result.values<Value>()) {
      entry = {std::sin(seed * seed), std::cos(3 * seed)};
      seed += 1;
    }
    return result;
  }

  static Values values_of(const Array& a) {
    const auto all = [&]<class T>(T) { return Values(a.values<T>().begin(), a.values<T>().end()); };
    if (a.dtype() == lw::DType::int32) return all(std::int32_t{});
    return a.dtype() == lw::DType::float64 ? all(double{}) : all(Value{});
  }

  static testing::AssertionResult holds(const Array& a, const Values& expected) {
    const auto near = [](Value x, Value y) { return std::abs(x - y) < 1e-13; };
    if (std::ranges::equal(values_of(a), expected, near)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it holds " << testing::PrintToString(values_of(a));
  }

  /// Re Σ conj(a) b.
  static double inner(const Array& a, const Array& b) {
    const Values left = values_of(a);
    const Values right = values_of(b);
    double sum = 0;
    for (std::size_t i = 0; i < left.size(); ++i) sum += (std::conj(left[i]) * right.at(i)).real();
    return sum;
  }

  /// Whether `gradient` gives the slope of `loss` as `operand` moves along `direction`.
  static testing::AssertionResult is_gradient(const Array& gradient, const Array& operand,
                                              const std::function<double()>& loss,
                                              const Array& direction) {
    constexpr double kStep = 1e-6;
    const Values start = values_of(operand);
    const auto loss_at = [&](double step) {
      for (std::size_t i = 0; i < start.size(); ++i) {
        operand.values<Value>()[i] = start[i] + step * direction.values<Value>()[i];
      }
      const double moved = loss();
      std::ranges::copy(start, operand.values<Value>().begin());
      return moved;
    };
    const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    const double found = inner(gradient, direction);
    if (std::abs(slope) > 1e-3 && std::abs(found - slope) < 1e-7)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "a slope of " << found << ", not " << slope;
  }

  static testing::AssertionResult is_gradient(const Array& gradient, const Array& operand,
                                              const std::function<double()>& loss) {
    return is_gradient(gradient, operand, loss, arbitrary(operand.shape(), 20));
  }
};

}  // namespace released
