// A call of a routine: its checks, and the way to tiles or to a replay.
#include "fuse/routine.h"

#include "core/message.h"
#include "core/registry.h"
#include "fuse/runner.h"
#include "lanewise/error.h"
#include "program/contract.h"
#include "program/replay.h"

namespace lanewise {
namespace {

Index count_of(const ConstView& stack) { return element_count(stack.batch_shape()); }

std::shared_ptr<const Program> replayed(const Routine& routine, const std::vector<Axes>& axes) {
  return routine.replays.get(axes, [&] { return specialised(routine, axes); });
}

/// Null if the call must be replayed.
std::shared_ptr<TileRunner> runner_for(const Routine& routine, const Backend& backend,
                                       const Routine::Mask& alike) {
  return routine.runners.get({&backend, alike}, [&]() -> std::shared_ptr<TileRunner> {
    const auto* const tiled = backend.device_kind() == DeviceKind::cpu
                                  ? dynamic_cast<const TiledBackend*>(&backend)
                                  : nullptr;
    if (tiled == nullptr || tiled->tile_kernels(routine.real) == nullptr) return nullptr;
    const auto program = specialised(routine);
    if (!against_tiles(*program).empty()) return nullptr;
    return std::make_shared<TileRunner>(plan_tile(*program, alike), *tiled, routine.real);
  });
}

/// The work of one checked call, on stacks of matrices. What a path cannot address goes through
/// temporaries, a slab of the batch at a time.
class Pass {
 public:
  Pass(const Routine& routine, const Call& call, const Shape& batch, std::vector<ConstView> inputs,
       std::vector<View> outputs)
      : routine_(routine),
        call_(call),
        batch_(batch),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {
    Routine::Mask alike;
    for (const ConstView& x : inputs_) alike.push_back(count_of(x) == 1);
    for (const View& x : outputs_) alike.push_back(is_summed(x) && count_of(x) == 1);
    runner_ = runner_for(routine, backend_for(call.device(), call.context()), alike);
  }

  void run(const Status& status) const {
    std::vector<Array> wide(outputs_.size());  // so that a sum is rounded once
    std::vector<View> targets = outputs_;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (!is_summed(targets[i])) continue;
      if (is_half(targets[i].dtype()))
        targets[i] = wide[i] = call_.temporary(routine_.real, targets[i].shape());
      call_.run(CopyTask{.to = targets[i]});
    }
    for_each_slab(batch_, slab_limit(), [&](const Slab& slab) {
      run(slab, targets, {slab.of(status.info), status.flags});
    });
    for (std::size_t i = 0; i < wide.size(); ++i) {
      if (wide[i]) call_.run(CopyTask{wide[i], outputs_[i]});
    }
  }

 private:
  [[nodiscard]] bool is_summed(const View& output) const {
    return count_of(output) != element_count(batch_);
  }

  [[nodiscard]] DType held_as(const ConstView& x) const {
    return x.dtype() == DType::int32 ? routine_.real : compute_type(x.dtype());
  }

  [[nodiscard]] bool is_addressable(const ConstView& x) const {
    if (x.dtype() == DType::int32 || !runner_) return x.dtype() != DType::int32;
    return !is_half(x.dtype()) && !x.is_conjugated() &&
           (!is_complex(x.dtype()) || x.cols() == 1 || x.col_stride() == 1);
  }

  [[nodiscard]] Index slab_limit() const {
    Index bytes = !runner_ && !routine_.hazards.empty() ? 2 * sizeof(double) : 0;
    const auto add = [&](const ConstView& x, bool is_staged) {
      if (is_staged && count_of(x) > 1) bytes += x.rows() * x.cols() * size_of(held_as(x));
    };
    for (const ConstView& x : inputs_) add(x, !is_addressable(x));
    for (const View& x : outputs_) add(x, is_summed(x) || !is_addressable(x));
    return bytes > 0 ? call_.slab_limit(bytes) : std::numeric_limits<Index>::max();
  }

  void convert(const ConstView& from, const View& to) const {
    if (from.dtype() != DType::int32 && to.dtype() != DType::int32)
      return call_.run(CopyTask{from, to});
    call_.run(MapTask{.x = from, .to = to});
  }

