// The primitives that make constants or move entries: how each runs, its derivative, and what it
// takes.
#include "ir/entries.h"

namespace lanewise {
namespace {

/// A window in terms of its source's rows and columns, which suit any strides.
struct Course {
  std::array<Index, 2> start;
  std::array<std::array<Index, 2>, kMaxItemRank> steps;
};

/// None if the window runs off the end of a row and on to the next.
std::optional<Course> course_of(const Window& shown, Index cols) {
  Course course{{shown.start / cols, shown.start % cols}, {}};
  Index least = course.start[1];
  Index most = least;
  for (int axis = 0; axis < kMaxItemRank; ++axis) {
    const Index next = shown.start + shown.strides[axis];
    course.steps[axis] = {next / cols - course.start[0], next % cols - course.start[1]};
    const Index across = course.steps[axis][1] * (shown.shape[axis] - 1);
    (across < 0 ? least : most) += across;
  }
  return least >= 0 && most < cols ? std::optional(course) : std::nullopt;
}

/// What a window shows of each matrix, with four item axes. Absent if no strides describe that.
template <class Byte>
BasicView<Byte> through(const Window& shown, const BasicView<Byte>& x) {
  const bool is_flat = x.row_stride() == x.cols() * x.col_stride();
  const auto course = course_of(shown, is_flat ? x.rows() * x.cols() : x.cols());
  if (!course) return {};
  const auto offset = [&](const std::array<Index, 2>& move) {
    return move[0] * x.row_stride() + move[1] * x.col_stride();
  };
  Shape shape = x.batch_shape();
  Strides strides = x.strides().without_last(2);
  for (int axis = 0; axis < kMaxItemRank; ++axis) {
    shape.push_back(shown.shape[axis]);
    strides.push_back(offset(course->steps[axis]));
  }
  return x.restrided(shape, strides, offset(course->start));
}

Array dense_copy(const Call& call, const ConstView& x) {
  Array copy = call.temporary(compute_type(x.dtype()), x.shape());
  assign(call, x, copy);
  return copy;
}

/// Whether it is a window of `source`, as steps hold them.
bool is_window_of(const Window& shown, const Value& source) {
  for (int axis = 0; axis < kMaxItemRank; ++axis) {
    if (shown.shape[axis] == 1 && shown.strides[axis] != 0) return false;
  }
  return shown.lies_within(source.size()) && shown.has_distinct_entries();
}

void run_gather(const Call& call, const Job& job, bool scatters) {
  for_each_part(call, job.inputs[0], {}, job.results[0],
                [&](const ConstView& from, const ConstView&, const View& to) {
                  call.run(GatherTask{from, job.inputs[1], to, scatters});
                });
}

/// Whether a step takes values and indices, and keeps the type of the former.
bool takes_indices(const Step& step, const Value& like) {
  return step.inputs[0].dtype() == step.results[0].dtype() &&
         step.inputs[1].type() == ValueType{DType::int64, like.shape()};
}

}  // namespace

void for_each_place(const Step& step, FunctionRef<void(int, const Window&)> visit) {
  const int axis = step.get<JoinedAxis>().axis;
  Window place = whole(step.results[0].shape());
  for (int i = 0; i < step.inputs.size(); ++i) {
    place.shape = step.inputs[i].shape();
    visit(i, place);
    place.start += place.shape[axis] * place.strides[axis];
  }
}

void assign(const Call& call, const ConstView& from, const View& to) {
  if (to.dtype() <= DType::int32) return call.run(CopyTask{from, to});
  call.run(MapTask{.x = from, .to = to});
}

void for_each_part(const Call& call, const ConstView& x, const ConstView& y, const View& to,
                   FunctionRef<void(const ConstView&, const ConstView&, const View&)> run) {
  if (!is_complex(to.dtype())) return run(x, y, to);
  if (x.is_conjugated()) return for_each_part(call, dense_copy(call, x), y, to, run);
  if (y.is_conjugated()) return for_each_part(call, x, dense_copy(call, y), to, run);
  run(x ? real_parts(x) : x, y ? real_parts(y) : y, real_parts(to));
  run(x ? imaginary_parts(x) : x, y ? imaginary_parts(y) : y, imaginary_parts(to));
}

constinit const Operation primitives::zeros{
    .name = "zeros",
    .run = [](const Call& call, const Job& job) { assign(call, {}, job.results[0]); },
    .is_valid = [](const Step& step) { return has_inputs(step, 0, 0); },
};

constinit const Operation primitives::literal{
    .name = "constant",
    .run =
        [](const Call& call, const Job& job) {
          call.run(LiteralTask{job.step->get<Literal>().values->data(), job.results[0]});
        },
    .attribute = attribute_index<Literal>(),
    .is_valid =
        [](const Step& step) {
          const Value x = step.results[0];
          const std::vector<double>& values = *step.get<Literal>().values;
          const auto fits = [&](double value) {
            if (x.dtype() == DType::boolean) return value == 0 || value == 1;
            return is_floating(x.dtype()) ||
                   (std::abs(value) < 0x1p53 && value == std::trunc(value));
          };
          return has_inputs(step, 0, 0) && !is_complex(x.dtype()) &&
                 std::ssize(values) == x.size() && std::ranges::all_of(values, fits);
        },
};

constinit const Operation primitives::broadcast{
    .name = "broadcast",
    .run =
        [](const Call& call, const Job& job) {
          const View to = with_item_axes(job.results[0], job.step->results[0].shape());
          assign(
              call,
              with_item_axes(job.inputs[0], job.step->inputs[0].shape()).broadcast_to(to.shape()),
              to);
        },
    .view =
        [](const ConstView& x, const Step& step) {
          const Value to = step.results[0];
          return x.broadcast_to(x.batch_shape().followed_by({to.rows(), to.cols()}));
        },
    .is_view =
        [](const Step& step, bool) {
          return step.inputs[0].rows() == 1 || step.inputs[0].rows() == step.results[0].rows();
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {lanewise::sum(g[0], step.inputs[0].shape())};
    },
    .is_valid =
        [](const Step& step) {
          const Value x = step.inputs[0];
          return has_inputs(step, 1, 1) && step.results[0].dtype() == x.dtype() &&
                 broadcasts_to(x.shape(), step.results[0].shape());
        },
};

constinit const Operation primitives::window{
    .name = "window",
    .run =
        [](const Call& call, const Job& job) {
          const auto& shown = job.step->get<Window>();
          const View to = with_item_axes(job.results[0], shown.shape);
          if (to.size() == 0) return;
          if (const ConstView from = through(shown, job.inputs[0])) return assign(call, from, to);
          assign(call, through<const std::byte>(shown, dense_copy(call, job.inputs[0])), to);
        },
    .view =
        [](const ConstView& x, const Step& step) {
          const ConstView shown = through(step.get<Window>(), x);
          return shown.restrided(
              x.batch_shape().followed_by({shown.rows(), shown.cols()}),
              x.strides().without_last(2).followed_by({shown.row_stride(), shown.col_stride()}));
        },
    .is_view =
        [](const Step& step, bool) {
          const auto& shown = step.get<Window>();
          return shown.shape.is_matrix() && shown.shape.size() > 0 &&
                 course_of(shown, step.inputs[0].cols());
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      const ValueType type{g[0].dtype(), step.inputs[0].shape()};
      return {lanewise::update({}, g[0], step.get<Window>(), type)};
    },
    .attribute = attribute_index<Window>(),
    .is_valid =
        [](const Step& step) {
          const auto& shown = step.get<Window>();
          return has_inputs(step, 1, 1) && is_window_of(shown, step.inputs[0]) &&
                 step.results[0].type() == ValueType{step.inputs[0].dtype(), shown.shape};
        },
};

constinit const Operation primitives::update{
    .name = "update",
    .run =
        [](const Call& call, const Job& job) {
          const auto& shown = job.step->get<Window>();
          const ConstView& x = job.inputs[1];
          const View& result = job.results[0];
          if (shown.shape.size() == 0) return assign(call, job.inputs[0], result);
          const Array dense = through(shown, result)
                                  ? Array()
                                  : call.temporary(compute_type(result.dtype()), result.shape());
          const View& to = dense ? dense : result;
          if (shown.shape.size() < to.rows() * to.cols()) assign(call, job.inputs[0], to);
          assign(call, x ? with_item_axes(x, shown.shape) : x, through(shown, to));
          if (dense) assign(call, dense, result);
        },
    .linear = 3,
    .transpose = [](const Step& step, const Values& g) -> Values {
      const auto& shown = step.get<Window>();
      const Value part = lanewise::window(g[0], shown);  // first, so that the rest can be in place
      return {step.inputs[0] ? lanewise::update(g[0], {}, shown, g[0].type()) : Value(), part};
    },
    .attribute = attribute_index<Window>(),
    .is_valid =
        [](const Step& step) {
          const Value result = step.results[0];
          const auto& shown = step.get<Window>();
          return has_inputs(step, 0, 2) && step.inputs.any() && is_window_of(shown, result) &&
                 is_absent_or(step.inputs[0], result.type()) &&
                 is_absent_or(step.inputs[1], {result.dtype(), shown.shape});
        },
};

constinit const Operation primitives::concatenate{
    .name = "concatenate",
    .run =
        [](const Call& call, const Job& job) {
          const int axis = job.step->get<JoinedAxis>().axis - kMaxItemRank;
          const View to = with_item_axes(job.results[0], job.step->results[0].shape());
          Index first = 0;
          for (int i = 0; i < job.step->inputs.size(); ++i) {
            const ConstView part = with_item_axes(job.all_inputs[i], job.step->inputs[i].shape());
            assign(call, part, to.sliced(axis, first, part.shape()[axis]));
            first += part.shape()[axis];
          }
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      Values parts;
      for (const Value& x : at.inputs)
        parts.push_back(or_zeros(*x.graph, d[parts.size()], x.type()));
      return {lanewise::concatenate(parts, at.get<JoinedAxis>().axis)};
    },
    .transpose =
        [](const Step& step, const Values& g) {
          Values parts;
          for_each_place(step, [&](int, const Window& place) {
            parts.push_back(lanewise::window(g[0], place));
          });
          return parts;
        },
    .attribute = attribute_index<JoinedAxis>(),
    .is_valid =
        [](const Step& step) {
          const int axis = step.get<JoinedAxis>().axis;
          if (axis < 0 || axis >= kMaxItemRank) return false;
          ValueType part = step.results[0].type();
          Index rest = part.shape[axis];
          for (const Value& x : step.inputs) {
            if (!x) return false;
            rest -= part.shape[axis] = x.shape()[axis];
            if (x.type() != part) return false;
          }
          return rest == 0;
        },
};

constinit const Operation primitives::take{
    .name = "take",
    .run = [](const Call& call, const Job& job) { run_gather(call, job, false); },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {lanewise::scatter_add(g[0], step.inputs[1], step.inputs[0].shape())};
    },
    .is_valid =
        [](const Step& step) {
          return has_inputs(step, 2, 2) && takes_indices(step, step.results[0]);
        },
};

constinit const Operation primitives::scatter_add{
    .name = "scatter_add",
    .run =
        [](const Call& call, const Job& job) {
          const View& to = job.results[0];
          if (!is_half(to.dtype())) {
            assign(call, {}, to);
            return run_gather(call, job, true);
          }
          const Array sums = call.temporary(DType::float32, to.shape());  // to be rounded once
          assign(call, {}, sums);
          call.run(GatherTask{job.inputs[0], job.inputs[1], sums, true});
          assign(call, sums, to);
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {lanewise::take(g[0], step.inputs[1])};
    },
    .is_valid =
        [](const Step& step) {
          return has_inputs(step, 2, 2) && takes_indices(step, step.inputs[0]) &&
                 step.inputs[0].dtype() != DType::boolean;
        },
};

}  // namespace lanewise
