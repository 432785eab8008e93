// The C++ face of a fused function.
#include "core/message.h"
#include "core/registry.h"
#include "fuse/recording.h"
#include "lanewise/error.h"
#include "lanewise/fuse.h"
#include "program/invocation.h"

namespace lanewise {

class Fused::Traces {
 public:
  Traces(std::vector<int> ranks, Function function, std::string name)
      : ranks_(std::move(ranks)), function_(std::move(function)), name_(std::move(name)) {
    if (ranks_.empty() ||
        std::ranges::any_of(ranks_, [](int rank) { return rank < 0 || rank > kMaxItemRank; })) {
      throw ValueError(
          message(name_, ": it needs a rank of 0 to ", kMaxItemRank, " for each of its arguments"));
    }
  }

  Program program_for(const std::vector<ConstView>& arguments) {
    if (arguments.size() != ranks_.size()) {
      throw ValueError(
          message(name_, ": it takes ", ranks_.size(), " arguments, got ", arguments.size()));
    }
    std::vector<Port> ports;
    std::vector<Index> key;
    for (const ConstView& x : arguments) {
      const int rank = ranks_[ports.size()];
      if (!x || x.rank() < rank) {
        throw ValueError(message(name_, ": argument ", ports.size(), " must have at least ", rank,
                                 " axes, got ", x ? to_string(x.shape()) : "none"));
      }
      ports.push_back({x.dtype(), Shape(std::span(x.shape()).last(rank))});
      key.push_back(static_cast<Index>(x.dtype()));
      key.insert(key.end(), ports.back().shape.begin(), ports.back().shape.end());
    }
    return Program(traces_.get(key, [&] { return trace(ports); }));
  }

 private:
  /// The real type that the floating-point arguments share: a half type, if one of them has one.
  [[nodiscard]] DType precision_of(const std::vector<Port>& ports) const {
    std::optional<DType> real;
    for (const Port& port : ports) {
      if (!is_floating(port.dtype)) continue;
      if (real && compute_type(*real) != compute_type(real_type(port.dtype))) {
        throw TypeError(message(name_, ": the arguments must have one precision, got ", *real,
                                " and ", port.dtype));
      }
      if (!real || !is_half(*real)) real = real_type(port.dtype);
    }
    return real.value_or(DType::float64);
  }

  [[nodiscard]] std::shared_ptr<const lanewise::Function> trace(
      const std::vector<Port>& ports) const {
    const DType real = precision_of(ports);
    Recording recording(name_, real);
    std::vector<Item> arguments;
    arguments.reserve(ports.size());
    for (const Port& port : ports)
      arguments.push_back(recording.argument(message("argument ", arguments.size()), port));
    const std::vector<Item> results = function_(arguments);
    std::vector<DType> dtypes;
    dtypes.reserve(results.size());
    for (const Item& x : results)
      dtypes.push_back(x.dtype() == compute_type(real) ? real : x.dtype());
    return recording.finish(results, dtypes);
  }

  std::vector<int> ranks_;
  Function function_;
  std::string name_;
  Memo<std::vector<Index>, const lanewise::Function> traces_;
};

Fused::Fused(std::vector<int> ranks, Function function, std::string name)
    : traces_(std::make_shared<Traces>(std::move(ranks), std::move(function), std::move(name))) {}

std::vector<Array> Fused::operator()(const std::vector<ConstView>& arguments,
                                     const FusedOptions& options, const Context& context) const {
  const Program program = traces_->program_for(arguments);
  const Invocation invocation(program, arguments);
  std::vector<Array> results;
  for (const auto& [shape, dtype] : invocation.results(false)) {
    results.emplace_back(dtype, shape, arguments[0].device(), context);
  }
  invocation.run(std::vector<View>(results.begin(), results.end()), options.info, context);
  return results;
}

void Fused::into(const std::vector<ConstView>& arguments, const std::vector<View>& results,
                 const FusedOptions& options, const Context& context) const {
  const Program program = traces_->program_for(arguments);
  Invocation(program, arguments).run(results, options.info, context);
}

void Fused::vjp(const std::vector<ConstView>& arguments, const std::vector<ConstView>& g,
                const std::vector<View>& gradients, const Context& context) const {
  const Program program = traces_->program_for(arguments);
  const auto results = Invocation(program, arguments).results(false);
  if (std::ssize(g) != results.size() || gradients.size() != arguments.size()) {
    throw ValueError(message(program.name(), ": its VJP takes ", results.size(),
                             " gradients and gives ", arguments.size(), ", got ", g.size(), " and ",
                             gradients.size()));
  }
  std::vector<ConstView> operands = arguments;
  for (int i = 0; i < results.size(); ++i) {
    if (g[i] && g[i].shape() != results[i].shape) {
      throw ValueError(message(program.name(), ": the gradient of result ", i, " must have shape ",
                               results[i].shape, ", got ", g[i].shape()));
    }
    operands.push_back(g[i]);
  }
  std::vector<View> outputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (gradients[i]) outputs.push_back(gradients[i]);
    operands.push_back(gradients[i] ? blank_for(arguments[i].shape(), arguments[i].dtype())
                                    : ConstView());
  }
  const Program derivative = program.derivative(Mode::vjp);
  Invocation(derivative, operands).run(outputs, {}, context);
}

std::string Fused::explain(const std::vector<ConstView>& arguments, const Context& context) const {
  return traces_->program_for(arguments).explain(&backend_for(arguments[0].device(), context));
}

}  // namespace lanewise