  void run(const Slab& slab, const std::vector<View>& targets, const Status& status) const {
    std::vector<Array> held(inputs_.size() + targets.size());
    std::vector<ConstView> inputs;
    for (const ConstView& whole : inputs_) {
      const ConstView part = slab.of(whole);
      Array& copy = held[inputs.size()];
      if (!is_addressable(part)) convert(part, copy = call_.temporary(held_as(part), part.shape()));
      inputs.push_back(copy ? copy : part);
    }
    std::vector<View> outputs;
    for (const View& whole : targets) {
      const View part = slab.of(whole);
      Array& copy = held[inputs.size() + outputs.size()];
      // A tile sums over all items or over none.
      const bool has_each = runner_ && count_of(whole) > 1;
      if (is_summed(whole) || !is_addressable(part)) {
        copy = call_.temporary(
            held_as(part),
            has_each ? slab.shape().followed_by({part.rows(), part.cols()}) : part.shape());
      }
      outputs.push_back(copy ? copy : part);
    }
    runner_ ? in_tiles(slab.shape(), inputs, outputs, status)
            : call_by_call(slab.shape(), inputs, outputs, status);
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const Array& copy = held[inputs.size() + i];
      if (!copy) continue;
      is_summed(targets[i]) ? add_sum(call_, copy, slab.of(targets[i]))
                            : convert(copy, slab.of(targets[i]));
    }
  }

  void in_tiles(const Shape& batch, const std::vector<ConstView>& inputs,
                const std::vector<View>& outputs, const Status& status) const {
    std::vector<View> stacks;
    const auto add = [&](const ConstView& x) {
      const View re = real_parts(writable(x));
      const Strides strides = re.strides().without_last(1).followed_by({1});
      stacks.push_back(
          is_complex(x.dtype())
              ? re.restrided(x.batch_shape().followed_by({x.rows(), 2 * x.cols()}), strides)
              : re);
    };
    std::ranges::for_each(inputs, add);
    std::ranges::for_each(outputs, add);
    runner_->run(batch, std::move(stacks), std::ssize(inputs), status, call_.context());
  }

  void call_by_call(const Shape& batch, const std::vector<ConstView>& inputs,
                    const std::vector<View>& outputs, Status status) const {
    std::vector<Axes> axes{axes_of(batch)};
    for (const ConstView& x : inputs) axes.push_back(axes_of(x.batch_shape()));
    for (const View& x : outputs) axes.push_back(axes_of(x.batch_shape()));
    const auto run_steps = [&](const Status& heard) {
      constexpr Index kFewestItems = 8;  // so that threads need not share a large one
      replay(call_, *replayed(routine_, axes), batch, inputs, outputs, heard, kFewestItems);
    };
    if (routine_.hazards.empty()) {
      if (status.info) call_.run(CopyTask{.to = status.info});
      return run_steps({});
    }
    const Array own =
        status.info ? Array() : call_.temporary(DType::int32, batch.followed_by({1, 1}));
    if (own) status.info = own;
    std::int32_t flags = 0;
    const bool is_here = call_.device().kind == DeviceKind::cpu;
    run_steps({status.info, is_here ? &flags : status.flags});
    if (is_here && status.flags != nullptr) *status.flags |= flags;
    if (!is_here || flags != 0) spoil(outputs, status.info);
  }

  /// Writes NaN to all that a failed item gave.
  void spoil(const std::vector<View>& outputs, const View& info) const {
    constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
    const Array failed = call_.temporary(routine_.real, info.shape());
    const Array nan = call_.temporary(routine_.real, {1, 1});
    convert(info, failed);
    call_.run(LiteralTask{&kNaN, nan});
    const auto spoil_part = [&](const View& x) {
      call_.run(MapTask{EntryFunction::where, failed.broadcast_to(x.shape()),
                        nan.broadcast_to(x.shape()), x, x});
    };
    for (const View& x : outputs) {
      spoil_part(real_parts(x));
      if (is_complex(x.dtype())) spoil_part(imaginary_parts(x));
    }
  }

  const Routine& routine_;
  const Call& call_;
  const Shape& batch_;
  std::vector<ConstView> inputs_;
  std::vector<View> outputs_;
  std::shared_ptr<TileRunner> runner_;
};

