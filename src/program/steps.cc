// The steps of algebra.h: how each runs, and its derivative.
#include "program/contract.h"
#include "program/entries.h"

namespace lanewise {

constinit const Operation steps::product{
    .name = "product",
    .flags = "alpha",
    .run =
        [](const Call& call, const Job& job) {
          const View& c = job.results[0];
          contract(call, {job.inputs[0], job.inputs[1], job.accumulates ? c : View(), c,
                          job.flags.alpha});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      return {lanewise::product(d[0], at.inputs[1], at.flags.alpha) +
              lanewise::product(at.inputs[0], d[1], at.flags.alpha)};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Value& a = step.inputs[0];
      const Value& b = step.inputs[1];
      const std::complex<double> alpha = std::conj(step.flags.alpha);
      if (a.is_linear()) return {lanewise::product(g[0], muted(b).adjoint(), alpha)};
      return {Value(), lanewise::product(muted(a).adjoint(), g[0], alpha)};
    },
};

// Only transposes record one with a scale or a gate, and those of a fused function have no gate.
constinit const Operation steps::combine{
    .name = "combine",
    .run =
        [](const Call& call, const Job& job) {
          const auto& [first, second, scale, gate] = job.inputs;
          const auto [u, v] = job.flags.weights;
          call.run(CombineTask{first, u, second, v, scale, gate, job.results[0]});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const auto weighted = [&](const Values& x) {
        return lanewise::combine({x[0], at.flags.weights[0]}, {x[1], at.flags.weights[1]});
      };
      if (!at.inputs[2]) return {weighted(d)};
      return {lanewise::multiply(weighted(d), at.inputs[2]) +
              lanewise::multiply(weighted(at.inputs), d[2])};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {masked(g[0], step.flags.weights[0]), masked(g[0], step.flags.weights[1])};
    },
};

constinit const Operation steps::multiply{
    .name = "multiply",
    .run =
        [](const Call& call, const Job& job) {
          const ConstView& y = job.inputs[1];
          const View& to = job.results[0];
          const Shape whole = y.batch_shape().followed_by({to.rows(), to.cols()});
          call.run(MultiplyTask{job.inputs[0], y.broadcast_to(whole), to});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      return {lanewise::multiply(d[0], at.inputs[1]) + lanewise::multiply(at.inputs[0], d[1])};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Value& x = step.inputs[0];
      const Value& y = step.inputs[1];
      const Value fixed = muted(x.is_linear() ? y : x).conjugated();
      if (x.is_linear()) return {lanewise::multiply(g[0], fixed)};
      const auto repeated = g[0].made_by(steps::spread);
      const Value factor = repeated ? repeated->inputs[0].viewed_like(g[0]) : g[0];
      const bool is_number = factor.rows() * factor.cols() == 1;  // which merges with other passes
      const Value found =
          is_number ? lanewise::combine({fixed}, {}, factor) : lanewise::multiply(fixed, factor);
      return {Value(), lanewise::sum(found, y.rows(), y.cols())};
    },
};

constinit const Operation steps::sum{
    .name = "sum",
    .run =
        [](const Call& call, const Job& job) {
          if (!job.accumulates) call.run(CopyTask{.to = job.results[0]});
          add_sum(call, job.inputs[0], job.results[0]);
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {lanewise::spread(g[0], step.inputs[0].rows(), step.inputs[0].cols())};
    },
};

constinit const Operation steps::spread{
    .name = "spread",
    .view =
        [](const ConstView& x, int, const Node& node, const Flags&) {
          return x.broadcast_to(x.batch_shape().followed_by({node.rows, node.cols}));
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {lanewise::sum(g[0], step.inputs[0].rows(), step.inputs[0].cols())};
    },
};

constinit const Operation steps::split{
    .name = "split",
    .view =
        [](const ConstView& x, int part, const Node& node, const Flags&) {
          return x.sliced(-2, part == 0 ? 0 : x.rows() - node.rows, node.rows);
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {lanewise::join(g[0], g[1], step.inputs[0].rows())};
    },
};

constinit const Operation steps::join{
    .name = "join",
    .run =
        [](const Call& call, const Job& job) {
          const View& to = job.results[0];
          const Index cut = job.inputs[0] ? job.inputs[0].rows() : to.rows() - job.inputs[1].rows();
          call.run(CopyTask{job.inputs[0], to.sliced(-2, 0, cut)});
          call.run(CopyTask{job.inputs[1], to.sliced(-2, cut, to.rows() - cut)});
        },
    .linear = 3,
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Value& top = step.inputs[0];
      const auto [first, second] =
          lanewise::split(g[0], top ? top.rows() : g[0].rows() - step.inputs[1].rows());
      return {first, second};
    },
};

constinit const Operation steps::real{
    .name = "real",
    .view = [](const ConstView& z, int, const Node&, const Flags&) { return real_parts(z); },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {as_type(g[0], step.inputs[0].dtype())};
    },
};

constinit const Operation steps::as_complex{
    .name = "as_complex",
    .run =
        [](const Call& call, const Job& job) {
          call.run(CopyTask{job.inputs[0], real_parts(job.results[0])});
          call.run(CopyTask{job.inputs[1], imaginary_parts(job.results[0])});
        },
    .linear = 3,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {lanewise::real(g[0]), step.inputs[1] ? lanewise::imag(g[0]) : Value()};
    },
};

}  // namespace lanewise
