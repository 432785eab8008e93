// The suites under emulation.
#include <cstdlib>

#include "device_fixture.h"
#include "emulation/emulation.h"
#include "support/platform.h"

namespace lanewise::test {
namespace {

/// With LANEWISE_EVERY_KERNEL set, a run fails unless its tests launch all of the back end's.
class EveryKernel : public testing::Environment {
 public:
  void SetUp() override {
    setenv("LANEWISE_RTC", LANEWISE_EMULATED_NVRTC, 1);
    setenv("LANEWISE_CACHE_DIR", "", 1);
  }

  void TearDown() override {
    if (std::getenv("LANEWISE_EVERY_KERNEL") == nullptr) return;
    for (const std::string_view name : emulation::unlaunched_kernels()) {
      // The emulation's own tests have kernels too, in another namespace.
      if (name.find("lanewise3gpu") != std::string_view::npos)
        ADD_FAILURE() << "not launched: " << name;
    }
  }
};

[[maybe_unused]] const auto* const kEveryKernel =
    testing::AddGlobalTestEnvironment(new EveryKernel);

}  // namespace

bool is_emulated() { return true; }
void reset_device() { emulation::reset(); }
void run_only_the_ends_of_grids() { emulation::controls().end_blocks = 2; }

const Platform& platform() {
  static const Platform emulated = with_chosen_tuning({
      .backends = {},
      .sizes = {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 24, 25, 32, 33},
      .tier_sizes = {3, 7, 12, 21, 35},
      .large_sizes = {128, 131},
      .longest_hard = 21,
      .widths = {1, 2, 5, 35},
      .inner_lengths = {65, 257},
      .batches = {1, 2, 5, 33},
      .long_batch = 3001,
  });
  return emulated;
}

}  // namespace lanewise::test
