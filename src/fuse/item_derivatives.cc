// The derivatives of lanewise/control.h.
#include "core/message.h"
#include "fuse/control.h"
#include "fuse/scope.h"
#include "ir/derivatives.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

using items::ItemFunction;
using items::Items;
using items::ItemsFunction;

void check_floating(const char* function, const char* what, const Items& items) {
  for (const Item& x : items) {
    if (is_floating(x.dtype())) continue;
    throw TypeError(message(function, ": ", what, " must be of floating point, got ", x.dtype()));
  }
}

/// A function's results, and the derivatives of those that are not empty.
struct Differentiated {
  Items results;
  Values derivatives;  ///< none if nothing moves
};

Differentiated record(const Operation& operation, const ItemsFunction& function,
                      const Items& arguments, const Values& tangents = {}) {
  Recording& recording = Recording::current();
  check_floating(operation.name, "an argument", arguments);
  const auto region = std::make_shared<Graph>(recording.real());
  Step step{&operation, {}, {}, {region}};
  const auto capture = [&](const Value& x) {
    step.inputs.push_back(x);
    return region->add_argument(x.type());
  };
  std::optional<Scope> scope(std::in_place);
  Items given;
  for (const Item& x : arguments) {
    const Value at = value_of(x, x.dtype());
    given.push_back(at ? like(x, scope->placeholder(capture(at))) : x);
  }
  const int moving = step.inputs.size();
  step.attributes = Moving{moving};

  Differentiated found{function(given), {}};
  check_floating(operation.name, "a result", found.results);
  Values outputs;
  for (const Item& y : found.results) {
    if (const Value x = value_of(y, y.dtype())) outputs.push_back(x);
  }
  std::vector<Hazard> hazards = scope->take_hazards(outputs);
  const int first_info = outputs.size();
  for (const Hazard& hazard : hazards) outputs.push_back(hazard.info);
  if (moving > 0 && !outputs.empty()) {
    region->outputs = scope->move_to(*region, outputs, capture);
    region->eliminate_dead_steps();
    if (&operation == &primitives::jacobian && !passes_of(step).exists) {
      throw TypeError(
          "jacobian: a complex result has none with respect to a complex argument; "
          "take those of its real and imaginary parts, or use jvp");
    }
    if (expanded_size(step) > Graph::kMaxSteps) {
      throw ValueError(message(operation.name, ": it would have more than ", Graph::kMaxSteps,
                               " steps; scan over its columns with jvp, or its rows with grad"));
    }
    step.inputs = step.inputs | tangents;
    const Values results = recording.graph().append(step, derivative_result_types(step));
    for (int i = outputs.size(); i < results.size(); ++i) found.derivatives.push_back(results[i]);
    for (int i = 0; i < std::ssize(hazards); ++i)
      hazards[i].guarded = results, hazards[i].info = results[first_info + i];
    outputs = results;
  }
  int place = 0;
  for (Item& y : found.results)
    y = like(y, element_count(y.shape()) > 0 ? outputs[place++] : Value());
  scope.reset();
  recording.add_hazards(hazards);
  return found;
}

/// The value, and the Jacobian with respect to one argument.
Items value_and_jacobian(const ItemFunction& function, Items arguments, int argnum) {
  if (argnum < 0 || argnum >= std::ssize(arguments)) {
    throw ValueError(message("lanewise: there is no argument ", argnum, " among ", arguments.size(),
                             " to take a derivative with respect to"));
  }
  const auto of_one = [&](const Items& x) -> Items {
    arguments[argnum] = x[0];
    return {function(arguments)};
  };
  const auto [values, blocks] = jacobians(of_one, {arguments[argnum]});
  return {values[0], blocks[0]};
}

}  // namespace

