#include "tile/interpreter.h"

#include <numeric>

#include "backends/any_element.h"
#include "program/replay.h"

namespace lanewise {
namespace {

using Kind = Instruction::Kind;
constexpr Index kLine = 64;

template <class Visit>
void with_real(DType real, Visit visit) {
  real == DType::float64 ? visit(double{}) : visit(float{});
}

/// Takes tasks to run them later, and many times.
class Binder final : public Backend {
 public:
  Binder(const TiledBackend& host, std::vector<std::function<void()>>& bound)
      : host_(host), bound_(bound) {}

  [[nodiscard]] std::string_view name() const override { return host_.name(); }
  [[nodiscard]] bool run_any(const AnyTask& task, const Context& /*context*/) const override {
    return static_cast<bool>(bound_.emplace_back(host_.bound(task)));
  }

 private:
  const TiledBackend& host_;
  std::vector<std::function<void()>>& bound_;
};

/// Goes through the next tile's part of each operand that lies end to end, a few lines at a time.
class Lookahead {
 public:
  explicit Lookahead(const TileItems& items)
      : runs_(items.arguments.data(),
              items.continues ? items.arguments.size() + items.results.size() : 0) {}

  void fetch(Index lines) {
    while (lines > 0 && (next_ < end_ || advance())) {
      for (; lines > 0 && next_ < end_; --lines, next_ += kLine) __builtin_prefetch(next_, 0, 2);
    }
  }

 private:
  bool advance() {
    for (; !runs_.empty() && next_ >= end_; runs_ = runs_.subspan(1)) {
      const ItemRun& run = runs_.front();
      if (run.batch_stride != run.rows * run.cols) continue;
      const Index bytes = run.count * run.batch_stride * size_of(run.dtype);
      next_ = static_cast<const std::byte*>(run.data) + bytes;
      end_ = next_ + bytes;
    }
    return next_ < end_;
  }

