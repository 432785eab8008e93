#include "program/replay.h"

#include <numeric>

#include "ir/rewrite.h"
#include "kernel/kernel.h"

namespace lanewise {
namespace {

/// Steps on what items share run before the steps on each item, and steps on their sums after.
enum class Phase : std::uint8_t { before, each, after };

/// `box`, with a length of 1 along all but these axes.
Shape only(Axes axes, Shape box) {
  for (int axis = box.size() - 1; axis >= 0; --axis, axes >>= 1U) {
    if ((axes & 1U) == 0) box[axis] = 1;
  }
  return box;
}

Shape shape_of(const Node& node, const Shape& box) {
  return only(node.varies, box).followed_by({node.shape.rows(), node.shape.cols()});
}

/// Where and for how long a node lives.
struct Place {
  Phase ready = Phase::before;  ///< from when on it can be read
  bool is_sum = false;          ///< it grows while the items are visited
  bool is_conjugated = false;   ///< it views the conjugates of what its memory holds
  bool sets_flags = false;      ///< it is an `info` that fails the item
  int owner = -1;               ///< the node whose memory it views, if not its own
  int last_read = -1;           ///< a step, for an owner
  int output = -1;              ///< the one in which it is computed
  ConstView view;
  Array memory;

  /// It exists for one slab at a time.
  [[nodiscard]] bool is_local() const { return ready == Phase::each && output < 0; }
};

class Replay {
 public:
  Replay(const Call& call, const Graph& graph, std::span<const ConstView> arguments,
         std::span<const View> outputs, const Status& status)
      : call_(call),
        graph_(graph),
        arguments_(arguments),
        results_(graph.outputs),
        flags_(status.flags),
        places_(graph.nodes.size()) {
    for (int id = 0; std::cmp_less(id, places_.size()); ++id) {
      const int argument = graph.nodes[id].argument;
      places_[id].is_conjugated = argument >= 0 && arguments[argument].is_conjugated();
    }
    for (const View& output : outputs) outputs_.push_back(output);
    phases_.reserve(graph.steps.size());
    for (const Step& step : graph.steps) plan(step);
    if (status.info) {
      results_.set(outputs_.size(), graph.info);
      outputs_.push_back(status.info);
    }
    for (int i = 0; i < outputs_.size(); ++i) place_output(i);
    for (Index i = std::ssize(graph.steps) - 1; i >= 0; --i) compute_in_output(graph.steps[i]);
    for (const Step& step : graph.steps) reuse_memory(step);
    for (const int link : failure_chain(graph)) {
      places_[graph.steps[link].results[0].id].sets_flags = true;
      places_[graph.steps[link].inputs[1].id].sets_flags = true;
    }
  }

  /// An outer slab has whole shared matrices and whole sums, and the inner slabs visit its items.
  void run(const Shape& batch, Index fewest) {
    const Index inner_limit = std::max(fewest, call_.slab_limit(bytes_for_each_item()));
    const Shape rest = only(~common_, batch);
    for_each_slab(only(common_, batch), std::max(fewest, call_.slab_limit(shared_bytes(rest))),
                  [&](const Slab& outer) {
                    Shape box = outer.shape();
                    broadcast_into(box, rest);
                    accumulates_ = element_count(box) > inner_limit;
                    enter(outer, box);
                    run(Phase::before, outer, Slab(box));
                    for_each_slab(box, inner_limit,
                                  [&](const Slab& inner) { run(Phase::each, outer, inner); });
                    run(Phase::after, outer, Slab(box));
                  });
  }

 private:
  [[nodiscard]] int owner_of(const Value& x) const {
    int id = x.id;
    while (places_[id].owner >= 0) id = places_[id].owner;
    return id;
  }

  [[nodiscard]] bool is_conjugated(const Value& x) const {
    return x.is_conjugated != places_[x.id].is_conjugated;
  }

  [[nodiscard]] bool is_view(const Step& step) const {
    const Operation& operation = *step.operation;
    return operation.view != nullptr &&
           (operation.is_view == nullptr || operation.is_view(step, is_conjugated(step.inputs[0])));
  }

  void plan(const Step& step) {
    Axes reads = 0;
    Phase phase = Phase::before;
    for (const Value& x : step.inputs) {
      if (!x) continue;
      reads |= x.node().varies;
      phase = std::max(phase, places_[x.id].ready);
      places_[owner_of(x)].last_read = static_cast<int>(phases_.size());
    }
    if (reads == graph_.batch) phase = std::max(phase, Phase::each);
    phases_.push_back(phase);
    for (const Value& x : step.results) {
      Place& place = places_[x.id];
      place.is_sum = phase == Phase::each && x.node().varies != reads;
      place.ready = place.is_sum ? Phase::after : phase;
      if (is_view(step)) {
        place.owner = owner_of(step.inputs[0]);
        place.is_conjugated = is_complex(x.dtype()) && is_conjugated(step.inputs[0]);
      }
      if (place.ready != Phase::each) common_ &= x.node().varies;
    }
  }

