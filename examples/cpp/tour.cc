// A tour of the C++ API. Each step prints what it found, and the program fails if that is wrong.
#include <lanewise/lanewise.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <span>
#include <vector>

namespace lw = lanewise;

namespace {

bool show(const char* label, std::span<const double> found, const std::vector<double>& expected) {
  std::cout << label << ':';
  for (const double value : found) std::cout << ' ' << value;
  std::cout << '\n';
  return std::ranges::equal(found, expected,
                            [](double x, double y) { return std::abs(x - y) < 1e-14; });
}

bool solve_a_batch() {
  const std::vector<double> a = {0, 2, 1, 0, /**/ 4, 0, 0, 4};  // two matrices, by rows
  const std::vector<double> b = {8, 4};                         // one right-hand side for both
  const lw::Array x = lw::solve(lw::view(a, {2, 2, 2}), lw::view(b, {2}));
  return show("solutions", x.values<double>(), {4, 4, 2, 1});
}

bool handle_a_singular_matrix() {
  const std::vector<double> a = {2, 0, 0, 4, /**/ 1, 2, 2, 4};
  try {
    lw::inv(lw::view(a, {2, 2, 2}));
    return false;
  } catch (const lw::LinAlgError& error) {
    std::cout << error.what() << '\n';
    if (error.report().index != std::vector<std::int64_t>{1}) return false;
  }

  // With `info` nothing is thrown: the failed matrix is NaN, and the other is right.
  std::vector<std::int32_t> info(2);
  const lw::Array inverse = lw::inv(lw::view(a, {2, 2, 2}), {.info = lw::view(info, {2})});
  return show("first inverse", inverse.values<double>().first(4), {0.5, 0, 0, 0.25}) &&
         info == std::vector{0, 2} && std::isnan(inverse.at<double>({1, 0, 0}));
}

bool take_a_gradient() {
  const std::vector<double> a_values = {2, 0, 0, 4}, b_values = {2, 8}, ones = {1, 1};
  const lw::ConstView a = lw::view(a_values, {2, 2}), b = lw::view(b_values, {2});
  const lw::Array x = lw::solve(a, b);

  // The loss is the sum of x, so the gradient of x is all ones.
  std::vector<double> ga(4), gb(2);
  lw::solve_vjp(a, b, x, {}, lw::view(ones, {2}),
                {.a = lw::view(ga, {2, 2}), .b = lw::view(gb, {2})});
  return show("gradient of a", ga, {-0.5, -1, -0.25, -0.5}) &&
         show("gradient of b", gb, {0.5, 0.25});
}

}  // namespace

int main() {
  const bool right = solve_a_batch() && handle_a_singular_matrix() && take_a_gradient();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
