#include "kernel/partition.h"

#include <set>

#include "core/message.h"
#include "ir/primitives.h"
#include "ir/rewrite.h"
#include "lower/values.h"

namespace lanewise {
namespace {

/// A longer value is better spread over many threads, by a call. But within a loop, each call costs
/// a launch for each trip.
constexpr Index kLongestValue = kMostUnrolled, kLongestValueWithLoops = Index{1} << 24;
/// The multiply-adds of a product. With loops it may have more, if it is thin on two axes.
constexpr Index kLargestProduct = Index{16} * 16 * 16, kThin = 16;
/// Roughly. NVRTC takes some seconds for so many.
constexpr Index kMostInstructions = 30'000;

bool is_loop(const Step& step) { return step.operation == &primitives::loop; }

/// It costs nothing in a kernel, so each that reads it has its own.
bool is_repeated(const Step& step) {
  return step.inputs.empty() || step.operation == &primitives::broadcast;
}

Index instructions_of(const Step& step) {
  Index total = 0;
  if (is_loop(step)) {
    for (const Step& inner : step.regions[0]->steps) total += instructions_of(inner);
    return total;
  }
  if (step.inputs.empty() || only_moves_entries(step.operation)) return 0;
  const bool is_product = step.operation == &primitives::product;
  if (step.operation->is_primitive())
    return std::min(
        is_product ? step.inputs[0].size() * step.results[0].cols() : step.results[0].size(),
        kMostUnrolled);
  for (const Value& x : step.inputs) total += !x ? 0 : 2 * x.size() * step.inputs[0].cols();
  return total;
}

/// Copies some steps of a graph, with the steps before them that are repeated.
class Outline {
 public:
  explicit Outline(const Graph& graph)
      : graph_(graph), kernel(std::make_shared<Kernel>(graph.real, graph.batch)) {}

  void take_argument(const Value& x) {
    inputs.push_back(x);
    copies_[x.id] = kernel->add_argument(x.node());
  }

  void add(const Step& step) {
    Values own = step.inputs;
    for (Value& x : own) x = copy_of(x);
    const Values results = repeat(*kernel, step, own);
    for (int i = 0; i < results.size(); ++i) copies_[step.results[i].id] = results[i];
  }

  Value copy_of(const Value& x) {
    if (!x) return x;
    if (!copies_.contains(x.id)) {
      const int step = x.node().step;
      step >= 0 && is_repeated(graph_.steps[step]) ? add(graph_.steps[step])
                                                   : take_argument(x.plain());
    }
    return copies_[x.id].viewed_like(x);
  }

 private:
  const Graph& graph_;
  std::unordered_map<int, Value> copies_;

