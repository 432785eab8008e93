// The back end as it ships, and with cut-offs so low that small matrices reach every method.
#pragma once

#include "support/platform.h"

namespace lanewise::test {

/// Defined by the executable.
bool is_emulated();

/// The default for CUDA views. Under the emulation it generates no kernels for single calls, since
/// the suites would need tens of thousands.
const Backend& standard_backend();

/// Just as it ships.
const Backend& generating_backend();

/// The blocked algorithms from order 7, over cuBLAS from 9, in slabs of a few matrices. Every
/// batch is also cut into launches of a few blocks, and a decomposition has a block for each
/// matrix, mostly in global memory. It does not keep the same-bits promise.
const Backend& blocked_backend();

/// As the last, but cuSOLVER takes every batch that has no more matrices than they have rows.
const Backend& vendor_backend();

/// Completes a platform with the back end that LANEWISE_TUNING names: "blocked", "vendor",
/// "generating", or by default the standard one. The others bring their own sizes.
Platform with_chosen_tuning(Platform platform);

/// Copies to the device, on the default stream, and waits.
void upload(const void* from, void* to, std::size_t bytes);

}  // namespace lanewise::test
