// Taylor's series at a small norm, then squaring. Ones are kept apart from the diagonal for as long
// as it is near them, so that no number of squarings drowns a small entry.
#include "backends/reference/orthogonal.h"
#include "lanewise/expm_tasks.h"

namespace lanewise::reference {
namespace {

/// exp(a) - I for a norm below 1/2: sixteen terms, by Horner's rule in a⁴.
template <class T>
Dense<T> taylor_series(const Dense<T>& a) {
  constexpr int kGroup = 4;
  std::vector<Dense<T>> powers{a};
  while (std::ssize(powers) < kGroup) powers.push_back(powers.back() * a);
  Dense<T> sum(a.rows(), a.cols());
  for (int done = kGroup * kGroup; done > 0; done -= kGroup) {
    if (done < kGroup * kGroup) sum = powers.back() * sum;
    for (int k = 0; k < kGroup; ++k) {
      const double factorial = std::tgamma(done - kGroup + k + 2);
      sum.for_each([&](Index i, Index j, T& value) { value += powers[k](i, j) / factorial; });
    }
  }
  return sum;
}

/// For finite entries below 2^(exponent + 1).
template <class T>
Dense<T> exponential_of(Dense<T> x, int exponent) {
  const Index n = x.rows();
  double norm = 0;
  for (Index j = 0; j < n; ++j) {
    double sum = 0;
    for (Index i = 0; i < n; ++i) sum += std::abs(scale(x(i, j), -exponent));
    norm = std::max(norm, sum);
  }
  const int squarings = std::max(0, exponent + exponent_of(norm) + 2);
  x.for_each([&](Index, Index, T& value) { value = scale(value, -squarings); });
  x = taylor_series(x);

  std::vector<double> ones(n, 1);
  for (int done = 0; done < squarings; ++done) {
    for (Index i = 0; i < n; ++i) {
      if (std::abs(x(i, i)) > 0.5) x(i, i) += std::exchange(ones[i], 0);
    }
    Dense<T> square = x * x;
    square.for_each([&](Index i, Index j, T& value) { value += (ones[i] + ones[j]) * x(i, j); });
    x = std::move(square);
  }
  for (Index i = 0; i < n; ++i) x(i, i) += ones[i];
  return x;
}

}  // namespace

void add_expm(KernelTable& table) {
  add_kernel<ExpmTask>(table, []<class T>(T, const ExpmTask& task, Index position) {
    const Dense<Wide<T>> a(Dense<T>(task.a, position));
    const std::optional<int> exponent = exponent_of(a, 0, a.cols());
    finish(Dense<T>(exponent ? exponential_of(a, *exponent) : a), task.exponential, position, {},
           exponent ? 0 : 1);
  });

  add_kernel<MagnitudeTask>(table, []<class T>(T, const MagnitudeTask& task, Index position) {
    const Dense<T> x(task.x, position);
    const RealOf<T> size = scale(RealOf<T>{1}, exponent_of(x, 0, x.cols()).value_or(0));
    one_by_one<T>(std::isnormal(size) ? size : 1).store(task.to, position);
  });
}

}  // namespace lanewise::reference
