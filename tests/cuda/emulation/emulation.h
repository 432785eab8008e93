// Two CUDA devices on the host, as strict as we can make them, and the tests' controls over them.
//
// What the real runtime refuses with a status is refused with that status. What would be undefined
// on a device ends the process with a message that starts with "CUDA emulation:".
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/cuda/runtime.h"

namespace lanewise::emulation {

/// Each thread runs as far as it can before the next one starts. So of two accesses with no barrier
/// between them, `forward` and `backward` each put another first.
enum class Order : std::uint8_t { forward, backward, shuffled };

/// Which part of a decomposition cuSOLVER gets wrong, if a square of one of its entries underflows.
enum class Flaw : std::uint8_t { largest_value, last_left_vector, last_right_vector };

struct Controls {
  /// Of the blocks in a grid, the warps in a block and the lanes in a warp. If unset, launches take
  /// the orders in turn.
  std::optional<Order> order = {};
  /// A barrier that does nothing, by its position in `Log::barriers`.
  std::optional<std::size_t> removed_barrier = {};
  /// If set, this many blocks at each end of a grid's axes run, and those between them do not.
  std::optional<unsigned> end_blocks = {};
  /// If set, this many calls succeed, of those whose failure can be reported, and the next fails.
  std::optional<int> calls_until_failure = {};
  Flaw flaw = Flaw::largest_value;
  /// Its relative error, in roundings for each row. An H100 showed this in float64.
  double flaw_size = 641;
  bool keeps_texts = false;
  /// An H100's, or an MI200's.
  int shared_limit = (gpu::kHasVendor ? 227 : 64) * 1024;
};

struct Log {
  std::map<std::string, int> calls;   ///< by name
  std::vector<const void*> barriers;  ///< each place in the code, in the order of first arrival
  std::set<int> contexts;             ///< the devices that have been made current
  std::size_t bytes_in_use = 0, peak_bytes = 0;
  std::vector<std::string> texts = {};  ///< that were compiled, if the controls keep them
};

Controls& controls();
Log& log();
/// The mangled names of those that the program has, and has not launched since it began.
const std::set<const char*>& unlaunched_kernels();

/// Gives the calling thread a context of its own on a device, as `cuCtxCreate` does.
void enter_new_context(int device);
/// The context that the calling thread's calls go to.
const void* current_context();

/// Runs all queued work, and forgets the controls and the log.
void reset();

}  // namespace lanewise::emulation
