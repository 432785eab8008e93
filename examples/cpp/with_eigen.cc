// Inverts Eigen's matrices where they lie.
#include <lanewise/lanewise.h>

#include <Eigen/Core>
#include <cstdlib>
#include <iostream>
#include <vector>

namespace lw = lanewise;

int main() {
  std::vector<Eigen::Matrix2d> a(2), inverse(2);
  a[0] << 1, 2, 0, 1;
  a[1] << 0, 2, 4, 0;

  // Eigen stores by columns. Strides say so, and nothing is copied.
  const auto stack = [](std::vector<Eigen::Matrix2d>& matrices) {
    return lw::view(matrices[0].data(), {std::ssize(matrices), 2, 2}, {4, 1, 2});
  };
  lw::inv(stack(a), stack(inverse));
  std::cout << inverse[0] << '\n';
  const bool right = (a[0] * inverse[0]).isIdentity() && (a[1] * inverse[1]).isIdentity();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
