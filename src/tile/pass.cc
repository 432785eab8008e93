#include "tile/pass.h"

#include "core/contract.h"
#include "ir/primitives.h"

namespace lanewise {
namespace {

Index count_of(const ConstView& stack) { return element_count(stack.batch_shape()); }

/// A complex stack as a real one, in whose rows the parts alternate.
View as_reals(const ConstView& x) {
  View re = real_parts(writable(x));
  if (!is_complex(x.dtype())) return re;
  return re.restrided(x.batch_shape().followed_by({x.rows(), 2 * x.cols()}),
                      re.strides().without_last(1).followed_by({1}));
}

class Pass {
 public:
  Pass(const Call& call, TileRunner& runner, const Shape& batch, std::span<const ConstView> inputs,
       std::span<const View> outputs)
      : call_(call), runner_(runner), batch_(batch), inputs_(inputs), outputs_(outputs) {}

  void run(const Status& status) const {
    std::vector<Array> wide(outputs_.size());  // so that a sum is rounded once
    std::vector<View> targets(outputs_.begin(), outputs_.end());
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (!is_summed(targets[i])) continue;
      if (is_half(targets[i].dtype()))
        targets[i] = wide[i] = call_.temporary(DType::float32, targets[i].shape());
      call_.run(CopyTask{.to = targets[i]});
    }
    for_each_slab(batch_, slab_limit(), [&](const Slab& slab) {
      run(slab, targets, {slab.of(status.info), status.flags});
    });
    for (std::size_t i = 0; i < wide.size(); ++i) {
      if (wide[i]) call_.run(CopyTask{wide[i], outputs_[i]});
    }
  }

 private:
  [[nodiscard]] bool is_summed(const View& output) const {
    return count_of(output) != element_count(batch_);
  }

  [[nodiscard]] DType held_as(const ConstView& x) const {
    return x.dtype() == DType::boolean ? runner_.real() : compute_type(x.dtype());
  }

  [[nodiscard]] bool is_addressable(const ConstView& x) const {
    return held_as(x) == x.dtype() && !x.is_conjugated() &&
           (!is_complex(x.dtype()) || x.cols() == 1 || x.col_stride() == 1);
  }

  [[nodiscard]] Index slab_limit() const {
    Index bytes = 0;
    const auto add = [&](const ConstView& x, bool is_staged) {
      if (is_staged && count_of(x) > 1) bytes += x.rows() * x.cols() * size_of(held_as(x));
    };
    for (const ConstView& x : inputs_) add(x, !is_addressable(x));
    for (const View& x : outputs_) add(x, is_summed(x) || !is_addressable(x));
    return bytes > 0 ? call_.slab_limit(bytes) : std::numeric_limits<Index>::max();
  }

  void convert(const ConstView& from, const View& to) const {
    if (from.dtype() == DType::boolean) return call_.run(MapTask{.x = from, .to = to});
    assign(call_, from, to);
  }

  void run(const Slab& slab, const std::vector<View>& targets, const Status& status) const {
    std::vector<Array> held(inputs_.size() + targets.size());
    std::vector<View> stacks;
    stacks.reserve(held.size() + 1);
    for (const ConstView& whole : inputs_) {
      const ConstView part = slab.of(whole);
      Array& copy = held[stacks.size()];
      if (!is_addressable(part)) convert(part, copy = call_.temporary(held_as(part), part.shape()));
      stacks.push_back(as_reals(copy ? copy : part));
    }
    for (const View& whole : targets) {
      const View part = slab.of(whole);
      Array& copy = held[stacks.size()];
      if (is_summed(whole) || !is_addressable(part)) {  // a tile sums over all items or over none
        copy = call_.temporary(held_as(part), count_of(whole) > 1 ? slab.shape().followed_by(
                                                                        {part.rows(), part.cols()})
                                                                  : part.shape());
      }
      stacks.push_back(as_reals(copy ? copy : part));
    }
    runner_.run(slab.shape(), std::move(stacks), status, call_.context());
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const Array& copy = held[inputs_.size() + i];
      if (!copy) continue;
      is_summed(targets[i]) ? add_sum(call_, copy, slab.of(targets[i]))
                            : convert(copy, slab.of(targets[i]));
    }
  }

  const Call& call_;
  TileRunner& runner_;
  const Shape& batch_;
  std::span<const ConstView> inputs_;
  std::span<const View> outputs_;
};

}  // namespace

void run_in_tiles(const Call& call, TileRunner& runner, const Shape& batch,
                  std::span<const ConstView> inputs, std::span<const View> outputs,
                  const Status& status) {
  Pass(call, runner, batch, inputs, outputs).run(status);
}

}  // namespace lanewise