  /// Has an output computed where it belongs, unless that would round a value that is still needed.
  void place_output(int i) {
    const Value x = results_[i];
    if (!x) {
      if (outputs_[i]) assign(call_, {}, outputs_[i]);
      return;
    }
    const Node node = x.node();
    Place& place = places_[x.id];
    const bool is_fresh = node.step >= 0 && place.owner < 0 && !x.is_conjugated &&
                          std::ranges::count(results_, x.id, &Value::id) == 1 &&
                          node.varies == axes_of(outputs_[i].batch_shape());
    const bool is_final = place.last_read < 0 && !place.is_sum && !x.made_by(primitives::sum);
    if (is_fresh && (is_final || !is_half(outputs_[i].dtype()))) place.output = i;
    places_[owner_of(x)].last_read = static_cast<int>(phases_.size());
  }

  /// The temporary that a step may overwrite with its result, as nothing reads it later, or -1.
  /// Masking whole items then costs next to nothing.
  [[nodiscard]] int overwritten(const Step& step) const {
    const bool masks = step.operation == &primitives::where && !step.inputs[2];
    if (!masks && (step.operation != &primitives::combine || step.inputs[1])) return -1;
    const Value x = step.inputs[masks ? 1 : 0];
    if (masks && (x.is_conjugated || owner_of(step.inputs[0]) == x.id)) return -1;
    const Place& place = places_[x.id];
    const bool dies = place.last_read == step.results[0].node().step;
    return dies && !x.is_transposed && x.node().step >= 0 && place.is_local() && place.owner < 0 &&
                   places_[step.results[0].id].ready == Phase::each
               ? x.id
               : -1;
  }

  void compute_in_output(const Step& step) {
    const int output = places_[step.results[0].id].output;
    const int id = overwritten(step);
    if (id >= 0 && output >= 0 && !is_half(outputs_[output].dtype())) places_[id].output = output;
  }

  void reuse_memory(const Step& step) {
    Place& to = places_[step.results[0].id];
    const int id = overwritten(step);
    if (id < 0 || !to.is_local()) return;
    places_[id].last_read = std::max(places_[id].last_read, to.last_read);
    to.owner = id;
  }

  [[nodiscard]] Index bytes_of(int id, const Shape& box = {}) const {
    const Node& node = graph_.nodes[id];
    const bool is_stored = node.step >= 0 && places_[id].owner < 0 && places_[id].output < 0;
    return is_stored ? element_count(shape_of(node, box)) * size_of(node.dtype) : 0;
  }

  /// The most that is held at once, and room for a step's own temporary.
  [[nodiscard]] Index bytes_for_each_item() const {
    std::vector<Index> change(phases_.size() + 2);  // in what is held, as each step starts
    Index largest = 0;
    for (int id = 0; std::cmp_less(id, places_.size()); ++id) {
      const int made = graph_.nodes[id].step;
      if (made < 0 || !places_[id].is_local()) continue;
      change[made] += bytes_of(id);
      change[std::max(made, places_[id].last_read) + 1] -= bytes_of(id);
      largest = std::max(largest, bytes_of(id));
    }
    std::partial_sum(change.begin(), change.end(), change.begin());
    return std::ranges::max(change) + largest;
  }

  [[nodiscard]] Index shared_bytes(const Shape& box) const {
    Index bytes = 0;
    for (int id = 0; std::cmp_less(id, places_.size()); ++id) {
      if (places_[id].ready != Phase::each) bytes += bytes_of(id, box);
    }
    return bytes;
  }

  void allocate(int id, const Shape& box) {
    const Node& node = graph_.nodes[id];
    Place& place = places_[id];
    place.memory = {};
    place.memory = call_.temporary(node.dtype, shape_of(node, box));
    place.view = place.memory;
  }

  /// Gives its memory to each node that outlives the inner slabs.
  void enter(const Slab& outer, const Shape& box) {
    for (int id = 0; std::cmp_less(id, places_.size()); ++id) {
      const Node& node = graph_.nodes[id];
      Place& place = places_[id];
      if (node.argument >= 0) {
        place.view = outer.of(arguments_[node.argument]);
      } else if (place.output >= 0) {
        const View out = outer.of(outputs_[place.output]);
        place.view = results_[place.output].is_transposed ? out.transposed() : out;
      } else if (node.step >= 0 && place.owner < 0 && !place.is_local()) {
        allocate(id, box);
      }
      if (place.is_sum && accumulates_) call_.run(CopyTask{.to = writable(place.view)});
    }
  }

