// What a test executable runs the suites on.
#pragma once

#include <cstring>
#include <functional>
#include <vector>

#include "lanewise/lanewise.h"

namespace lanewise::test {

struct Platform {
  std::vector<const Backend*> backends;
  std::vector<DType> dtypes = {DType::float32,    DType::float64, DType::complex64,
                               DType::complex128, DType::float16, DType::bfloat16};

  /// Orders of matrix on both sides of each change of kernel. They get every kind of matrix.
  std::vector<Index> sizes;
  /// One order for each kernel. They get every flag, layout, broadcast and failure.
  std::vector<Index> tier_sizes;
  /// Orders that are too dear for more than a matrix or two, on the first back end.
  std::vector<Index> large_sizes;
  /// The longest side for the tests of hard spectra and ties, which bring their own sizes.
  Index longest_hard = 1000;
  /// Numbers of right-hand sides, or of columns in a product. The order itself is added to them.
  std::vector<Index> widths = {1, 2, 3, 4, 5, 67};
  /// Inner lengths of a product, around the length at which sums are blocked.
  std::vector<Index> inner_lengths = {255, 256, 257, 530};
  /// Batch counts around the number of matrices that a kernel takes at once.
  std::vector<Index> batches = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33};
  /// A batch of small matrices that is long enough to be split between threads or blocks.
  Index long_batch = 70'001;
  /// How many random calls each back end answers beside the reference.
  Index random_cases = 320;

  /// Copies host bytes to memory from `Backend::allocate`. `Backend::download` is the way back.
  std::function<void(const void* from, void* to, std::size_t bytes)> upload =
      [](const void* from, void* to, std::size_t bytes) { std::memcpy(to, from, bytes); };
};

/// Defined by the executable. First called once `main` has begun, so it may register a back end.
const Platform& platform();

}  // namespace lanewise::test
