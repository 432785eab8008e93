#include "backends/reference/orthogonal.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::reference {
namespace {

/// The largest entry of a reflector's column below the first.
template <class T>
double tail_of(const Reflector<T>& h) {
  double largest = 0;
  for (Index i = h.top + 1; i < std::ssize(h.u); ++i) largest = std::max(largest, std::abs(h.u[i]));
  return largest * std::abs(h.tau * h.beta);
}

/// LAPACK's sign is opposite to that of a column's first entry, or the same if the rest is zero.
/// Either may be lost in rounding, but for the rest of a real column of one entry. The error
/// is bounded here by the column that has shrunk most, which errs on the side of doubt.
template <class T>
bool has_doubtful_signs(const std::vector<Reflector<T>>& all, double eps) {
  double least = 1;
  for (const Reflector<T>& h : all) {
    const T first = h.beta * (1.0 - h.tau);
    const double error = 16 * std::sqrt(h.u.size()) * eps / least;
    const bool has_rest = kIsComplex<T> || h.top + 1 < std::ssize(h.u);
    if (h.tau == T{0} || std::abs(std::real(first)) <= error) return true;
    if (has_rest && tail_of(h) + std::abs(std::imag(first)) <= error) return true;
    least = std::min(least, std::abs(h.beta));
  }
  return false;
}

}  // namespace

void add_qr(KernelTable& table) {
  add_kernel<QrTask>(table, []<class T>(T, const QrTask& task, Index position) {
    Dense<Wide<T>> a(Dense<T>(task.a, position));
    bool failed = !exponent_of(a, 0, a.cols()).has_value();
    std::vector<int> exponents(a.cols());
    for (Index j = 0; j < a.cols(); ++j) exponents[j] = normalise(a, j, j + 1).value_or(0);
    const auto all = triangularise(a);
    Dense<Wide<T>> q = product_of(all, a.rows(), task.q ? task.q.cols() : 0);
    if (task.signs == QrTask::Signs::lapack_or_nan)
      failed = failed || has_doubtful_signs(all, std::numeric_limits<RealOf<T>>::epsilon());

    std::vector<double> signs(a.rows(), 1);
    for (const auto& h : all) {
      // LAPACK skips a reflector that only changes the sign of a real entry.
      const bool only_negates = h.tau == 2.0 && tail_of(h) == 0;
      if (task.signs == QrTask::Signs::nonnegative ? h.beta < 0 : only_negates) signs[h.top] = -1;
    }
    Dense<Wide<T>> r = a.resized(task.r.rows(), a.cols());
    q.for_each([&](Index, Index j, Wide<T>& value) { value = signs[j] * value + 0.0; });
    r.for_each([&](Index i, Index j, Wide<T>& value) {
      value = scale(signs[i] * value, exponents[j]) + 0.0;
    });
    if (task.q) finish(Dense<T>(q), task.q, position, {}, failed ? 1 : 0);
    finish(Dense<T>(r), task.r, position, {}, failed ? 1 : 0);
  });
}

}  // namespace lanewise::reference
