#include "program/executable.h"

#include "core/message.h"
#include "core/registry.h"
#include "ir/primitives.h"
#include "kernel/explain.h"
#include "kernel/partition.h"
#include "program/replay.h"
#include "tile/pass.h"

namespace lanewise {
namespace {

Index count_of(const ConstView& stack) { return element_count(stack.batch_shape()); }

/// Writes NaN, -1 or false to all that a failed item gave.
void spoil(const Call& call, std::span<const View> outputs, const ConstView& info) {
  for (const View& output : outputs) {
    const DType dtype = real_type(compute_type(output.dtype()));
    const double value = failed_value(dtype);
    const Array mark = call.temporary(dtype, {1, 1});
    call.run(LiteralTask{&value, mark});
    for_each_part(call, output, {}, output, [&](const ConstView&, const ConstView&, const View& x) {
      call.run(MapTask{EntryFunction::where, info.broadcast_to(x.shape()),
                       mark.broadcast_to(x.shape()), x, x});
    });
  }
}

}  // namespace

Executable::Executable(std::shared_ptr<const Graph> graph, bool fused, std::vector<bool> seeds)
    : graph_(std::move(graph)), fused_(fused), seeds_(std::move(seeds)) {
  seeds_.resize(graph_->arguments.size());
}

std::shared_ptr<TileRunner> Executable::runner_for(const Backend& backend,
                                                   const std::vector<bool>& alike) const {
  return runners_.get({&backend, alike}, [&]() -> std::shared_ptr<TileRunner> {
    const auto* const tiled = backend.device_kind() == DeviceKind::cpu
                                  ? dynamic_cast<const TiledBackend*>(&backend)
                                  : nullptr;
    if (tiled == nullptr || tiled->tile_kernels(graph_->real) == nullptr) return nullptr;
    const auto flat = specialise(*graph_);
    if (!against_tiles(*flat, alike).empty()) return nullptr;
    return std::make_shared<TileRunner>(flat, alike, *tiled);
  });
}

std::shared_ptr<const Kernel> Executable::whole_kernel() const {
  return kernel_.get(0, [&] {
    const auto flat = specialise(*graph_);
    return against_one_kernel(*flat).empty() ? as_one_kernel(*flat) : nullptr;
  });
}

bool Executable::has_kernels(const Call& call) const {
  const std::optional<gpu::Limits> limits = kernel_limits(call);
  if (!limits || fused_) return limits.has_value();
  const auto is_small = [&](const Value& x) {
    return !x || (std::max(x.rows(), x.cols()) <= kLargestSmallSide &&
                  x.size() * size_of(x.dtype()) <= limits->small_bytes);
  };
  return limits->small_bytes > 0 && std::ranges::all_of(graph_->arguments, is_small) &&
         std::ranges::all_of(graph_->outputs, is_small) && whole_kernel();
}

bool Executable::run_whole(const Call& call, const Shape& batch,
                           std::span<const ConstView> arguments, std::span<const View> outputs,
                           const Status& status) const {
  const auto is_summed = [&](const View& x) { return x && count_of(x) != element_count(batch); };
  if (std::ranges::none_of(graph_->outputs, [](const Value& x) { return static_cast<bool>(x); }) ||
      std::ranges::any_of(outputs, is_summed) || !has_kernels(call))
    return false;
  run(call, batch, arguments, outputs, status);
  return true;
}

void Executable::run(const Call& call, const Shape& batch, std::span<const ConstView> arguments,
                     std::span<const View> outputs, const Status& status) const {
  const Index count = element_count(batch);
  std::vector<View> targets;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (graph_->outputs[i] && count > 0) {
      targets.push_back(outputs[i]);
    } else if (outputs[i]) {
      assign(call, {}, outputs[i]);
    }
  }
  if (targets.empty()) return status.info ? assign(call, {}, status.info) : void();

