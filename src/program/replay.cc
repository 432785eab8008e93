#include "program/replay.h"

#include <numeric>

#include "program/algebra.h"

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
  return only(node.varies, box).followed_by({node.rows, node.cols});
}

/// Where and for how long a node lives.
struct Place {
  Phase ready = Phase::before;  ///< from when on it can be read
  bool is_sum = false;          ///< it grows while the items are visited
  bool is_conjugated = false;   ///< it views the conjugates of what its memory holds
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
  Replay(const Call& call, const Program& program, std::span<const ConstView> arguments,
         std::span<const View> outputs, const Status& status)
      : call_(call),
        program_(program),
        arguments_(arguments),
        outputs_(outputs),
        status_(status),
        places_(program.nodes.size()) {
    for (int id = 0; std::cmp_less(id, places_.size()); ++id) {
      const int slot = program.nodes[id].slot;
      places_[id].is_conjugated = slot >= 0 && arguments[slot].is_conjugated();
    }
    phases_.reserve(program.steps.size());
    for (const Step& step : program.steps) plan(step);
    for (int i = 0; i < std::ssize(outputs); ++i) place_output(i);
    if (status.info) call.run(CopyTask{.to = status.info});
    for (const Step& step : program.steps) reuse_memory(step);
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
           (operation.run == nullptr || !is_conjugated(step.inputs[0]));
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
    if (reads == program_.batch) phase = std::max(phase, Phase::each);
    phases_.push_back(phase);
    for (const Value& x : step.results) {
      if (!x) continue;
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
    const Value& x = program_.outputs[i];
    if (!x) {
      if (outputs_[i]) call_.run(CopyTask{.to = outputs_[i]});
      return;
    }
    const Node node = x.node();
    Place& place = places_[x.id];
    const bool is_fresh = node.step >= 0 && place.owner < 0 && !x.is_conjugated &&
                          std::ranges::count(program_.outputs, x.id, &Value::id) == 1 &&
                          node.varies == axes_of(outputs_[i].batch_shape());
    const bool is_final = place.last_read < 0 && !place.is_sum && !x.made_by(steps::sum);
    if (is_fresh && (is_final || !is_half(outputs_[i].dtype()))) place.output = i;
    places_[owner_of(x)].last_read = static_cast<int>(phases_.size());
  }

  /// Has a pass over a dying temporary work in place, where muting costs next to nothing.
  void reuse_memory(const Step& step) {
    const Value& x = step.inputs[0];
    if (step.operation != &steps::combine || step.inputs[1] || x.is_transposed) return;
    const Node node = step.results[0].node();
    Place& from = places_[x.id];
    Place& to = places_[step.results[0].id];
    if (from.is_local() && to.is_local() && from.owner < 0 && from.last_read == node.step) {
      from.last_read = std::max(from.last_read, to.last_read);
      to.owner = x.id;
    }
  }

  [[nodiscard]] Index bytes_of(int id, const Shape& box = {}) const {
    const Node& node = program_.nodes[id];
    const bool is_stored = node.step >= 0 && places_[id].owner < 0 && places_[id].output < 0;
    return is_stored ? element_count(shape_of(node, box)) * size_of(node.dtype) : 0;
  }

  /// The most that is held at once, and room for a step's own temporary.
  [[nodiscard]] Index bytes_for_each_item() const {
    std::vector<Index> change(phases_.size() + 2);  // in what is held, as each step starts
    Index largest = 0;
    for (int id = 0; std::cmp_less(id, places_.size()); ++id) {
      const int made = program_.nodes[id].step;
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
    const Node& node = program_.nodes[id];
    Place& place = places_[id];
    place.memory = {};
    place.memory = call_.temporary(node.dtype, shape_of(node, box));
    place.view = place.memory;
  }

  /// Gives its memory to each node that outlives the inner slabs.
  void enter(const Slab& outer, const Shape& box) {
    for (int id = 0; std::cmp_less(id, places_.size()); ++id) {
      const Node& node = program_.nodes[id];
      Place& place = places_[id];
      if (node.slot >= 0) {
        place.view = outer.of(arguments_[node.slot]);
      } else if (place.output >= 0) {
        const View out = outer.of(outputs_[place.output]);
        place.view = program_.outputs[place.output].is_transposed ? out.transposed() : out;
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

  /// Runs a step, and merges its failures into those of the steps before.
  void report(const Operation& operation, Job& job, const View& info) const {
    const bool can_fail = operation.failure != nullptr && operation.failure(job.flags) != nullptr;
    const Shape batch = job.results[0].batch_shape();
    const Array own =
        can_fail && info ? call_.temporary(DType::int32, batch.followed_by({1, 1})) : Array();
    if (can_fail) job.status = {own, status_.flags};
    run_job(call_, operation, job);
    if (own && job.inputs[0].size() > 0)
      call_.run(FirstFailureTask{info, own, job.flags.info_offset});
  }

  void run(int index, const Slab& outer, const Slab& slab) {
    const Step& step = program_.steps[index];
    const Operation& operation = *step.operation;
    Job job(step.flags);
    for (int i = 0; i < kEach; ++i) job.inputs[i] = read(step.inputs[i], slab);
    for (int i = 0; i < kEach && step.results[i]; ++i) {
      const Value& x = step.results[i];
      Place& place = places_[x.id];
      if (is_view(step)) {
        place.view = operation.view(job.inputs[0], i, x.node(), step.flags);
        continue;
      }
      if (place.owner >= 0) {
        place.view = places_[place.owner].view;
      } else if (place.is_local()) {
        allocate(x.id, slab.shape());
      }
      job.results[i] = writable(read(x, slab));
      job.accumulates = place.is_sum && accumulates_;
    }
    if (!is_view(step)) report(operation, job, slab.of(outer.of(status_.info)));
    for (const Values& values : {step.inputs, step.results}) {
      for (const Value& x : values) {
        if (!x) continue;
        Place& place = places_[owner_of(x)];
        if (place.is_local() && place.last_read <= index) place.memory = {};
      }
    }
  }

  void run(Phase phase, const Slab& outer, const Slab& slab) {
    for (int index = 0; std::cmp_less(index, phases_.size()); ++index) {
      if (phases_[index] == phase) run(index, outer, slab);
    }
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      const Value& x = program_.outputs[i];
      if (!x || places_[x.id].output == i || places_[x.id].ready != phase) continue;
      call_.run(CopyTask{read(x, slab), slab.of(outer.of(outputs_[i]))});
    }
  }

  const Call& call_;
  const Program& program_;
  std::span<const ConstView> arguments_;
  std::span<const View> outputs_;
  const Status& status_;
  std::vector<Place> places_;  // by node
  std::vector<Phase> phases_;  // by step
  Axes common_ = kAllAxes;     // along which nothing is shared or summed
  bool accumulates_ = false;
};

}  // namespace

void replay(const Call& call, const Program& program, const Shape& batch,
            std::span<const ConstView> arguments, std::span<const View> outputs,
            const Status& status, Index fewest_in_slab) {
  Replay(call, program, arguments, outputs, status).run(batch, fewest_in_slab);
}

void replay_body(const Call& call, const Operation& operation, const Job& job) {
  const Shape batch = job.results[0].batch_shape();
  if (element_count(batch) == 0) return;
  Program program(axes_of(batch));
  Values arguments{};
  for (int i = 0; i < kEach; ++i) {
    if (const ConstView& x = job.inputs[i])
      arguments[i] = program.argument(i, x.dtype(), x.shape());
  }
  Values results = operation.body(arguments, job.flags);
  for (int i = 0; i < kEach; ++i) results[i] = job.results[i] ? results[i] : Value();
  program.finish(results);
  replay(call, program, batch, job.inputs, job.results, job.status);
}

}  // namespace lanewise
