// The primitives of sums and products: how each runs, its derivative, and what it takes.
#include "core/contract.h"
#include "ir/entries.h"

namespace lanewise {
namespace {

/// Whether a step takes a part of each complex entry.
bool takes_a_part(const Step& step) {
  const Value x = step.inputs[0];
  return has_inputs(step, 1, 1) && is_complex(x.dtype()) &&
         step.results[0].type() == ValueType{real_type(x.dtype()), x.shape()};
}

}  // namespace

constinit const Operation primitives::product{
    .name = "product",
    .run =
        [](const Call& call, const Job& job) {
          const View& c = job.results[0];
          contract(call, {job.inputs[0], job.inputs[1], job.accumulates ? c : View(), c,
                          job.step->get<Alpha>()});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      return {lanewise::product(d[0], at.inputs[1], at.get<Alpha>()) +
              lanewise::product(at.inputs[0], d[1], at.get<Alpha>())};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Value a = step.inputs[0];
      const Value b = step.inputs[1];
      const Alpha alpha = std::conj(step.get<Alpha>());
      if (a.is_linear()) return {lanewise::product(g[0], b.adjoint(), alpha)};
      return {Value(), lanewise::product(a.adjoint(), g[0], alpha)};
    },
    .attribute = attribute_index<Alpha>(),
    .is_valid =
        [](const Step& step) {
          const auto [dtype, c, varies] = step.results[0].type();
          const Value a = step.inputs[0];
          return has_inputs(step, 2, 2) && is_floating(dtype) && c.is_matrix() &&
                 (is_complex(dtype) || step.get<Alpha>().imag() == 0) &&
                 a.type() == ValueType{dtype, {c.rows(), a.cols()}} &&
                 step.inputs[1].type() == ValueType{dtype, {a.cols(), c.cols()}};
        },
};

// Only transposes record one with a scale.
constinit const Operation primitives::combine{
    .name = "combine",
    .run =
        [](const Call& call, const Job& job) {
          const auto [u, v] = job.step->get<TermWeights>();
          call.run(
              CombineTask{job.inputs[0], u, job.inputs[1], v, job.inputs[2], {}, job.results[0]});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const auto weighted = [&](const Values& x) {
        const auto [u, v] = at.get<TermWeights>();
        return lanewise::combine({x[0], u}, {x[1], v});
      };
      if (!at.inputs[2]) return {weighted(d)};
      return {lanewise::multiply(weighted(d), at.inputs[2]) +
              lanewise::multiply(weighted(at.inputs), d[2])};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const auto [u, v] = step.get<TermWeights>();
      return {masked(g[0], u), masked(g[0], v)};
    },
    .attribute = attribute_index<TermWeights>(),
    .is_valid =
        [](const Step& step) {
          const ValueType type = step.results[0].type();
          return has_inputs(step, 1, 2) && is_floating(type.dtype) &&
                 step.inputs[0].type() == type && is_absent_or(step.inputs[1], type);
        },
};

constinit const Operation primitives::multiply{
    .name = "multiply",
    .run =
        [](const Call& call, const Job& job) {
          const ConstView& y = job.inputs[1];
          const View& to = job.results[0];
          const Shape whole = y.batch_shape().followed_by({to.rows(), to.cols()});
          call.run(MultiplyTask{job.inputs[0], y.broadcast_to(whole), to});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      if (at.inputs[0] == at.inputs[1] && at.has_many_directions)  // which then share the sum
        return {lanewise::multiply(d[0], at.inputs[0] + at.inputs[0])};
      return {lanewise::multiply(d[0], at.inputs[1]) + lanewise::multiply(at.inputs[0], d[1])};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Value x = step.inputs[0];
      const Value y = step.inputs[1];
      if (x.is_linear()) return {lanewise::multiply(g[0], y.conjugated())};
      const auto repeated = g[0].made_by(primitives::broadcast);
      // A number scales x in the pass of some other sum.
      const Value found =
          repeated && repeated->inputs[0].size() == 1
              ? lanewise::combine({x.conjugated()}, {}, repeated->inputs[0].viewed_like(g[0]))
              : lanewise::multiply(x.conjugated(), g[0]);
      return {Value(), lanewise::sum(found, y.shape())};
    },
    .is_valid =
        [](const Step& step) {
          const ValueType type = step.results[0].type();
          return has_inputs(step, 2, 2) && is_floating(type.dtype) &&
                 step.inputs[0].type() == type && step.inputs[1].type() == type;
        },
};

constinit const Operation primitives::sum{
    .name = "sum",
    .run =
        [](const Call& call, const Job& job) {
          const Extents from = job.step->inputs[0].shape();
          if (!job.accumulates) call.run(CopyTask{.to = job.results[0]});
          if (from.is_matrix()) return add_sum(call, job.inputs[0], job.results[0]);
          add_sum(call, with_item_axes(job.inputs[0], from),
                  with_item_axes(job.results[0], job.step->results[0].shape()));
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {lanewise::broadcast(g[0], step.inputs[0].shape())};
    },
    .is_valid =
        [](const Step& step) {
          const Value x = step.inputs[0];
          return has_inputs(step, 1, 1) && is_floating(x.dtype()) &&
                 step.results[0].dtype() == x.dtype() &&
                 broadcasts_to(step.results[0].shape(), x.shape());
        },
};

constinit const Operation primitives::real{
    .name = "real",
    .view = [](const ConstView& z, const Step&) { return real_parts(z); },
    .linear = 1,
    .transpose = [](const Step&, const Values& g) -> Values { return {complex_of(g[0], {})}; },
    .is_valid = takes_a_part,
};

// No view can negate, so the imaginary parts of a conjugated view are computed.
constinit const Operation primitives::imag{
    .name = "imag",
    .run =
        [](const Call& call, const Job& job) {
          call.run(CombineTask{.first = imaginary_parts(job.inputs[0]),
                               .first_weights = {-1, -1, -1},
                               .to = job.results[0]});
        },
    .view = [](const ConstView& z, const Step&) { return imaginary_parts(z); },
    .is_view = [](const Step&, bool is_conjugated) { return !is_conjugated; },
    .linear = 1,
    .transpose = [](const Step&, const Values& g) -> Values { return {complex_of({}, g[0])}; },
    .is_valid = takes_a_part,
};

constinit const Operation primitives::as_complex{
    .name = "complex",
    .run =
        [](const Call& call, const Job& job) {
          call.run(CopyTask{job.inputs[0], real_parts(job.results[0])});
          call.run(CopyTask{job.inputs[1], imaginary_parts(job.results[0])});
        },
    .linear = 3,
    .transpose = [](const Step&, const Values& g) -> Values {
      return {lanewise::real(g[0]), lanewise::imag(g[0])};
    },
    .is_valid =
        [](const Step& step) {
          const Value z = step.results[0];
          const ValueType part{real_type(z.dtype()), z.shape()};
          return has_inputs(step, 0, 2) && step.inputs.any() && is_complex(z.dtype()) &&
                 is_absent_or(step.inputs[0], part) && is_absent_or(step.inputs[1], part);
        },
};

}  // namespace lanewise
