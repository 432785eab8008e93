// The exact kernels of the complex types, under the emulation.
#include "exact_kernels.h"

namespace lanewise::gpu {
namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[maybe_unused]] const bool kAreAdded =
    add_exact_kernels<Complex<float>>() && add_exact_kernels<Complex<double>>();

}  // namespace
}  // namespace lanewise::gpu