  std::vector<ConstView> inputs;
  for (int i = 0; i < std::ssize(arguments); ++i) {
    if (graph_->reads(i)) inputs.push_back(distinct_matrices(arguments[i]));
  }
  const auto is_summed = [&](const View& x) { return count_of(x) != count; };
  if (has_kernels(call)) {
    const auto kernel = whole_kernel();
    if (kernel && kernel->run(call, batch, inputs, targets, status)) return;
  } else if (fused_) {
    std::vector<bool> alike;
    alike.reserve(inputs.size() + targets.size());
    for (const ConstView& x : inputs) alike.push_back(count_of(x) == 1);
    for (const View& x : targets) alike.push_back(is_summed(x) && count_of(x) == 1);
    if (const auto runner = runner_for(backend_for(call.device(), call.context()), alike)) {
      return run_in_tiles(call, *runner, batch, inputs, targets, status);
    }
  }
  // A replay sums only along axes on which a term varies. Each term has a seed as a factor.
  if (std::ranges::any_of(targets, is_summed)) {
    for (int i = 0, place = 0; i < std::ssize(arguments); ++i) {
      if (!graph_->reads(i)) continue;
      ConstView& x = inputs[place++];
      if (seeds_[i]) x = x.broadcast_to(batch.followed_by({x.rows(), x.cols()}));
    }
  }
  if (!graph_->info) {
    if (status.info) assign(call, {}, status.info);
    return run_steps(call, batch, inputs, targets, {});
  }

  const bool is_here = call.device().kind == DeviceKind::cpu;
  for_each_slab(batch, call.slab_limit(2 * sizeof(double)), [&](const Slab& slab) {
    std::vector<ConstView> given = inputs;
    std::vector<View> found = targets;
    for (ConstView& x : given) x = slab.of(x);
    for (View& x : found) x = slab.of(x);
    const Array own =
        status.info ? Array() : call.temporary(DType::int32, slab.shape().followed_by({1, 1}));
    const View info = own ? View(own) : slab.of(status.info);
    std::int32_t flags = 0;
    run_steps(call, slab.shape(), given, found, {info, is_here ? &flags : status.flags});
    if (is_here && status.flags != nullptr) *status.flags |= flags;
    if (!is_here || flags != 0) spoil(call, found, info);
  });
}

void Executable::run_steps(const Call& call, const Shape& batch, std::span<const ConstView> inputs,
                           std::span<const View> outputs, const Status& status) const {
  constexpr Index kFewestItems = 8;  // in a slab, so that threads need not share a large one
  std::vector<Axes> axes{axes_of(batch)};
  for (const ConstView& x : inputs) axes.push_back(axes_of(x.batch_shape()));
  for (const View& x : outputs) axes.push_back(axes_of(x.batch_shape()));
  const bool generates = has_kernels(call);
  const auto graph = replays_.get({axes, generates}, [&] {
    const auto flat = specialise(*graph_, axes, !generates);
    return generates ? partitioned(*flat) : flat;
  });
  replay(call, *graph, batch, inputs, outputs, status, fused_ ? kFewestItems : 1);
}

std::string Executable::path(const Backend* backend, const std::string& architecture) const {
  const std::string by_calls = "call by call on slabs of the batch, since ";
  const auto flat = specialise(*graph_);
  gpu::Limits limits;
  if (backend == nullptr || backend->run_any(gpu::LimitsTask{&limits}, {}))
    return path_on_gpu(*flat, architecture);
  const std::vector<bool> none(flat->arguments.size() + flat->outputs.size());
  if (const auto runner = runner_for(*backend, none)) {
    return message("in tiles, on the ", backend->name(), " back end, ",
                   runner->has_machine_code() ? "as machine code" : "by an interpreter");
  }
  const std::string reason = against_tiles(*flat, none);
  return by_calls +
         (reason.empty() ? message("the ", backend->name(), " back end has no tiles") : reason);
}

}  // namespace lanewise
