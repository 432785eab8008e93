// The derivatives of a routine are routines, and so have derivatives in turn.
#include "fuse/routine.h"
#include "program/derivative.h"

namespace lanewise {
namespace {

/// The nodes whose change can change these outputs.
std::vector<bool> influences(const Program& program, const Routine::Mask& outputs) {
  std::vector<bool> found(program.nodes.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] && program.outputs[i]) found[program.outputs[i].id] = true;
  }
  for (Index place = std::ssize(program.steps) - 1; place >= 0; --place) {
    const auto& step = program.steps[place];
    if (std::ranges::none_of(step.results, [&](const Value& x) { return x && found[x.id]; }))
      continue;
    for (int i = 0; i < kEach; ++i) {
      if (step.inputs[i] && follows_input(step, i)) found[step.inputs[i].id] = true;
    }
  }
  return found;
}

/// A routine with the same arguments, that computes the base's steps and their tangents.
class Linearised {
 public:
  Linearised(const Routine& base, const Routine::Mask& moving, const Routine::Mask& wanted)
      : routine(std::make_shared<Routine>()), program(routine->program) {
    routine->name = base.name;
    routine->real = base.real;
    routine->argument_names = base.argument_names;
    routine->arguments = base.arguments;
    routine->literals = base.literals;
    routine->can_fail = base.can_fail;

    std::vector<Value> primals;
    for (std::size_t i = 0; i < base.arguments.size(); ++i) {
      Node node = base.arguments[i].node(base.real);
      node.slot = static_cast<int>(i);
      primals.push_back(program.add(node));
      node.slot = -1;
      node.linear = true;
      from.push_back(moving[i] ? program.add(node) : Value());
    }
    ByNode primal(base.program);
    ByNode tangent(base.program);
    for (int id = 0; id < std::ssize(base.program.nodes); ++id) {
      const int slot = base.program.nodes[id].slot;
      if (slot < 0) continue;
      primal.set(id, primals[slot]);
      tangent.set(id, from[slot]);
    }
    const std::vector<bool> counts = influences(base.program, wanted);
    for (const Step& step : base.program.steps) {
      const Values inputs = primal.get(step.inputs);
      const Point at{*step.operation, inputs, repeat(program, step, inputs), step.flags, base.real};
      primal.add(step.results, at.results);
      if (std::ranges::any_of(step.results, [&](const Value& x) { return x && counts[x.id]; })) {
        tangent.add(step.results, push_forward(program, at, tangent.get(step.inputs)));
      }
    }
    for (const Value& output : base.program.outputs) to.push_back(tangent.get(output));
  }

  /// Makes a node the next argument.
  void take(const Value& x, const Port& port, const std::string& name) const {
    program.nodes[x.id].slot = static_cast<int>(routine->arguments.size());
    routine->arguments.push_back({port.dtype, port.shape});
    routine->argument_names.push_back(name);
  }

  void give(const Value& x, const Port& port) {
    routine->results.push_back(port);
    const bool is_empty = element_count(port.shape) == 0;
    outputs_.push_back(is_empty ? Value() : or_zeros(program, x, port.node(routine->real)));
  }

  std::shared_ptr<const Routine> finished() {
    program.finish(outputs_);
    return routine;
  }

  std::shared_ptr<Routine> routine;
  Program& program;
  std::vector<Value> from, to;  ///< the tangents of the arguments, and of the results

 private:
  std::vector<Value> outputs_;
};

/// Zero just where every cotangent is.
Value size_of_all(const std::vector<Value>& cotangents) {
  Value total;
  for (const Value& g : cotangents) {
    for (const Value& part : {real(g), imag(g)}) {
      if (part) total = total + sum(map(EntryFunction::abs, part), 1, 1);
    }
  }
  return total;
}

/// Keeps the NaN of a failed item out of a gradient, once the user has masked its results.
Value muted_by(const Value& gate, const Value& x) {
  const auto mute = [&](const Value& part) {
    return map(EntryFunction::mute, part, spread(gate, x.rows(), x.cols()));
  };
  return is_complex(x.dtype()) ? complex_of(mute(real(x)), mute(imag(x))) : mute(x);
}

}  // namespace

std::shared_ptr<const Routine> Routine::tangents(const Mask& moving) const {
  return derivatives.get({moving, {}}, [&] {
    Mask floating;
    for (const Port& result : results) floating.push_back(result.dtype != DType::int32);
    Linearised linear(*this, moving, floating);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (moving[i])
        linear.take(linear.from[i], arguments[i], "the tangent of " + argument_names[i]);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (floating[i]) linear.give(linear.to[i], results[i]);
    }
    return linear.finished();
  });
}

std::shared_ptr<const Routine> Routine::gradients(const Mask& moving, const Mask& seeded) const {
  return derivatives.get({moving, seeded}, [&] {
    Linearised linear(*this, moving, seeded);
    const auto linear_steps = static_cast<int>(linear.program.steps.size());
    ByNode cotangent(linear.program);
    std::vector<Value> seeds;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!seeded[i]) continue;
      const Value g = linear.program.add(results[i].node(real));
      linear.take(g, results[i], "the gradient of result " + std::to_string(i));
      cotangent.add(linear.to[i], g);
      if (linear.to[i]) seeds.push_back(g);
    }
    transpose_steps(linear.program, linear_steps, cotangent);

    // A QR or an LU does not fail, but its gradient may.
    const bool may_be_nan = can_fail || std::ranges::count(linear.program.steps, &ops::independent,
                                                           &Step::operation) > 0;
    const Value gate = may_be_nan ? size_of_all(seeds) : Value();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!moving[i]) continue;
      const Value gradient = cotangent.get(linear.from[i]);
      linear.give(gate && gradient ? muted_by(gate, gradient) : gradient,
                  {arguments[i].dtype, arguments[i].shape, static_cast<int>(i)});
    }
    return linear.finished();
  });
}

}  // namespace lanewise
