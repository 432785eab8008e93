// A fused function for one set of item shapes and types, or a derivative of one.
#pragma once

#include <map>
#include <mutex>

#include "program/entries.h"

namespace lanewise {

/// An argument or a result. In the program a vector is one row, and int32 is held as a real.
struct Port {
  DType dtype = DType::float32;  ///< never a half type, though its array may be one
  Shape shape = {};
  /// For a gradient: the argument to whose batch it is summed.
  int like = -1;

  /// An array of these items as a stack of matrices.
  template <class Byte>
  [[nodiscard]] BasicView<Byte> as_stack(const BasicView<Byte>& array) const {
    if (shape.size() == 2) return array;
    return shape.empty() ? array.with_axis(-1).with_axis(-1) : array.with_axis(-2);
  }
  [[nodiscard]] Index rows() const { return shape.size() == 2 ? shape[0] : 1; }
  [[nodiscard]] Index cols() const { return shape.empty() ? 1 : shape[-1]; }
  /// In a program whose real type is `real`.
  [[nodiscard]] Node node(DType real) const {
    return {dtype == DType::int32 ? real : dtype, rows(), cols()};
  }
};

/// Values that are costly to make. One is made outside the lock, so perhaps twice.
template <class Key, class Made>
class Memo {
 public:
  template <class Make>
  std::shared_ptr<Made> get(const Key& key, Make make) {
    std::unique_lock lock(mutex_);
    if (const auto found = made_.find(key); found != made_.end()) return found->second;
    lock.unlock();
    const std::shared_ptr<Made> made = make();
    lock.lock();
    return made_.emplace(key, made).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Made>> made_;
};

class TileRunner;

struct Routine {
  /// A step of the user's in which an item can fail.
  struct Hazard {
    int step;
    std::string place;  ///< in the user's source, if that is known
  };
  using Mask = std::vector<bool>;

  /// The batch that arguments of these shapes broadcast to. Throws `ValueError`.
  [[nodiscard]] Shape batch_of(std::span<const ConstView> given) const;
  [[nodiscard]] Shape result_shape(int result, std::span<const ConstView> given) const;
  /// A result is rounded to the half type of an argument, if there is one.
  [[nodiscard]] DType result_dtype(int result, std::span<const ConstView> given) const;

  /// Checks a call, and runs it.
  void run(std::span<const ConstView> given, std::span<const View> outputs, const View& info,
           const Context& context) const;

  /// Takes the arguments and a tangent for each that moves. Gives one for each floating result.
  [[nodiscard]] std::shared_ptr<const Routine> tangents(const Mask& moving) const;
  /// Takes the arguments and a cotangent for each result that is `seeded`. Gives a gradient for
  /// each argument that moves.
  [[nodiscard]] std::shared_ptr<const Routine> gradients(const Mask& moving,
                                                         const Mask& seeded) const;

  /// How a call runs on a back end, or with none on any GPU, in words.
  [[nodiscard]] std::string path(const Backend* backend) const;
  /// The steps, and the path.
  [[nodiscard]] std::string explain(const Backend* backend) const;

  std::string name;
  DType real = DType::float32;
  std::vector<std::string> argument_names;
  std::vector<Port> arguments, results;
  /// An output is absent if its items are empty. A node's slot is the number of its argument.
  Program program{kAllAxes};
  std::shared_ptr<const void> literals;  ///< what the constants point to

  std::vector<Hazard> hazards;  ///< in order; none in a derivative, which reports no failure
  std::int32_t info_stride = 1000;
  bool can_fail = false;  ///< it, or what it is a derivative of

  mutable Memo<std::pair<Mask, Mask>, const Routine> derivatives;
  /// By the axes along which each argument and result varies.
  mutable Memo<std::vector<Axes>, const Program> replays;
  /// By the back end, and by which arguments are shared and which results summed.
  mutable Memo<std::pair<const Backend*, Mask>, TileRunner> runners;
};

/// The routine's steps with every body written out, and with the numbers that failures report.
/// For a replay, `axes` has those of the batch, then of each argument, then of each result.
std::shared_ptr<const Program> specialised(const Routine& routine, std::span<const Axes> axes = {});

}  // namespace lanewise