  [[nodiscard]] ConstView read(const Value& x, const Slab& slab) const {
    if (!x) return {};
    const Place& place = places_[x.id];
    ConstView view = place.is_local() ? place.view : slab.of(place.view);
    if (x.is_transposed) view = view.transposed();
    return x.is_conjugated ? view.conjugated() : view;
  }

  /// Gives a step's result its memory, and returns that.
  View prepare(const Value& x, const Slab& slab) {
    Place& place = places_[x.id];
    if (place.owner >= 0) {
      place.view = places_[place.owner].view;
    } else if (place.is_local()) {
      allocate(x.id, slab.shape());
    }
    return writable(read(x, slab));
  }

  void compute(const Step& step, const Slab& slab) {
    const Operation& operation = *step.operation;
    Job job(step.flags());
    job.step = &step;
    job.accumulates = places_[step.results[0].id].is_sum && accumulates_;
    std::vector<ConstView> many;
    for (int i = 0; i < step.inputs.size(); ++i) {
      if (i < kEach) job.inputs[i] = read(step.inputs[i], slab);
      if (step.inputs.size() > kEach) many.push_back(read(step.inputs[i], slab));
    }
    job.all_inputs = many.empty() ? std::span(job.inputs).first(step.inputs.size()) : many;

    if (!step.regions.empty()) {
      std::vector<View> results;
      for (const Value& x : step.results) results.push_back(prepare(x, slab));
      if (&operation != &kernel_call) return replay_loop(call_, step, job.all_inputs, results);
      // NOLINTNEXTLINE(*-static-cast-downcast): as `kernel_call` promises
      const auto& kernel = static_cast<const Kernel&>(*step.regions[0]);
      return void(kernel.run(call_, results[0].batch_shape(), job.all_inputs, results, {}));
    }
    const Value info = step.info();
    for (int i = 0; i < step.results.size(); ++i) {
      if (step.results[i] != info) job.results[i] = prepare(step.results[i], slab);
    }
    if (info && places_[info.id].last_read >= 0) job.status.info = prepare(info, slab);
    if (job.status.info && job.inputs[0].size() == 0) call_.run(CopyTask{.to = job.status.info});
    const bool sets_flags = graph_.info ? places_[(info ? info : step.results[0]).id].sets_flags
                                        : operation.can_fail(step.flags());
    if (sets_flags) job.status.flags = flags_;
    run_job(call_, operation, job);
  }

  void run(int index, const Slab& slab) {
    const Step& step = graph_.steps[index];
    if (is_view(step)) {
      places_[step.results[0].id].view = step.operation->view(read(step.inputs[0], slab), step);
    } else {
      compute(step, slab);
    }
    for (const Values* values : {&step.inputs, &step.results}) {
      for (const Value& x : *values) {
        if (!x) continue;
        Place& place = places_[owner_of(x)];
        if (place.is_local() && place.last_read <= index) place.memory = {};
      }
    }
  }

  void run(Phase phase, const Slab& outer, const Slab& slab) {
    for (int index = 0; std::cmp_less(index, phases_.size()); ++index) {
      if (phases_[index] == phase) run(index, slab);
    }
    for (int i = 0; i < outputs_.size(); ++i) {
      const Value x = results_[i];
      if (!x || places_[x.id].output == i || places_[x.id].ready != phase) continue;
      assign(call_, read(x, slab), slab.of(outer.of(outputs_[i])));
    }
  }

  const Call& call_;
  const Graph& graph_;
  std::span<const ConstView> arguments_;
  Values results_;  // the graph's outputs, and `info`
  SmallVector<View, 4> outputs_;
  std::int32_t* flags_;
  std::vector<Place> places_;  // by node
  std::vector<Phase> phases_;  // by step
  Axes common_ = kAllAxes;     // along which nothing is shared or summed
  bool accumulates_ = false;
};

}  // namespace

void replay(const Call& call, const Graph& graph, const Shape& batch,
            std::span<const ConstView> arguments, std::span<const View> outputs,
            const Status& status, Index fewest_in_slab) {
  Replay(call, graph, arguments, outputs, status).run(batch, fewest_in_slab);
}

void replay_body(const Call& call, const Operation& operation, const Job& job) {
  const Shape batch = job.results[0].batch_shape();
  if (element_count(batch) == 0) return;
  Each<ValueType> types;
  Each<const ValueType*> inputs{};
  unsigned wanted = 0;
  for (int i = 0; i < kEach; ++i) {
    if (job.results[i]) wanted |= 1U << i;
    if (const ConstView& x = job.inputs[i]) inputs[i] = &(types[i] = type_of(x));
  }
  Flags flags = job.flags;
  flags.precision = precision_of(flags, job.inputs[0]);
  const auto body = body_of(operation, inputs, flags, axes_of(batch), wanted);
  if (job.status.info) report_first_failure(*body);
  replay(call, *body, batch, job.inputs, job.results, job.status);
}

}  // namespace lanewise
