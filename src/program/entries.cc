// The steps of entries.h but `map`: how each is recorded and runs, and its derivative.
#include "program/entries.h"

namespace lanewise {
namespace {

template <class Byte>
BasicView<Byte> through(const Window& w, const BasicView<Byte>& x, Index rows, Index cols) {
  const auto offset = [&](Window::Move move) {
    return move.rows * x.row_stride() + move.cols * x.col_stride();
  };
  return x.restrided(x.batch_shape().followed_by({rows, cols}),
                     x.strides().without_last(2).followed_by({offset(w.down), offset(w.across)}),
                     offset(w.start));
}

bool shows_all(const Window& w, const Value& x, Index rows, Index cols) {
  return w == Window{} && rows == x.rows() && cols == x.cols();
}

}  // namespace

Value literal(Program& program, DType dtype, Index rows, Index cols, const double* values) {
  return program.record(steps::literal, {}, {.values = values}, {Node{dtype, rows, cols}})[0];
}

Value filled(Program& program, const Node& like, double number) {
  const Node one{real_type(like.dtype), 1, 1};
  return spread(program.record(steps::literal, {}, {.power = number}, {one})[0], like.rows,
                like.cols);
}

Value or_zeros(Program& program, const Value& x, const Node& like) {
  return x ? x : as_type(filled(program, like, 0), like.dtype);
}

Value added(const Value& x, const Value& y, float sign) {
  return x.program->record(steps::combine, {x, y}, {.weights = {Weights{}, {sign, sign, sign}}},
                           {Node{x.dtype(), x.rows(), x.cols()}})[0];
}

Value window(const Value& x, const Window& window, Index rows, Index cols) {
  if (!x || shows_all(window, x, rows, cols)) return x;
  return x.program->record(steps::window, {x}, {.window = window},
                           {Node{x.dtype(), rows, cols}})[0];
}

Value embed(const Value& x, const Window& window, Index rows, Index cols) {
  if (!x || shows_all(window, x, rows, cols)) return x;
  return x.program->record(steps::embed, {x}, {.window = window}, {Node{x.dtype(), rows, cols}})[0];
}

Value imag(const Value& x) {
  if (!x || !is_complex(x.dtype())) return {};
  if (x.is_conjugated) return -imag(x.conjugated());
  return x.program->record(steps::imag, {x}, {},
                           {Node{real_type(x.dtype()), x.rows(), x.cols()}})[0];
}

Value complex_of(const Value& re, const Value& im) {
  const Value some = re ? re : im;
  if (!some) return {};
  const DType dtype = some.dtype() == DType::float64 ? DType::complex128 : DType::complex64;
  return some.program->record(steps::as_complex, {re, im}, {},
                              {Node{dtype, some.rows(), some.cols()}})[0];
}

// Without values, it is the one number in the flag `power`.
constinit const Operation steps::literal{
    .name = "constant",
    .run =
        [](const Call& call, const Job& job) {
          const Flags& flags = job.flags;
          call.run(
              LiteralTask{flags.values != nullptr ? flags.values : &flags.power, job.results[0]});
        },
};

constinit const Operation steps::window{
    .name = "window",
    .view = [](const ConstView& x, int, const Node& node,
               const Flags& flags) { return through(flags.window, x, node.rows, node.cols); },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Value& x = step.inputs[0];
      return {lanewise::embed(g[0], step.flags.window, x.rows(), x.cols())};
    },
};

constinit const Operation steps::embed{
    .name = "embed",
    .run =
        [](const Call& call, const Job& job) {
          const ConstView& x = job.inputs[0];
          const View& to = job.results[0];
          if (x.rows() * x.cols() < to.rows() * to.cols()) call.run(CopyTask{.to = to});
          call.run(CopyTask{x, through(job.flags.window, to, x.rows(), x.cols())});
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Value& x = step.inputs[0];
      return {lanewise::window(g[0], step.flags.window, x.rows(), x.cols())};
    },
};

// No view can negate, so the imaginary parts of a conjugated view are computed.
constinit const Operation steps::imag{
    .name = "imag",
    .run =
        [](const Call& call, const Job& job) {
          call.run(CombineTask{.first = imaginary_parts(job.inputs[0]),
                               .first_weights = {-1, -1, -1},
                               .to = job.results[0]});
        },
    .view = [](const ConstView& z, int, const Node&, const Flags&) { return imaginary_parts(z); },
    .linear = 1,
    .transpose = [](const Step&, const Values& g) -> Values { return {complex_of({}, g[0])}; },
};

}  // namespace lanewise