std::pair<Items, Items> jacobians(const ItemsFunction& function, const Items& arguments) {
  const auto [results, derivatives] = record(primitives::jacobian, function, arguments);
  Items blocks;
  int place = 0;
  for (const Item& y : results) {
    for (const Item& x : arguments) {
      Shape shape = y.shape();
      for (const Index length : x.shape()) shape.push_back(length);
      const Extents extents = checked_extents(shape);
      blocks.push_back(extents.size() > 0 ? item_of(reshape(derivatives[place++], extents), shape)
                                          : zeros(shape, (is_complex(y.dtype()) ? y : x).dtype()));
    }
  }
  return {results, blocks};
}

std::pair<Items, Items> items::jvp(const ItemsFunction& function, const Items& primals,
                                   const Items& tangents) {
  if (!std::ranges::equal(primals, tangents, {}, &Item::shape, &Item::shape))
    throw ValueError("jvp: it takes a tangent of the same shape for each primal");
  Values seeds;
  for (std::size_t i = 0; i < primals.size(); ++i) {
    if (is_complex(tangents[i].dtype()) && !is_complex(primals[i].dtype()))
      throw TypeError("jvp: the tangent of a real primal must be real");
    if (const Value d = value_of(tangents[i], primals[i].dtype())) seeds.push_back(d);
  }
  const auto [results, derivatives] = record(primitives::jvp, function, primals, seeds);
  Items moved;
  int place = 0;
  for (const Item& y : results) {
    const Value d = element_count(y.shape()) > 0 ? derivatives[place++] : Value();
    moved.push_back(d ? like(y, d) : zeros(y.shape(), y.dtype()));
  }
  return {results, moved};
}

Item items::implicit_root(const ItemFunction& function, const Item& x) {
  Recording& recording = Recording::current();
  const Index size = element_count(x.shape());
  if (!is_floating(x.dtype()) || is_complex(x.dtype()))
    throw TypeError(message("implicit_root: x must be real, got ", x.dtype()));
  if (size > kMostUnknowns) {
    throw ValueError(
        message("implicit_root: x may have at most ", kMostUnknowns, " entries, got ", size));
  }
  if (size == 0) return x;
  const auto identity = std::make_shared<Graph>(recording.real());
  const auto equations = std::make_shared<Graph>(recording.real());
  Step step{&primitives::implicit_root, {}, {}, {identity, equations}};
  const auto capture = [&](const Value& y) {
    step.inputs.push_back(y);
    identity->add_argument(y.type());
    return equations->add_argument(y.type());
  };
  const Value root = value_of(stop_gradient(x), x.dtype());
  {
    Scope scope;
    const Item y = function({like(x, scope.placeholder(capture(root)))});
    if (element_count(y.shape()) != size || is_complex(y.dtype())) {
      throw ValueError(message("implicit_root: the function must give a real number for each of ",
                               "the ", size, " in x, got ", y.dtype(), " of shape ", y.shape()));
    }
    equations->outputs =
        scope.move_to(*equations, {value_of(y.reshaped(x.shape()), x.dtype())}, capture);
  }
  equations->eliminate_dead_steps();
  identity->outputs = {identity->arguments[0]};
  return like(x, recording.graph().append(step, std::array{root.type()})[0]);
}

ItemsFunction items::value_and_grad(ItemFunction function, int argnum) {
  const auto checked = [function = std::move(function)](const Items& x) {
    const Item y = function(x);
    if (y.rank() > 0 || is_complex(y.dtype())) {
      throw TypeError(message("grad: the function must give one real number, got ", y.dtype(),
                              " of shape ", y.shape(), "; use jacobian"));
    }
    return y;
  };
  return [checked, argnum](const Items& x) { return value_and_jacobian(checked, x, argnum); };
}

ItemFunction items::grad(ItemFunction function, int argnum) {
  return
      [both = value_and_grad(std::move(function), argnum)](const Items& x) { return both(x)[1]; };
}

ItemFunction items::jacobian(ItemFunction function, int argnum) {
  return [function = std::move(function), argnum](const Items& x) {
    return value_and_jacobian(function, x, argnum)[1];
  };
}

ItemFunction items::hessian(ItemFunction function, int argnum) {
  return jacobian(jacobian(std::move(function), argnum), argnum);
}

}  // namespace lanewise
