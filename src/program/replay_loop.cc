// Replays a loop's body once for each trip that any item of the slab makes.
#include "core/pool.h"
#include "ir/loops.h"
#include "program/replay.h"

namespace lanewise {
namespace {

/// Dense memory for a value of each item, and so for its slices.
class Sliced {
 public:
  Sliced(const Call& call, const Shape& batch, const Value& slice, Index length)
      : slice_(slice.shape()),
        memory_(call.temporary(slice.dtype(), batch.followed_by({1, length * slice.size()}))) {
    assign(call, {}, memory_);
  }

  [[nodiscard]] View operator[](Index trip) const {
    return part(slice_.rows(), slice_.cols(), trip * slice_.size());
  }
  [[nodiscard]] View like(const ConstView& x) const { return part(x.rows(), x.cols(), 0); }

 private:
  [[nodiscard]] View part(Index rows, Index cols, Index first) const {
    return View(memory_).restrided(memory_.batch_shape().followed_by({rows, cols}),
                                   memory_.strides().without_last(2).followed_by({cols, 1}), first);
  }

  Extents slice_;
  Array memory_;
};

/// Of integers or booleans. On a GPU this waits for them.
Index largest(const Call& call, const ConstView& x) {
  const Array dense = call.temporary(DType::int64, x.shape());
  assign(call, x, dense);
  const Array host = call.downloaded(dense);
  return std::ranges::max(std::span(host.data_as<std::int64_t>(), host.size()));
}

}  // namespace

void replay_loop(const Call& call, const Step& loop, std::span<const ConstView> inputs,
                 std::span<const View> results) {
  const auto& form = loop.get<Loop>();
  const Graph& body = body_of_loop(loop);
  const Shape batch = results[0].batch_shape();
  std::vector<Sliced> operands, outputs;  // a carry has two slices, which take turns
  for (int i = 0; i < form.carries + form.sequences; ++i) {
    const bool is_carry = i < form.carries;
    const View to = operands
                        .emplace_back(call, is_carry ? batch : inputs[i].batch_shape(),
                                      body.arguments[i], is_carry ? 2 : form.length)
                        .like(inputs[i]);
    assign(call, inputs[i], to);
  }
  for (int i = form.carries; i < std::ssize(results); ++i)
    outputs.emplace_back(call, batch, body.outputs[i], form.length);

  const bool has_count = static_cast<bool>(count_of_loop(loop));
  const Index trips = has_count ? std::min(largest(call, inputs.back()), form.length) : form.length;
  const Array number = call.temporary(DType::int64, {1, 1});
  std::vector<ConstView> given(inputs.begin(), inputs.begin() + form.operands());
  given.push_back(number);
  std::vector<View> found(results.size());
  Index made = 0;
  for (; made < trips && (!form.stops || largest(call, operands[0][made % 2]) != 0); ++made) {
    const Index trip = form.reverse ? trips - 1 - made : made;
    const auto literal = static_cast<double>(trip);
    if (has_count) call.run(LiteralTask{&literal, number});
    for (int i = 0; i < std::ssize(operands); ++i)
      given[i] = operands[i][i < form.carries ? made % 2 : trip];
    for (int i = 0; i < std::ssize(found); ++i)
      found[i] = i < form.carries ? operands[i][1 - made % 2] : outputs[i - form.carries][trip];
    replay(call, body, batch, given, found, {});
    parallel_for({1, &call.context().interrupted}, 1, [](Index) { poll(); });
  }
  for (int i = 0; i < std::ssize(results); ++i) {
    const View& to = results[i];
    assign(call, i < form.carries ? operands[i][made % 2] : outputs[i - form.carries].like(to), to);
  }
}

}  // namespace lanewise
