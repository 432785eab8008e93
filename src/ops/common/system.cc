#include "ops/common/system.h"

#include "lanewise/backward_tasks.h"

namespace lanewise {
namespace {

using Form = SolveTask::Form;

/// Uninitialised factors and, if it needs them, n x 1 pivots for the matrices of a task.
SavedFactors<Array> room_for_factors(const Call& call, const SolveTask& task) {
  const Shape pivots = task.a.batch_shape().followed_by({task.a.rows(), 1});
  return {call.temporary(compute_type(task.a.dtype()), task.a.shape()),
          task.form == Form::general ? call.temporary(DType::int32, pivots) : Array()};
}

/// Returns the task that solves from the factors. Only Cholesky reports to `status`: an LU shows
/// its own zero pivots.
SolveTask factor_into(const Call& call, SolveTask task, const SavedFactors<View>& room,
                      const Status& status = {}) {
  if (task.form == Form::general) {
    call.run(
        LuTask{.a = task.a, .lu = room.factors, .pivots = room.pivots, .zeroes_lost_pivot = true});
    task.form = Form::lu;
    task.pivots = room.pivots;
  } else {
    call.run(
        CholeskyTask{.a = task.a, .l = room.factors, .status = status, .zeroes_lost_pivot = true});
    task.form = Form::cholesky;
  }
  task.a = room.factors;
  return task;
}

/// Factors each of the `distinct` matrices once, a slab at a time, and solves from the factors.
void solve_factored(const Call& call, const SolveTask& task, const ConstView& distinct,
                    const SavedFactors<View>& saved) {
  const Index n = distinct.rows();
  const Index limit = call.slab_limit(n * n * size_of(compute_type(distinct.dtype())));
  const bool in_place = saved.factors && saved.factors.shape() == distinct.shape();
  for_each_slab(distinct.batch_shape(), limit, [&](const Slab& slab) {
    SolveTask part = slab.of(task);
    part.a = slab.of(distinct);
    const SavedFactors<View> kept{slab.of(saved.factors), slab.of(saved.pivots)};
    const auto own = in_place ? SavedFactors<Array>() : room_for_factors(call, part);
    const auto room = in_place ? kept : SavedFactors<View>{own.factors, own.pivots};
    if (task.form == Form::general) {
      call.run(factor_into(call, part, room));
    } else {
      // A failed factor is NaN, and so are its solutions; only the factorisation knows why.
      const Array minors = call.temporary(DType::int32, slab.shape().followed_by({1, 1}));
      const Status status = std::exchange(part.status, {});
      call.run(factor_into(call, part, room, {minors, status.flags}));
      if (status.info) call.run(CopyTask{.from = minors, .to = status.info});
    }
    if (kept.factors && !in_place) call.run(CopyTask{room.factors, kept.factors});
    if (kept.pivots && !in_place) call.run(CopyTask{room.pivots, kept.pivots});
  });
}

/// With no right-hand side there is no result, but the matrix still fails or not.
void report_only(const Call& call, const SolveTask& task) {
  const Index n = task.a.rows();
  const Index limit = call.slab_limit(n * size_of(task.x.dtype()));
  for_each_slab(task.x.batch_shape(), limit, [&](const Slab& slab) {
    const Array zeros = call.temporary(task.x.dtype(), {n, 1});
    const Array unused = call.temporary(task.x.dtype(), slab.shape().followed_by({n, 1}));
    call.run(CopyTask{.to = zeros});
    SolveTask probe = slab.of(task);
    probe.b = zeros;
    probe.x = unused;
    call.run(probe);
  });
}

/// Turns a task that describes `a` alone into one for the systems that the flags ask for.
void orient(SolveTask& matrix, const Flags& flags) {
  if (flags.trans == Trans::adjoint) matrix.a = matrix.a.conjugated();
  if (!solves_transpose(flags)) return;
  switch (matrix.form) {
    case Form::general:
    case Form::lu: matrix.transposed = !matrix.transposed; break;
    case Form::positive_definite:
    case Form::cholesky: matrix.a = matrix.a.conjugated(); break;  // Hermitian: aᵀ = conj(a)
    case Form::lower:
    case Form::upper:
      matrix.a = matrix.a.transposed();
      matrix.form = matrix.form == Form::lower ? Form::upper : Form::lower;
      break;
  }
}

}  // namespace

void run_solver(const Call& call, SolveTask task, const ConstView& b, const Job& job) {
  orient(task, job.flags);
  task.b = as_columns(b, job.flags);
  task.x = as_columns(job.results[0], job.flags);
  task.status = job.status;
  if (task.x.rows() == 0) return;
  if (task.x.cols() == 0) return report_only(call, task);
  if (task.form == Form::general || task.form == Form::positive_definite) {
    if (is_shared(task.a, task.x) || job.results[1]) {
      return solve_factored(call, task, distinct_matrices(task.a),
                            {job.results[1], job.results[2]});
    }
  }
  call.run(task);
}

bool try_solver_backward(const Call& call, SolveTask system, const Pullback& stacks,
                         const Flags& flags) {
  orient(system, flags);
  if (stacks.results[1]) {
    system.form = is_general(flags) ? Form::lu : Form::cholesky;
    system.a = stacks.results[1];
    system.pivots = stacks.results[2];
  }
  const ConstView& x = stacks.results[0];
  const View& ga = stacks.gradients[0];
  if (!system.a || !x || !ga) return false;
  if (is_shared(system.a, x)) return false;
  const bool flipped = solves_transpose(flags) && !system.transposed;
  if (!call.try_run(SolveVjpTask{
          system.form, system.a, system.pivots, as_columns(x, flags),
          as_columns(stacks.cotangents[0], flags), flipped ? ga.transposed() : ga,
          as_columns(stacks.gradients[1], flags), system.transposed, system.unit_diagonal})) {
    return false;
  }
  if (flags.trans == Trans::adjoint && is_complex(ga.dtype())) {
    call.run(CombineTask{.first = ConstView(ga).conjugated(), .to = ga});
  }
  return true;
}

bool try_factored_backward(const Call& call, SolveTask system, const Pullback& stacks,
                           const View& ga, const Flags& flags) {
  const int last = system.form == Form::lu ? 2 : 1;
  const ConstView& b = stacks.inputs[last];
  const ConstView& g = stacks.cotangents[0];
  if (!system.a || !b || !ga || is_shared(system.a, g)) return false;
  if (system.form == Form::lu && !system.pivots) return false;
  orient(system, flags);
  if (!call.try_run(FactoredVjpTask{
          system.form, system.a, system.pivots, as_columns(b, flags), as_columns(g, flags), ga,
          as_columns(stacks.gradients[last], flags), system.transposed})) {
    return false;
  }
  if (system.a.is_conjugated() != stacks.inputs[0].is_conjugated()) {
    call.run(CombineTask{.first = ConstView(ga).conjugated(), .to = ga});
  }
  return true;
}

Value residual(const Value& da, const Value& x, const Value& db, const Flags& flags) {
  return db - (flags.left ? apply(flags.trans, da) * x : x * apply(flags.trans, da));
}

Values transpose_solver(const Step& step, const Values& g) {
  const int b = step.operation->inputs.size() - 1;
  Values operands = step.inputs;
  operands.set(b, g[0]);
  if (step.flags().trans == Trans::transpose) operands.set(0, operands[0].conjugated());
  Flags flags = step.flags();
  flags.trans = flags.trans == Trans::none ? Trans::adjoint : Trans::none;
  Values found{};
  found.set(b, (*step.operation)(operands, flags)[0]);
  return found;
}

}  // namespace lanewise
