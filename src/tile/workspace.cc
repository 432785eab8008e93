#include "tile/workspace.h"

#include <cstring>

#include "program/replay.h"
#include "tile/loop.h"

namespace lanewise {
namespace {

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

/// Kernels want the two words of a number side by side, where a tile has them in two entries.
template <class R>
void move_pairs(const Entries& entries, Index count, std::byte* memory, bool joins) {
  const Index items = entries.bytes / Index{sizeof(R)};
  R* __restrict pairs = reinterpret_cast<R*>(memory);
  for (Index e = 0; e < count; e += 2, pairs += 2 * items) {
    R* __restrict const first = reinterpret_cast<R*>(entries[e]);
    R* __restrict const second = reinterpret_cast<R*>(entries[e + 1]);
    for (Index k = 0; k < items && joins; ++k)
      pairs[2 * k] = first[k], pairs[2 * k + 1] = second[k];
    for (Index k = 0; k < items && !joins; ++k)
      first[k] = pairs[2 * k], second[k] = pairs[2 * k + 1];
  }
}

}  // namespace

Workspace::Workspace(const TileCode& code)
    : code_(code),
      tile_{allocate(code.lowered.program.entries * code.stride), code.bytes, code.stride},
      frame_(allocate(code.frame_bytes())),
      calls_(code.lowered.calls.size()) {
  const Index word = size_of(code.lowered.program.real);
  for (const ssa::Array& x : code.lowered.program.arrays) {
    for (Index e = 0; e < std::ssize(x.bits) && x.place >= 0; ++e) {
      for (Index at = 0; at < code.bytes; at += word)
        std::memcpy(tile_[x.place + e] + at, &x.bits[e], word);
    }
  }
  for (const ssa::Segment& segment : code.segments) {
    if (const auto body = code.bodies.find(segment.call); body != code.bodies.end()) {
      calls_[segment.call].emplace_back(
          [this, run = loop_call(*this, *code.lowered.loops.at(segment.call), *body->second)] {
            run(items_);
          });
    } else if (segment.call >= 0) {
      bind_kernels(segment.call);
    }
  }
}

std::byte* Workspace::allocate(Index bytes) {
  return static_cast<std::byte*>(
      std::memset(memory_.emplace_back(allocate_aligned(bytes + 1)).get(), 0, bytes));
}

/// To a kernel, the tile is a batch with a stride of one word.
void Workspace::bind_kernels(int call) {
  const Step& step = *code_.lowered.calls[call];
  const ssa::Call& arrays = code_.lowered.program.calls[call];
  std::vector<std::function<void()>>& tasks = calls_[call];
  std::vector<std::function<void()>> afterwards;
  const Index word = size_of(code_.lowered.program.real);
  const auto view_of = [&](const Value& x, std::int32_t k, bool is_input) {
    const DType dtype = x.dtype() == DType::boolean ? code_.lowered.program.real : x.dtype();
    const Extents shape = x.node().shape;
    const Entries entries = entries_of(k);
    std::byte* data = entries.first;
    Index apart = word / size_of(dtype);
    Index next = entries.stride / size_of(dtype);
    if (size_of(dtype) > word) {
      data = allocate(array(k).size * entries.bytes), apart = 1, next = code_.items();
      with_real_of(word, [&]<class R>(R) {
        (is_input ? tasks : afterwards)
            .emplace_back(std::bind_front(move_pairs<R>, entries, array(k).size, data, is_input));
      });
    }
    const View view(data, dtype, {code_.items(), shape.rows(), shape.cols()},
                    {apart, shape.cols() * next, next});
    return x.is_transposed ? view.transposed() : view;
  };

  Job job(step.flags());
  job.step = &step;
  std::vector<ConstView> inputs;
  auto input = arrays.inputs.begin();
  for (const Value& x : step.inputs) inputs.emplace_back(x ? view_of(x, *input++, true) : View());
  std::copy_n(inputs.begin(), std::min<std::size_t>(inputs.size(), kEach), job.inputs.begin());
  job.all_inputs = inputs;
  for (int i = 0; i < step.results.size(); ++i) {
    const Value x = step.results[i];
    (x == step.info() ? job.status.info : job.results[i]) = view_of(x, arrays.results[i], false);
  }
  const Binder binder(code_.backend, tasks);
  const Context context{.backend = &binder, .allocate = [this](std::size_t bytes, Device) {
                          return memory_.emplace_back(allocate_aligned(bytes));
                        }};
  run_job(Call(step.operation->name, context, "its result", job.results[0]), *step.operation, job);
  tasks.insert(tasks.end(), afterwards.begin(), afterwards.end());
}

void Workspace::compute(bool shared, Index items, std::span<std::byte* const> addresses) {
  const TileCode& code = code_;
  const Index bytes = items * size_of(code.lowered.program.real);
  const std::size_t operands = code.lowered.operands.size();
  items_ = items;
  for (std::size_t k = 0; k < code.segments.size(); ++k) {
    const ssa::Segment& segment = code.segments[k];
    if (segment.is_shared != shared) continue;
    if (code.machine) {
      cpu::Segment* const function = code.machine->segments[k];
      const auto* const constants = static_cast<const std::byte*>(code.machine->constants.get());
      const Index frame_step = code.has_calls ? code.machine->frame_bytes : 0;
      for (Index pass = 0; pass * code.pass_bytes < bytes; ++pass)
        function(tile_.first + pass * code.pass_bytes, frame_ + pass * frame_step, constants,
                 addresses.data() + pass * operands);
    } else {
      code.kernels.interpret(code.lowered.program, segment, code.values.places.data(), tile_,
                             {frame_, code.bytes, code.bytes});
    }
    if (segment.call < 0) continue;
    for (const auto& task : calls_[segment.call]) task();
  }
}

}  // namespace lanewise
