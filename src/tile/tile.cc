#include "tile/tile.h"

#include <cstring>
#include <numeric>

#include "backends/any_element.h"
#include "ir/primitives.h"
#include "program/replay.h"

namespace lanewise {
namespace {

template <class Visit>
void with_real_of(Index bytes, Visit visit) {
  bytes == sizeof(double) ? visit(double{}) : visit(float{});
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

Tile::Tile(const TileCode& code)
    : code_(code),
      arguments_(code.lowered.graph->arguments.size()),
      word_(size_of(code.lowered.program.real)),
      tile_{allocate(code.lowered.program.entries * code.stride), code.bytes, code.stride},
      sums_{nullptr, code.bytes, code.bytes},
      frame_(allocate(code.frame_bytes())),
      addresses_(code.lowered.operands.size() * (code.bytes / code.pass_bytes)),
      calls_(code.lowered.calls.size()) {
  Index sums = 0;
  for (const std::int32_t k : code.lowered.operands) {
    if (staged_.size() >= arguments_ && is_shared(staged_.size())) sums += array(k).size;
    const bool is_streamed = array(k).role == ssa::Array::Role::streamed;
    staged_.push_back(is_streamed ? allocate(array(k).size * code.pass_bytes + ssa::kBlockBytes)
                                  : nullptr);
  }
  sums_.first = allocate(sums * code.bytes);
  for (const ssa::Array& x : code.lowered.program.arrays) {
    for (Index e = 0; e < std::ssize(x.bits) && x.place >= 0; ++e) {
      for (Index at = 0; at < code.bytes; at += word_)
        std::memcpy(tile_[x.place + e] + at, &x.bits[e], word_);
    }
  }
  for (const ssa::Segment& segment : code.segments) {
    if (segment.call >= 0) bind(segment.call);
  }
}

std::byte* Tile::allocate(Index bytes) {
  return static_cast<std::byte*>(
      std::memset(memory_.emplace_back(allocate_aligned(bytes + 1)).get(), 0, bytes));
}

/// To a kernel, the tile is a batch with a stride of one word.
void Tile::bind(int call) {
  const Step& step = *code_.lowered.calls[call];
  const ssa::Call& arrays = code_.lowered.program.calls[call];
  std::vector<std::function<void()>>& tasks = calls_[call];
  std::vector<std::function<void()>> afterwards;
  const auto view_of = [&](const Value& x, std::int32_t k, bool is_input) {
    const DType dtype = x.dtype() == DType::boolean ? code_.lowered.program.real : x.dtype();
    const Extents shape = x.node().shape;
    const Entries entries = entries_of(k);
    std::byte* data = entries.first;
    Index apart = word_ / size_of(dtype);
    Index next = entries.stride / size_of(dtype);
    if (size_of(dtype) > word_) {
      data = allocate(array(k).size * entries.bytes), apart = 1, next = code_.items();
      with_real_of(word_, [&]<class R>(R) {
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

void Tile::move(const ItemRun& run, const Entries& entries, bool loads) const {
  if (run.dtype == code_.lowered.program.real && run.offsets == nullptr)
    return (loads ? code_.kernels.load : code_.kernels.store)(run, entries);
  const Index size = size_of(run.dtype);
  with_real_of(std::min(size, word_), [&]<class Part>(Part) {  // little-endian
    const Index parts = size / Index{sizeof(Part)};
    for (Index item = 0; item < (loads ? entries.bytes / word_ : run.count); ++item) {
      Part* const matrix =
          static_cast<Part*>(run.data) + parts * run.offset_of(std::min(item, run.count - 1));
      std::byte* held = entries.first + item * word_;
      for (Index i = 0; i < run.rows; ++i) {
        for (Index j = 0; j < run.cols; ++j) {
          Part* const given = matrix + parts * (i * run.row_stride + j * run.col_stride);
          for (Index part = 0; part < parts; ++part, held += entries.stride)
            loads ? std::memcpy(held, given + part, sizeof(Part))
                  : std::memcpy(given + part, held, sizeof(Part));
        }
      }
    }
  });
}

void Tile::load(bool shared, const TileItems& items, Index passes) {
  for (std::size_t i = 0; i < arguments_; ++i) {
    const ssa::Array& x = array(code_.lowered.operands[i]);
    if (staged_[i] != nullptr || is_shared(i) != shared || x.place < 0 || x.size == 0) continue;
    move(items.operands[i], {tile_[x.place], passes * code_.pass_bytes, tile_.stride}, true);
  }
}

/// The last pass of a run works on copies of the streamed operands, since it would go beyond them.
void Tile::aim(const TileItems& items, Index passes) {
  const std::size_t count = staged_.size();
  for (std::size_t i = 0; i < count; ++i) {
    if (code_.lowered.layouts[i] != OperandLayout::dense) continue;
    const Index size = array(code_.lowered.operands[i]).size;
    auto* const data = static_cast<std::byte*>(items.operands[i].data);
    for (Index pass = 0; pass < passes; ++pass)
      addresses_[pass * count + i] = data + pass * size * code_.pass_bytes;
    if (items.continues || staged_[i] == nullptr) continue;
    addresses_[(passes - 1) * count + i] = staged_[i];
    const Index lanes = code_.pass_bytes / word_;
    for (Index lane = 0; lane < lanes && i < arguments_; ++lane) {
      const Index item = std::min((passes - 1) * lanes + lane, items.count - 1);
      std::memcpy(staged_[i] + lane * size * word_, data + item * size * word_, size * word_);
    }
  }
}

void Tile::compute(bool shared, Index passes) {
  const TileCode& code = code_;
  for (std::size_t k = 0; k < code.segments.size(); ++k) {
    const ssa::Segment& segment = code.segments[k];
    if (segment.is_shared != shared) continue;
    if (code.machine) {
      cpu::Segment* const function = code.machine->segments[k];
      const auto* const constants = static_cast<const std::byte*>(code.machine->constants.get());
      const Index frame_step = code.has_calls ? code.machine->frame_bytes : 0;
      for (Index pass = 0; pass < passes; ++pass)
        function(tile_.first + pass * code.pass_bytes, frame_ + pass * frame_step, constants,
                 &addresses_[pass * staged_.size()]);
    } else {
      code.kernels.interpret(code.lowered.program, segment, code.values.places.data(), tile_,
                             {frame_, code.bytes, code.bytes});
    }
    if (segment.call < 0) continue;
    for (const auto& task : calls_[segment.call]) task();
  }
}

void Tile::prepare(std::uint64_t call, const TileItems& items) {
  if (std::exchange(prepared_for_, call) == call) return;
  load(true, items, code_.bytes / code_.pass_bytes);
  compute(true, code_.bytes / code_.pass_bytes);
}

std::int32_t Tile::status_word(Index entry, Index item) const {
  std::int32_t low = 0;
  std::memcpy(&low, entries_of(code_.lowered.status)[entry] + item * word_, sizeof low);
  return low;
}

std::int32_t Tile::run(const TileItems& items, std::vector<Index>& doubted) {
  const Index lanes = code_.pass_bytes / word_;
  const Index passes = (items.count + lanes - 1) / lanes;
  load(false, items, passes);
  aim(items, passes);
  compute(false, passes);

  std::int32_t alarms = 0;
  if (code_.lowered.status >= 0) {
    const auto* const words =
        reinterpret_cast<const std::int32_t*>(entries_of(code_.lowered.status).first);
    alarms = std::accumulate(words, words + items.count * word_ / 4, 0, std::bit_or());
  }
  Entries totals = sums_;
  for (std::size_t i = arguments_; i < staged_.size(); ++i) {
    const ssa::Array& x = array(code_.lowered.operands[i]);
    if (is_shared(i)) {
      add_to_sums(totals, tile_.from(x.place), x.size, items.count, alarms);
      totals = totals.from(x.size);
    } else if (staged_[i] == nullptr && x.size > 0) {
      move(items.operands[i], {tile_[x.place], passes * code_.pass_bytes, tile_.stride}, false);
    } else if (staged_[i] != nullptr && !items.continues) {
      const Index done = (passes - 1) * lanes;
      std::memcpy(static_cast<std::byte*>(items.operands[i].data) + done * x.size * word_,
                  staged_[i], (items.count - done) * x.size * word_);
    }
  }
  return alarms != 0 || items.info != nullptr ? report(items, alarms, doubted) : 0;
}

void Tile::add_to_sums(const Entries& totals, const Entries& terms, Index size, Index count,
                       std::int32_t alarms) const {
  const bool has_doubts = (alarms & Lowered::kDoubted) != 0;
  if (count == code_.items() && !has_doubts) return code_.kernels.add(totals, terms, size);
  with_real_of(word_, [&]<class R>(R) {
    for (Index item = 0; item < count; ++item) {
      if (has_doubts && status_word(0, item) == Lowered::kDoubted) continue;
      for (Index e = 0; e < size; ++e)
        reinterpret_cast<R*>(totals[e])[item] += reinterpret_cast<R*>(terms[e])[item];
    }
  });
}

std::int32_t Tile::report(const TileItems& items, std::int32_t alarms,
                          std::vector<Index>& doubted) const {
  const std::span outputs = items.operands.subspan(arguments_);
  std::int32_t flags = 0;
  for (Index item = 0; item < items.count; ++item) {
    const std::int32_t alarm = alarms != 0 ? status_word(0, item) : 0;
    if (alarm == Lowered::kDoubted) {
      doubted.push_back(item);
      continue;
    }
    flags |= alarm;
    if (items.info != nullptr)
      static_cast<std::int32_t*>(items.info->data)[items.info->offset_of(item)] =
          alarm != 0 ? status_word(1, item) : 0;
    for (int i = 0; i < std::ssize(outputs) && alarm != 0; ++i) {
      const double mark = failed_value(code_.lowered.graph->outputs[i].dtype());
      for_each_entry(outputs[i], item, [&](Index offset) {
        store_as(outputs[i].dtype, outputs[i].data, offset, mark);
      });
    }
  }
  return flags;
}

void Tile::drain(std::span<double> totals) {
  with_real_of(word_, [&]<class R>(R) {
    for (Index e = 0; e < std::ssize(totals); ++e) {
      std::array<double, 2> sums{};
      R* const terms = reinterpret_cast<R*>(sums_[e]);
      for (Index item = 0; item < code_.items(); ++item)
        sums[item % 2] += std::exchange(terms[item], 0);
      totals[e] += sums[0] + sums[1];
    }
  });
}

}  // namespace lanewise
