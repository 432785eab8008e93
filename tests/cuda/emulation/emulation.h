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
  /// An H100's, or an MI200's.
  int shared_limit = (gpu::kHasVendor ? 227 : 64) * 1024;
};

struct Log {
  std::map<std::string, int> calls;   ///< by name
  std::vector<const void*> barriers;  ///< each place in the code, in the order of first arrival
  std::set<int> contexts;             ///< the devices that have been made current
  std::size_t bytes_in_use = 0, peak_bytes = 0;
};

Controls& controls();
Log& log();

/// Runs all queued work, and forgets the controls and the log.
void reset();

}  // namespace lanewise::emulation
