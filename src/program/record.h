// A program: a recorded list of steps on the matrices of one item of a batch.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "program/flags.h"

namespace lanewise {

struct Operation;
struct Program;
struct Step;

/// One for each input, or each result, of an operation. Those that it lacks are absent.
template <class T>
using Each = std::array<T, 4>;
inline constexpr int kEach = std::tuple_size_v<Each<int>>;

/// A set of batch axes. Bit 0 is the last.
using Axes = std::uint64_t;
inline constexpr Axes kAllAxes = ~Axes{0};

/// The axes of a batch that are not of length 1.
Axes axes_of(const Shape& batch);

/// A stack of matrices that a program is given, or computes.
struct Node {
  DType dtype = DType::float32;  ///< never a half type: a program rounds only its outputs
  Index rows = -1, cols = -1;
  Axes varies = kAllAxes;  ///< it is shared along the other axes
  bool linear = false;     ///< it is a tangent
  int step = -1;           ///< the one that computes it, or
  int slot = -1;           ///< its place among the program's arguments
};

/// A node, perhaps transposed or conjugated. An absent value stands for zero.
struct Value {
  Program* program = nullptr;
  int id = -1;
  bool is_transposed = false, is_conjugated = false;

  explicit operator bool() const { return program != nullptr; }
  friend bool operator==(const Value&, const Value&) = default;

  [[nodiscard]] Node node() const;
  [[nodiscard]] DType dtype() const { return node().dtype; }
  [[nodiscard]] Index rows() const { return is_transposed ? node().cols : node().rows; }
  [[nodiscard]] Index cols() const { return is_transposed ? node().rows : node().cols; }
  [[nodiscard]] bool is_linear() const { return *this && node().linear; }
  /// The step that computes its node, if that is one of `operation`.
  [[nodiscard]] std::optional<Step> made_by(const Operation& operation) const;

  [[nodiscard]] Value viewed(bool transposes, bool conjugates) const;
  [[nodiscard]] Value viewed_like(const Value& x) const {
    return viewed(x.is_transposed, x.is_conjugated);
  }
  [[nodiscard]] Value transposed() const { return viewed(true, false); }
  [[nodiscard]] Value conjugated() const { return viewed(false, true); }
  [[nodiscard]] Value adjoint() const { return viewed(true, true); }
};

using Values = Each<Value>;

struct Step {
  const Operation* operation;
  Values inputs;
  Flags flags;
  Values results;
};

/// Values point to their program, so it stays where it is.
struct Program {
  explicit Program(Axes axes) : batch(axes) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  Value add(const Node& node);
  /// An argument with the shape of this stack of matrices.
  Value argument(int slot, DType dtype, const Shape& stack, bool linear = false);
  /// Adds a step, unless it has the same one. Results vary as the inputs do, and are summed along
  /// the axes that their `varies` leaves out.
  Values record(const Operation& operation, const Values& inputs, const Flags& flags,
                Each<Node> results);
  /// Drops the steps, and the slots, that these do not need.
  void finish(std::span<const Value> results);

  Axes batch;
  std::vector<Node> nodes;
  std::vector<Step> steps;
  std::vector<Value> outputs;
  Values gates = {};  ///< the cotangents that `muted` looks at

 private:
  std::unordered_multimap<std::uint64_t, int> steps_by_hash_;
};

}  // namespace lanewise
