// Which failures fail an item: those of the steps whose results reach its outputs. One that a
// `where` drops is no failure.
#pragma once

#include "program/program.h"

namespace lanewise {

/// A traced step at which an item can fail.
struct Hazard {
  Values guarded;  ///< its results
  Value info;      ///< for an operation; or
  Value ok;        ///< whether each entry of `guarded` is right
  Index largest_info;
  Function::Hazard description;
};

struct Failures {
  /// Of the first hazard that fails the item. Absent if none can.
  Value info = {};
  std::vector<Function::Hazard> hazards = {};  ///< those that can, in order
  std::int32_t stride = 1000;
};

/// Those whose results reach the outputs, each with an `info` that is 0 where they are dropped.
std::vector<Hazard> live_hazards(Graph& graph, const Values& outputs,
                                 std::span<const Hazard> hazards);

Failures live_failures(Graph& graph, const Values& outputs, std::span<const Hazard> hazards,
                       const std::string& function);

}  // namespace lanewise