 public:
  std::shared_ptr<Kernel> kernel;
  Values inputs;  ///< of the graph, for each of the kernel's arguments
};

bool has_instructions(const Step& step) {
  const Graph& graph = *step.results[0].graph;
  const auto is_plain = [&](const Value& x) {
    return !x || (is_native_to(graph.real, x.dtype()) && x.size() <= kMostUnrolled);
  };
  if (gpu::is_thread_step(step)) return true;
  if (step.operation->is_primitive() && std::ranges::all_of(step.inputs | step.results, is_plain))
    return true;
  Outline alone(graph);
  alone.add(step);
  for (const Value& x : step.results) alone.kernel->outputs.push_back(alone.copy_of(x));
  const std::vector layouts(alone.inputs.size() + step.results.size(), OperandLayout::strided);
  return lower(alone.kernel, {.layouts = layouts, .guards = true}).calls.empty();
}

/// Why a value cannot be in a kernel. Empty if it can.
std::string against(const Value& x, bool with_loops) {
  if (!x) return "";
  if (x.size() == 0) return "a value is empty";
  if (is_complex(x.dtype()) && !is_native_to(x.graph->real, x.dtype()))
    return "it has complex values in a second precision";
  const Index most = with_loops ? kLongestValueWithLoops : kLongestValue;
  return x.size() > most ? message("a value has over ", most, " entries") : "";
}

/// The same for a step.
std::string against(const Step& step, bool with_loops) {
  for (const Value& x : step.inputs | step.results) {
    if (std::string reason = against(x, with_loops); !reason.empty()) return reason;
  }
  if (is_loop(step)) {
    for (const Step& inner : step.regions[0]->steps) {
      if (std::string reason = against(inner, true); !reason.empty()) return reason;
    }
    return instructions_of(step) > kMostInstructions ? "a loop's code would be too long" : "";
  }
  if (step.operation == &primitives::product) {
    std::array sides{step.inputs[0].rows(), step.inputs[0].cols(), step.inputs[1].cols()};
    std::ranges::sort(sides);
    if (sides[0] * sides[1] * sides[2] > kLargestProduct && !(with_loops && sides[1] <= kThin))
      return message("a product has over ", kLargestProduct, " multiply-adds");
  }
  if (has_instructions(step)) return "";
  const Value x = step.inputs[0] ? step.inputs[0] : step.results[0];
  return message("no code is generated for ", step.operation->name, " of ", x.dtype(), "[",
                 x.rows(), ",", x.cols(), "]");
}

/// Steps get levels, so that those of a level read only from the levels up to theirs. The steps of
/// an odd level go into kernels, and those of an even one stay calls, as do sums over the batch.
class Partition {
 public:
  explicit Partition(const Graph& graph)
      : graph_(graph),
        made_(std::make_shared<Graph>(graph.real, graph.batch)),
        copies_(graph),
        readers_(graph.nodes.size()) {}

  std::shared_ptr<const Graph> run() && {
    for (const Value& x : graph_.arguments) copies_.set({x}, {made_->add_argument(x.node())});
    for (const auto& [key, steps] : groups()) {
      const int level = key.first;
      if (level % 2 == 1) add_kernels(steps);
      for (std::size_t k = 0; k < steps.size() && level % 2 == 0; ++k)
        add_call(graph_.steps[steps[k]]);
    }
    made_->outputs = copies_.get(graph_.outputs);
    made_->info = copies_.get(graph_.info);
    made_->eliminate_dead_steps();
    return made_;
  }

 private:
  /// The steps that report failure are the replay's.
  static bool is_generated(const Step& step) {
    return !is_repeated(step) && !reads_pivots(step) &&
           step.inputs.size() + step.results.size() <= Kernel::kMostOperands &&
           against(step, is_loop(step)).empty();
  }

  /// The step that a kernel reads a value from, or -1.
  [[nodiscard]] int source_of(Value x) const {
    while (x && x.node().step >= 0 && is_repeated(graph_.steps[x.node().step]))
      x = graph_.steps[x.node().step].inputs[0];
    return x ? x.node().step : -1;
  }

  /// By level and, for a kernel, by the batch axes along which its steps vary.
  std::map<std::pair<int, Axes>, std::vector<int>> groups() {
    std::vector<std::pair<int, Axes>> keys(graph_.steps.size());
    std::vector<bool> is_link(keys.size()), follows_sum(keys.size());
    for (const int link : failure_chain(graph_)) is_link[link] = true;
    std::map<std::pair<int, Axes>, std::vector<int>> found;
    for (int i = 0; i < std::ssize(keys); ++i) {
      const Step& step = graph_.steps[i];
      const Axes varies = step.results[0].node().varies;
      for (const Value& x : step.inputs) {
        if (!x) continue;
        readers_[x.id].push_back(i);
        if ((x.node().varies & ~varies) != 0 || (x.node().step >= 0 && follows_sum[x.node().step]))
          follows_sum[i] = true;
      }
      const bool is_kernel = !is_link[i] && !follows_sum[i] && is_generated(step);
      int level = 0;
      for (const Value& x : step.inputs) {
        const int source = is_kernel ? source_of(x) : x ? x.node().step : -1;
        if (source < 0) continue;
        const auto [its_level, its_axes] = keys[source];
        level =
            std::max(level, its_level % 2 == 1 && its_axes != varies ? its_level + 1 : its_level);
      }
      keys[i] = {level + ((level % 2 == 1) != is_kernel ? 1 : 0), is_kernel ? varies : 0};
      found[keys[i]].push_back(i);
    }
    for (const Value& x : graph_.outputs | Values{graph_.info}) {
      if (x) readers_[x.id].push_back(-1);
    }
    return found;
  }

