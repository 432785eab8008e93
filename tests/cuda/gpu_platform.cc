// The suites on a GPU.
#include "device_fixture.h"
#include "support/platform.h"

namespace lanewise::test {

bool is_emulated() { return false; }
void reset_device() {}
void run_only_the_ends_of_grids() {}

const Platform& platform() {
  static const Platform gpu = with_chosen_tuning({
      .backends = {},
      .sizes = {1,  2,  3,  4,  5,  6,  7,  8,  9,  12,  16,  17,
                24, 25, 32, 33, 48, 49, 64, 65, 96, 100, 128, 129},
      .tier_sizes = {1, 3, 5, 7, 12, 21, 29, 40, 70, 131},
      .large_sizes = {259, 770},
  });
  return gpu;
}

}  // namespace lanewise::test