  std::span<const ItemRun> runs_;
  const std::byte *next_ = nullptr, *end_ = nullptr;
};

}  // namespace

Interpreter::Interpreter(const TileCode& code)
    : code_(code),
      memory_(allocate_aligned(std::max<Index>(code.plan.entries, 1) * code.bytes)),
      calls_(code.plan.calls.size()) {
  const TilePlan& plan = code.plan;
  const TileKernels& kernels = code.kernels;
  with_real(code.real, [&]<class R>(R) {
    for (const auto& [offset, value] : plan.constants)
      std::ranges::fill(entry<R>(offset), static_cast<R>(value));
  });
  Index moved = 0;
  for (const Instruction& x : std::span(plan.instructions).subspan(plan.shared)) {
    if (x.kind == Kind::load || x.kind == Kind::store) moved += x.rows * code.bytes / kLine + 1;
  }
  Index cost = 0;
  for (const Instruction& x : plan.instructions) {
    const TileKernel kernel = x.kind == Kind::map ? kernels.maps.at(static_cast<int>(x.function))
                              : x.kind == Kind::product    ? kernels.product
                              : x.kind == Kind::separate   ? kernels.separate
                              : x.kind == Kind::interleave ? kernels.interleave
                                                           : nullptr;
    const Index before = moved * cost / code.cost;
    if (std::ssize(steps_) >= plan.shared) cost += x.cost();
    steps_.push_back({kernel,
                      {&plan.table[x.first], x.rows, x.cols, x.depth, x.adds, x.alpha},
                      &x,
                      moved * cost / code.cost - before});
    if (x.kind == Kind::call) bind(x);
  }
}

/// An entry's items are consecutive, so to a kernel the tile is a batch with a stride of 1.
void Interpreter::bind(const Instruction& instruction) {
  const KernelCall& step = code_.plan.calls[instruction.subject];
  const Index* first = &code_.plan.table[instruction.first];
  const auto next_view = [&](const Placed& x) {
    const auto stride = [&](Index entries) { return entries * code_.bytes / size_of(x.dtype); };
    return View(tile() + *first++, x.dtype, {code_.items, x.rows, x.cols},
                {1, stride(x.row_step), stride(x.col_step)});
  };
  Job job(step.step->flags());
  job.step = step.step;
  for (std::size_t i = 0; i < step.results.size(); ++i) {
    const bool is_info = step.has_info && i + 1 == step.results.size();
    (is_info ? job.status.info : job.results[i]) = next_view(step.results[i]);
  }
  std::vector<ConstView> inputs;
  inputs.reserve(step.inputs.size());
  for (const auto& x : step.inputs) inputs.emplace_back(x ? next_view(*x) : View());
  std::copy_n(inputs.begin(), std::min<std::size_t>(inputs.size(), kEach), job.inputs.begin());
  job.all_inputs = inputs;

  const Binder binder(code_.backend, calls_[instruction.subject]);
  const Context context{.backend = &binder, .allocate = [this](std::size_t bytes, Device) {
                          return temporaries_.emplace_back(allocate_aligned(bytes));
                        }};
  const Operation& operation = *step.step->operation;
  run_job(Call(operation.name, context, "its result", job.results[0]), operation, job);
}

void Interpreter::check(const Prepared& prepared) {
  const std::span<const std::int32_t> found = entry<std::int32_t>(prepared.step.entries[0]);
  if (std::reduce(found.begin(), found.end(), 0, std::bit_or()) == 0) return;
  if (so_far_.flags == 0) {
    so_far_.info.assign(code_.items, 0);
    so_far_.checks.assign(code_.items, std::numeric_limits<Index>::max());
  }
  const Index place = prepared.instruction->first;  // shared checks run first, wherever they stand
  for (Index item = 0; item < code_.items; ++item) {
    if (found[item] == 0) continue;
    so_far_.flags |= found[item] < 0 ? Status::kBadPivots : Status::kFailed;
    if (so_far_.checks[item] < place) continue;
    so_far_.info[item] = offset_info(found[item], prepared.instruction->subject);
    so_far_.checks[item] = place;
  }
}

void Interpreter::move_items(const ItemRun& run, Index offset, bool loads) const {
  const auto move = [&]<class Bits>(Bits) {
    const Index places = Index{sizeof(Bits)} > size_of(code_.real) ? 2 : 1;
    for (Index e = 0; e < run.rows * run.cols; ++e) {
      const std::span<Bits> held = entry<Bits>(offset + e * places * code_.bytes);
      Bits* const first = static_cast<Bits*>(run.data) + e / run.cols * run.row_stride +
                          e % run.cols * run.col_stride;
      for (Index item = 0; item < (loads ? code_.items : run.count); ++item) {
        Bits* const given = first + std::min(item, run.count - 1) * run.batch_stride;
        loads ? std::memcpy(&held[item], given, sizeof(Bits))
              : std::memcpy(given, &held[item], sizeof(Bits));
      }
    }
  };
  size_of(run.dtype) == sizeof(std::uint64_t) ? move(std::uint64_t{}) : move(std::uint32_t{});
}

void Interpreter::perform(const Prepared& prepared, const TileItems& items) {
  const Index base = reinterpret_cast<Index>(tile());
  if (prepared.kernel != nullptr) return prepared.kernel(prepared.step, base, code_.bytes);
  const Instruction& instruction = *prepared.instruction;
  const Index* const entries = prepared.step.entries;
  switch (instruction.kind) {
    case Kind::load:
    case Kind::store: {
      const bool loads = instruction.kind == Kind::load;
      const ItemRun& run = (loads ? items.arguments : items.results)[instruction.subject];
      if (run.dtype != code_.real) return move_items(run, entries[0], loads);
      return (loads ? code_.kernels.load : code_.kernels.store)(run, tile() + entries[0],
                                                                code_.bytes);
    }
    case Kind::call:
      for (const auto& task : calls_[instruction.subject]) task();
      return;
    case Kind::check: return check(prepared);
    default:
      if (items.count == code_.items) {
        return code_.kernels.maps[static_cast<int>(EntryFunction::add)](prepared.step, base,
                                                                        code_.bytes);
      }
      with_real(code_.real, [&]<class R>(R) {  // the spare places must not count
        for (Index e = 0; e < instruction.rows; ++e) {
          const std::span<R> terms = entry<R>(entries[Index{2} * instruction.rows + e]);
          for (Index item = 0; item < items.count; ++item)
            entry<R>(entries[e])[item] += terms[item];
        }
      });
  }
}

void Interpreter::prepare(std::uint64_t call, const TileItems& items) {
  if (prepared_for_ == call) return;
  so_far_.flags = 0;
  for (const Prepared& step : std::span(steps_).first(code_.plan.shared)) perform(step, items);
  shared_ = so_far_;
  prepared_for_ = call;
}

std::int32_t Interpreter::run(const TileItems& items) {
  if (so_far_.flags != 0) so_far_ = shared_;
  Lookahead ahead(items);
  for (const Prepared& step : std::span(steps_).subspan(code_.plan.shared)) {
    ahead.fetch(step.fetched_lines);
    perform(step, items);
  }
  return so_far_.flags;
}

void Interpreter::drain(std::span<double> totals) {
  auto total = totals.begin();
  for (const Prepared& prepared : steps_) {
    if (total == totals.end()) return;
    if (prepared.instruction->kind != Kind::accumulate) continue;
    with_real(code_.real, [&]<class R>(R) {
      for (const Index offset : std::span(prepared.step.entries, prepared.step.rows)) {
        std::array<double, 2> sums{};
        const std::span<R> terms = entry<R>(offset);
        for (std::size_t item = 0; item < terms.size(); ++item)
          sums[item % 2] += std::exchange(terms[item], 0);
        *total++ += sums[0] + sums[1];
      }
    });
  }
}

}  // namespace lanewise
