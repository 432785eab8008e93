// The exact kernels of the real types, under the emulation.
#include "exact_kernels.h"

namespace lanewise::gpu {
namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[maybe_unused]] const bool kAreAdded = add_exact_kernels<float>() && add_exact_kernels<double>();

}  // namespace
}  // namespace lanewise::gpu
