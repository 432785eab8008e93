// A graph that is ready to run over a batch, with the plans that it has needed so far.
#pragma once

#include "core/memo.h"
#include "ir/operation.h"

namespace lanewise {

class Kernel;
class TileRunner;

/// Any number of threads may run one at once.
class Executable {
 public:
  static constexpr Index kLargestSmallSide = 8;

  /// `seeds` says which arguments are tangents or cotangents. The derivatives of a single call are
  /// not `fused`. They are replayed, which costs less on a few matrices, unless they are small and
  /// one generated kernel can do all of them.
  Executable(std::shared_ptr<const Graph> graph, bool fused, std::vector<bool> seeds = {});

  [[nodiscard]] const Graph& graph() const { return *graph_; }

  /// On checked stacks of matrices, one for each argument and output. An output with a smaller
  /// batch gets a sum. All that a failed item gives is NaN, -1 or false.
  void run(const Call& call, const Shape& batch, std::span<const ConstView> arguments,
           std::span<const View> outputs, const Status& status) const;

  /// The same if it is one generated kernel there, and has no sums. Otherwise it does nothing.
  [[nodiscard]] bool run_whole(const Call& call, const Shape& batch,
                               std::span<const ConstView> arguments, std::span<const View> outputs,
                               const Status& status) const;

  /// How it runs on a back end, or with none on a GPU of that architecture, in words.
  [[nodiscard]] std::string path(const Backend* backend, const std::string& architecture) const;

 private:
  /// Null if it must be replayed. `alike` is as for `TileRunner`.
  [[nodiscard]] std::shared_ptr<TileRunner> runner_for(const Backend& backend,
                                                       const std::vector<bool>& alike) const;
  [[nodiscard]] bool has_kernels(const Call& call) const;
  /// Null unless one generated kernel can do it all.
  [[nodiscard]] std::shared_ptr<const Kernel> whole_kernel() const;
  void run_steps(const Call& call, const Shape& batch, std::span<const ConstView> inputs,
                 std::span<const View> outputs, const Status& status) const;

  std::shared_ptr<const Graph> graph_;
  bool fused_;
  std::vector<bool> seeds_;
  mutable Memo<std::pair<std::vector<Axes>, bool>, const Graph> replays_;
  mutable Memo<std::pair<const Backend*, std::vector<bool>>, TileRunner> runners_;
  mutable Memo<int, const Kernel> kernel_;
};

/// A graph with its composite steps inlined, with only the arguments that it reads and the outputs
/// that it has. A loop's body gains a last argument, the trip's number, and a last output, whether
/// the item makes that trip, which is absent if all do. An item that does not keeps its carries.
/// For a replay, `axes` has those of the batch, then of each such argument and output. Then
/// `folds_products` makes one call of a product and its sum with another term.
std::shared_ptr<const Graph> specialise(const Graph& graph, std::span<const Axes> axes = {},
                                        bool folds_products = true);

}  // namespace lanewise
