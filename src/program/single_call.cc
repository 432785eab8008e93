#include "program/single_call.h"

#include "kernel/kernel.h"
#include "program/replay.h"

namespace lanewise {

std::shared_ptr<Graph> graph_of_call(const Operation& operation, const Flags& flags,
                                     std::span<const ConstView> stacks, Axes batch,
                                     bool with_info) {
  auto graph = std::make_shared<Graph>(real_type(compute_type(stacks[0].dtype())), batch);
  for (const ConstView& x : stacks.first(operation.inputs.size())) {
    x ? void(graph->add_argument(type_of(x))) : graph->arguments.push_back({});
  }
  graph->precision = stacks[0].dtype();
  const Values results = operation.record(graph->arguments, flags);
  for (int i = 0; i < operation.results.size(); ++i) graph->outputs.push_back(results[i]);
  if (with_info && operation.failure != nullptr) graph->info = results[results.size() - 1];
  return graph;
}

std::shared_ptr<const Executable> recent_executable(
    const CallKey& key, FunctionRef<std::shared_ptr<const Executable>()> make) {
  constexpr std::size_t kCapacity = 32;
  using Entry = std::pair<CallKey, std::shared_ptr<const Executable>>;
  thread_local std::vector<Entry> entries;
  auto found = std::ranges::find(entries, key, &Entry::first);
  if (found == entries.end()) {
    Entry made{key, make()};
    if (entries.size() == kCapacity) entries.pop_back();
    found = entries.insert(entries.end(), std::move(made));
  }
  std::rotate(entries.begin(), found, found + 1);
  return entries.front().second;
}

bool run_as_kernel(const Call& call, const Operation& operation, const Job& job) {
  // None of them may save results for its derivative, since a graph has no such outputs.
  static constexpr std::array kGenerated{&ops::eigh,  &ops::eigvalsh,   &ops::svd,  &ops::svdvals,
                                         &ops::polar, &ops::qr,         &ops::expm, &ops::lstsq,
                                         &ops::pinv,  &ops::matrix_rank};
  const ConstView& a = job.inputs[0];
  if (std::ranges::count(kGenerated, &operation) == 0 ||
      std::max(a.rows(), a.cols()) > Executable::kLargestSmallSide)
    return false;

  Shape batch;
  // A derivative's key starts with its mode.
  std::vector<Index> key{-1, static_cast<Index>(a.dtype())};
  for (const ConstView& x : job.inputs) {
    key.insert(key.end(), {x ? x.rows() : -1, x ? x.cols() : -1});
    if (x) key.push_back(static_cast<Index>(axes_of(x.batch_shape())));
    if (x) broadcast_into(batch, x.batch_shape());
  }
  for (const View& x : job.results) {
    key.push_back(x && x.size() > 0 ? 1 : 0);
    if (x) broadcast_into(batch, x.batch_shape());
  }
  key.push_back(static_cast<Index>(axes_of(batch)));
  if (element_count(batch) == 0) return false;

  const auto executable = recent_executable({&operation, job.flags, std::move(key)}, [&] {
    const auto graph = graph_of_call(operation, job.flags, job.inputs, axes_of(batch), true);
    for (int i = 0; i < operation.results.size(); ++i) {
      if (!job.results[i] || job.results[i].size() == 0) graph->outputs.set(i, {});
    }
    return std::make_shared<const Executable>(graph, false);
  });
  return executable->run_whole(call, batch, std::span(job.inputs).first(operation.inputs.size()),
                               std::span(job.results).first(operation.results.size()), job.status);
}

}  // namespace lanewise
