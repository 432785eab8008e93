// The primitives that choose between values, report failures or steer derivatives.
#include "ir/entries.h"

namespace lanewise {
namespace {

/// Keeps or clears whole matrices. CombineTask does that at next to no cost in place, and is all
/// that a back end needs for the gradient of a single call.
void mask_items(const Call& call, const ConstView& condition, const ConstView& x, const View& to) {
  const Array gate =
      is_complex(to.dtype()) ? call.temporary(to.dtype(), condition.shape()) : Array();
  if (gate) {
    call.run(CopyTask{.to = gate});
    call.run(CopyTask{condition, real_parts<std::byte>(gate)});
  }
  call.run(CombineTask{.first = x, .gate = gate ? gate : condition, .to = to});
}

void run_where(const Call& call, const Job& job) {
  const auto& [condition, x, y, none] = job.inputs;
  const View& to = job.results[0];
  const DType real = real_type(compute_type(to.dtype()));
  if (!y && condition.rows() * condition.cols() == 1 && is_floating(real) &&
      condition.dtype() == real) {
    return mask_items(call, condition, x, to);
  }
  const ConstView each =
      condition.broadcast_to(condition.batch_shape().followed_by({to.rows(), to.cols()}));
  for_each_part(call, x, y, to, [&](const ConstView& yes, const ConstView& no, const View& part) {
    call.run(MapTask{EntryFunction::where, each, yes, no, part});
  });
}

/// Counts the inputs that have an entry other than zero, each of which lets a 1 through its gate.
void run_any_nonzero(const Call& call, const Job& job) {
  const View& total = job.results[0];
  for (const ConstView& x : job.all_inputs) {
    const bool is_first = &x == job.all_inputs.data();
    const DType dtype = compute_type(x.dtype());
    const Array one = call.temporary(dtype, {1, 1});
    const Array own =
        is_first && dtype == total.dtype() ? Array() : call.temporary(dtype, total.shape());
    call.run(CopyTask{.to = one, .diagonal = CopyTask::Diagonal::one});
    call.run(CombineTask{.first = one, .gate = x, .to = own ? own : total});
    if (!own) continue;
    const ConstView found = real_parts<const std::byte>(own);
    const ConstView before = is_first ? View() : total;
    if (found.dtype() == total.dtype()) {
      call.run(CombineTask{.first = found, .second = before, .to = total});
    } else {
      call.run(MapTask{EntryFunction::add, found, before, {}, total});
    }
  }
}

bool is_one_int32(const Value& x) { return is_absent_or(x, {DType::int32}); }

/// Whether each of two regions takes the step's inputs, and gives the type of its result.
bool has_two_forms(const Step& step) {
  const auto same_type = [](const Value& x, const Value& y) { return y && x.type() == y.type(); };
  return step.regions.size() == 2 && std::ranges::all_of(step.regions, [&](const Region& region) {
           return std::ranges::equal(region->arguments, step.inputs, same_type) &&
                  region->outputs.size() == 1 && same_type(step.results[0], region->outputs[0]);
         });
}

}  // namespace

constinit const Operation primitives::where{
    .name = "where",
    .run = run_where,
    .linear = 6,
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Value condition = step.inputs[0];
      return {Value(), lanewise::where(condition, g[0]), lanewise::where(condition, {}, g[0])};
    },
    .is_valid =
        [](const Step& step) {
          const Value condition = step.inputs[0];
          const ValueType type = step.results[0].type();
          return has_inputs(step, 1, 3) && (step.inputs[1] || step.inputs[2]) &&
                 !is_complex(condition.dtype()) &&
                 (condition.size() == 1 || condition.shape() == type.shape) &&
                 is_absent_or(step.inputs[1], type) && is_absent_or(step.inputs[2], type);
        },
};

constinit const Operation primitives::any_nonzero{
    .name = "any_nonzero",
    .run = run_any_nonzero,
    .is_valid =
        [](const Step& step) {
          const auto fits = [](const Value& x) { return x && is_floating(x.dtype()); };
          return !step.inputs.empty() && std::ranges::all_of(step.inputs, fits) &&
                 step.results[0].type() == ValueType{step.results[0].graph->real};
        },
};

constinit const Operation primitives::first_failure{
    .name = "first_failure",
    .run =
        [](const Call& call, const Job& job) {
          call.run(CopyTask{job.inputs[0], job.results[0]});
          call.run(FirstFailureTask{job.results[0], job.inputs[1],
                                    job.step->get<InfoOffset>().offset, job.status.flags});
        },
    .attribute = attribute_index<InfoOffset>(),
    .is_valid =
        [](const Step& step) {
          return has_inputs(step, 0, 2) && step.inputs[1] && is_one_int32(step.results[0]) &&
                 std::ranges::all_of(step.inputs, is_one_int32);
        },
};

constinit const Operation primitives::stop_gradient{
    .name = "stop_gradient",
    .view = [](const ConstView& x, const Step&) { return x; },
    .is_valid =
        [](const Step& step) {
          return has_inputs(step, 1, 1) && step.results[0].type() == step.inputs[0].type();
        },
};

// It has the value of its first region, and the derivatives of its second. It is inlined to run.
constinit const Operation primitives::custom_rule{.name = "custom_rule", .is_valid = has_two_forms};

// It has the value of its first region too. With that as its first argument the second is zero, and
// the derivatives are those that keep it so.
constinit const Operation primitives::implicit_root{
    .name = "implicit_root",
    .is_valid =
        [](const Step& step) {
          const Value x = step.results[0];
          return has_two_forms(step) && step.inputs[0] && step.inputs[0].type() == x.type() &&
                 is_floating(x.dtype()) && !is_complex(x.dtype()) && x.size() <= kMostUnknowns;
        },
};

}  // namespace lanewise
