#include "ops/common/lu.h"

namespace lanewise {

constinit const Operation ops::lu_unpack{
    .name = "lu_unpack",
    .inputs = {{"lu", "mn"}, kPivots},
    .results = {{.name = "p", .core = "mm", .optional = true},
                {.name = "l", .core = "mk", .optional = true},
                {.name = "u", .core = "kn", .optional = true}},
    .derive = derive_shorter_side,
    .failure = always<zero_pivot>,  // which has bad pivots reported
    .run =
        [](const Call& call, const Job& job) {
          const ConstView& lu = job.inputs[0];
          const ConstView& pivots = job.inputs[1];
          const auto& [p, l, u, none] = job.results;
          const Index k = pivots.rows();
          using Part = CopyTask::Part;
          if (l) call.run(CopyTask{lu.sliced(-1, 0, k), l, Part::lower, CopyTask::Diagonal::one});
          if (u) call.run(CopyTask{lu.sliced(-2, 0, k), u, Part::upper});
          if (p && k == 0) fill_with_identity(call, p);
          if (p && k > 0) call.run(PermuteTask{pivots, {}, p, true, job.status});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Index k = at.inputs[1].rows();
      return {Value(), masked(split_columns(d[0], k).first, kStrictlyLower),
              masked(split(d[0], k).first, kUpper)};
    },
};

LuParts<Shape> lu_unpack_shape(const Shape& lu, const Shape& pivots) {
  const auto shapes = infer(ops::lu_unpack, {&lu, &pivots});
  return {shapes[0], shapes[1], shapes[2]};
}

void lu_unpack(const ConstView& lu, const ConstView& pivots, const View& p, const View& l,
               const View& u, const Context& context) {
  execute(ops::lu_unpack, {lu, pivots}, {p, l, u}, {}, context);
}

LuParts<Array> lu_unpack(const ConstView& lu, const ConstView& pivots, const Context& context) {
  const auto parts = evaluate(ops::lu_unpack, {lu, pivots}, {}, context);
  return {parts[0], parts[1], parts[2]};
}

void lu_unpack_vjp(const ConstView& gl, const ConstView& gu, const View& glu,
                   const Context& context) {
  pull_back(ops::lu_unpack, {.cotangents = {ConstView(), gl, gu}, .gradients = {glu}}, {}, context);
}

}  // namespace lanewise
