// The C++ face of a fused function.
#include "core/message.h"
#include "core/registry.h"
#include "fuse/recording.h"
#include "lanewise/error.h"
#include "lanewise/fuse.h"

namespace lanewise {

class Fused::Traces {
 public:
  Traces(std::vector<int> ranks, Function function, std::string name)
      : ranks_(std::move(ranks)), function_(std::move(function)), name_(std::move(name)) {
    if (ranks_.empty() ||
        std::ranges::any_of(ranks_, [](int rank) { return rank < 0 || rank > 2; })) {
      throw ValueError(message(name_, ": it needs a rank of 0, 1 or 2 for each of its arguments"));
    }
  }

  std::shared_ptr<const Routine> routine_for(const std::vector<ConstView>& arguments) {
    if (arguments.size() != ranks_.size()) {
      throw ValueError(
          message(name_, ": it takes ", ranks_.size(), " arguments, got ", arguments.size()));
    }
    std::vector<Port> ports;
    std::vector<std::string> names;
    std::vector<Index> key;
    for (const ConstView& x : arguments) {
      const int rank = ranks_[ports.size()];
      names.push_back("argument " + std::to_string(ports.size()));
      if (!x || x.rank() < rank) {
        throw ValueError(message(name_, ": ", names.back(), " must have at least ", rank,
                                 " axes, got ", x ? to_string(x.shape()) : "none"));
      }
      ports.push_back({compute_type(x.dtype()),
                       Shape(std::span(x.shape().begin(), x.shape().end()).last(rank))});
      key.insert(key.end(), {static_cast<Index>(ports.back().dtype), ports.back().rows(),
                             ports.back().cols()});
    }
    return routines_.get(key, [&] {
      Recording recording(name_, names, ports);
      return recording.finish(function_(recording.arguments()));
    });
  }

 private:
  std::vector<int> ranks_;
  Function function_;
  std::string name_;
  Memo<std::vector<Index>, const Routine> routines_;
};

Fused::Fused(std::vector<int> ranks, Function function, std::string name)
    : traces_(std::make_shared<Traces>(std::move(ranks), std::move(function), std::move(name))) {}

std::vector<Array> Fused::operator()(const std::vector<ConstView>& arguments,
                                     const FusedOptions& options, const Context& context) const {
  const auto routine = traces_->routine_for(arguments);
  std::vector<Array> results;
  results.reserve(routine->results.size());
  for (int i = 0; i < std::ssize(routine->results); ++i) {
    results.emplace_back(routine->result_dtype(i, arguments), routine->result_shape(i, arguments),
                         arguments[0].device(), context);
  }
  routine->run(arguments, std::vector<View>(results.begin(), results.end()), options.info, context);
  return results;
}

void Fused::into(const std::vector<ConstView>& arguments, const std::vector<View>& results,
                 const FusedOptions& options, const Context& context) const {
  traces_->routine_for(arguments)->run(arguments, results, options.info, context);
}

void Fused::vjp(const std::vector<ConstView>& arguments, const std::vector<ConstView>& g,
                const std::vector<View>& gradients, const Context& context) const {
  const auto routine = traces_->routine_for(arguments);
  if (g.size() != routine->results.size() || gradients.size() != arguments.size()) {
    throw ValueError(message(routine->name, ": its VJP takes ", routine->results.size(),
                             " gradients and gives ", arguments.size(), ", got ", g.size(), " and ",
                             gradients.size()));
  }
  const auto refuse_integers = [&](const Port& port) {
    if (port.dtype == DType::int32)
      throw TypeError(message(routine->name, ": int32 has no gradient"));
  };
  Routine::Mask moving, seeded;
  std::vector<ConstView> inputs = arguments;
  std::vector<View> outputs;
  for (const View& gradient : gradients) {
    if (gradient) refuse_integers(routine->arguments[moving.size()]);
    if (gradient) outputs.push_back(gradient);
    moving.push_back(static_cast<bool>(gradient));
  }
  for (const ConstView& seed : g) {
    const auto result = static_cast<int>(seeded.size());
    seeded.push_back(static_cast<bool>(seed));
    if (!seed) continue;
    refuse_integers(routine->results[result]);
    if (const Shape shape = routine->result_shape(result, arguments); seed.shape() != shape) {
      throw ValueError(message(routine->name, ": the gradient of result ", result,
                               " must have shape ", shape, ", got ", seed.shape()));
    }
    inputs.push_back(seed);
  }
  if (!outputs.empty()) routine->gradients(moving, seeded)->run(inputs, outputs, {}, context);
}

std::string Fused::explain(const std::vector<ConstView>& arguments, const Context& context) const {
  const auto routine = traces_->routine_for(arguments);
  return routine->explain(&backend_for(arguments[0].device(), context));
}

}  // namespace lanewise
