// Functions of eigenvalues. The eigensolver before them sets the time, so these are plain loops.
#include "backends/cpu/simd/schedule.h"
#include "backends/divided_differences.h"

namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
void spectrum_chunk(const SpectrumTask& task, const Chunk& chunk) {
  const Spectrum<T> spectrum(task);
  const Reporter reporter(task.status, chunk);
  const auto x = chunk.of<T>(task.x);
  const auto y = task.y ? chunk.of<T>(task.y) : x;
  const auto w = chunk.of<RealOf<T>>(task.w);
  const auto results = chunk.of<T>(task.to);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const auto values = [matrix](const Strided<const T>& run) {
      return [one = run.from(matrix)](Index i, Index j) { return one.value(i, j); };
    };
    const auto to = results.from(matrix);
    reporter.report(matrix, spectrum.apply(values(x), w.from(matrix), values(y), to), results);
  }
}

void run(const SpectrumTask& task, const Context& context) {
  constexpr double kScalarWork = 30;  // for an entry or a term, in vector multiply-adds
  const double terms = task.order == 2 ? product_work(task.x, task.y) : area(task.x);
  const Cost cost{task.to.dtype(), kScalarWork * terms, 2 * area(task.x)};
  with_compute_type(cost.dtype,
                    [&]<class T>(T) { run_chunks(spectrum_chunk<T>, task, cost, context); });
}

}  // namespace

void add_spectrum(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