  void add_call(Step step) {
    if (is_loop(step)) step.regions[0] = partitioned(*step.regions[0]);
    SmallVector<ValueType, 4> types;
    for (const Value& x : step.results) types.push_back(x.node());
    step.inputs = copies_.get(step.inputs);
    copies_.set(step.results, made_->append(step, types));
  }

  [[nodiscard]] bool is_read_outside(const Value& x, const std::set<int>& steps) const {
    return std::ranges::any_of(readers_[x.id], [&](int reader) {
      if (reader < 0 || !is_repeated(graph_.steps[reader])) return !steps.contains(reader);
      return is_read_outside(graph_.steps[reader].results[0], steps);
    });
  }

  /// One kernel, or if that would be too long or have too many operands, those of each half.
  void add_kernels(std::span<const int> steps) {
    const auto halve = [&] {
      add_kernels(steps.first(steps.size() / 2));
      add_kernels(steps.subspan(steps.size() / 2));
    };
    Index instructions = 0;
    for (const int i : steps) instructions += instructions_of(graph_.steps[i]);
    if (steps.size() > 1 && instructions > kMostInstructions) return halve();

    Outline outline(graph_);
    Values results;
    const std::set<int> inside(steps.begin(), steps.end());
    for (const int i : steps) {
      outline.add(graph_.steps[i]);
      for (const Value& x : graph_.steps[i].results) {
        if (is_read_outside(x, inside))
          results.push_back(x), outline.kernel->outputs.push_back(outline.copy_of(x));
      }
    }
    if (steps.size() > 1 && outline.inputs.size() + results.size() > Kernel::kMostOperands)
      return halve();
    add_call({&kernel_call, outline.inputs, {}, {outline.kernel}, results});
  }

  const Graph& graph_;
  std::shared_ptr<Graph> made_;
  ValueMap copies_;
  std::vector<std::vector<int>> readers_;  // the steps, by node; -1 is the caller
};

}  // namespace

std::string against_one_kernel(const Graph& graph) {
  const bool with_loops = std::ranges::any_of(graph.steps, is_loop);
  Index instructions = 0;
  for (const Step& step : graph.steps) instructions += instructions_of(step);
  if (instructions > kMostInstructions) return "its code would be too long";
  for (const Value& x : graph.arguments | graph.outputs) {
    if (std::string reason = against(x, with_loops); !reason.empty()) return reason;
  }
  for (const Step& step : graph.steps) {
    if (std::string reason = against(step, with_loops); !reason.empty()) return reason;
  }
  const bool has_few = graph.arguments.size() + graph.outputs.size() <= Kernel::kMostOperands;
  return has_few ? "" : message("it has over ", Kernel::kMostOperands, " arguments and results");
}

std::shared_ptr<const Kernel> as_one_kernel(const Graph& graph) {
  Outline whole(graph);
  for (const Value& x : graph.arguments) whole.take_argument(x);
  for (const Step& step : graph.steps) whole.add(step);
  for (const Value& x : graph.outputs) whole.kernel->outputs.push_back(whole.copy_of(x));
  whole.kernel->info = whole.copy_of(graph.info);
  return whole.kernel;
}

std::shared_ptr<const Graph> partitioned(const Graph& graph) { return Partition(graph).run(); }

}  // namespace lanewise