std::string cause_of(const Routine& routine, std::int32_t info) {
  const std::int32_t number = (info + 1) / routine.info_stride;
  if (number == 0) return "failed";
  const Routine::Hazard& hazard = routine.hazards.at(number - 1);
  const Step& step = routine.program.steps[hazard.step];
  return message(step.operation->failure(step.flags)(info - number * routine.info_stride),
                 ", in step ", number, ", ", step.operation->name,
                 hazard.place.empty() ? "" : " at ", hazard.place);
}

}  // namespace

Shape Routine::batch_of(std::span<const ConstView> given) const {
  if (given.size() != arguments.size()) {
    throw ValueError(
        message(name, ": it takes ", arguments.size(), " arguments, got ", given.size()));
  }
  Shape batch;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Shape before = batch;
    if (broadcast_into(batch, given[i].shape().without_last(arguments[i].shape.size()))) continue;
    throw ValueError(message(name, ": the batch axes must broadcast, but ", argument_names[i],
                             " has shape ", given[i].shape(),
                             " and the arguments before it make a batch of ", before));
  }
  return batch;
}

Shape Routine::result_shape(int result, std::span<const ConstView> given) const {
  const int like = results[result].like;
  Shape shape =
      like < 0 ? batch_of(given) : given[like].shape().without_last(arguments[like].shape.size());
  for (const Index length : results[result].shape) shape.push_back(length);
  return shape;
}

DType Routine::result_dtype(int result, std::span<const ConstView> given) const {
  const Port& port = results[result];
  if (port.dtype != DType::float32) return port.dtype;
  if (port.like >= 0 && compute_type(given[port.like].dtype()) == port.dtype)
    return given[port.like].dtype();
  const auto half =
      std::ranges::find_if(given, [](const ConstView& x) { return is_half(x.dtype()); });
  return half != given.end() ? half->dtype() : port.dtype;
}

void Routine::run(std::span<const ConstView> given, std::span<const View> outputs, const View& info,
                  const Context& context) const {
  const Shape batch = batch_of(given);
  if (outputs.size() != results.size()) {
    throw ValueError(message(name, ": it has ", results.size(), " results, got ", outputs.size()));
  }
  Call call(name.c_str(), context, argument_names[0].c_str(), given[0]);
  const auto accepted = [](const ConstView& x, const Port& port) {
    return x && compute_type(x.dtype()) == port.dtype ? x.dtype() : port.dtype;
  };
  std::vector<ConstView> inputs;
  for (const Port& port : arguments) {
    const ConstView& x = given[inputs.size()];
    Shape shape = x.shape().without_last(port.shape.size());
    for (const Index length : port.shape) shape.push_back(length);
    call.input(argument_names[inputs.size()].c_str(), x, accepted(x, port), shape);
    inputs.push_back(distinct_matrices(port.as_stack(x)));
  }
  std::vector<View> stacks;
  for (int i = 0; i < std::ssize(results); ++i) {
    const std::string label = "result " + std::to_string(i);
    stacks.push_back(results[i].as_stack(call.output(
        label.c_str(), outputs[i], accepted(outputs[i], results[i]), result_shape(i, given))));
  }

  const Pass pass(*this, call, batch, std::move(inputs), std::move(stacks));
  if (hazards.empty() && !info) {  // so a GPU need not be waited for
    pass.run({});
    return call.finish();
  }
  call.finish_checked(
      batch, info,
      [&](std::int32_t found, const std::vector<Index>&) { return cause_of(*this, found); },
      [&](const Status& status) { pass.run(status); });
}

std::string Routine::path(const Backend* backend) const {
  const Mask none(arguments.size() + results.size());
  const std::string replay = "call by call on slabs of the batch, since ";
  if (backend == nullptr) return replay + "a GPU has no tiles";
  if (runner_for(*this, *backend, none))
    return message("in tiles, on the ", backend->name(), " back end");
  const std::string reason = against_tiles(*specialised(*this));
  return replay +
         (reason.empty() ? message("the ", backend->name(), " back end has no tiles") : reason);
}

}  // namespace lanewise
