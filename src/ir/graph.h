// The IR: the dataflow graph of one item of a batch, in static single assignment form.
// docs/architecture.md has a printed example.
#pragma once

#include <span>
#include <unordered_map>

#include "core/small_vector.h"
#include "ir/attributes.h"

namespace lanewise {

struct Graph;
struct Operation;
struct Step;

/// A set of batch axes. Bit 0 is the last.
using Axes = std::uint64_t;
inline constexpr Axes kAllAxes = ~Axes{0};

/// The axes of a batch that are not of length 1.
Axes axes_of(const Shape& batch);

struct ValueType {
  DType dtype = DType::float32;  ///< a half type only between two conversions
  Extents shape = {};
  Axes varies = kAllAxes;  ///< all items share it along the other batch axes

  friend bool operator==(const ValueType&, const ValueType&) = default;
};

/// That of a stack's matrices in a graph, which computes half types in float32.
inline ValueType type_of(const ConstView& stack) {
  return {compute_type(stack.dtype()), {stack.rows(), stack.cols()}, axes_of(stack.batch_shape())};
}

/// An argument of a graph, or a result of one of its steps.
struct Node : ValueType {
  bool linear = false;  ///< it is a tangent or a cotangent
  int step = -1;        ///< the step that computes it
  int argument = -1;    ///< its place among the arguments, unless nothing reads it
};

/// A node, perhaps transposed or conjugated, which costs nothing. An absent value stands for zero.
struct Value {
  Graph* graph = nullptr;
  int id = -1;
  bool is_transposed = false, is_conjugated = false;

  explicit operator bool() const { return graph != nullptr; }
  friend bool operator==(const Value&, const Value&) = default;

  [[nodiscard]] Node node() const;
  [[nodiscard]] DType dtype() const { return node().dtype; }
  [[nodiscard]] Extents shape() const;
  [[nodiscard]] ValueType type() const { return {dtype(), shape()}; }
  [[nodiscard]] Index rows() const { return shape().rows(); }
  [[nodiscard]] Index cols() const { return shape().cols(); }
  [[nodiscard]] Index size() const { return shape().size(); }
  [[nodiscard]] bool is_linear() const { return *this && node().linear; }
  /// A copy of the step that computes its node, if that is one of `operation`.
  [[nodiscard]] std::optional<Step> made_by(const Operation& operation) const;

  [[nodiscard]] Value viewed(bool transposes, bool conjugates) const;
  [[nodiscard]] Value viewed_like(const Value& x) const {
    return viewed(x.is_transposed, x.is_conjugated);
  }
  /// The node itself, neither transposed nor conjugated.
  [[nodiscard]] Value plain() const { return {graph, id}; }
  [[nodiscard]] Value transposed() const { return viewed(true, false); }
  [[nodiscard]] Value conjugated() const { return viewed(false, true); }
  [[nodiscard]] Value adjoint() const { return viewed(true, true); }
};

/// A list of any length, beyond whose end every value is absent.
struct Values : SmallVector<Value, 4> {
  using SmallVector::SmallVector;
  // NOLINTNEXTLINE(*-shadowing-base-method): it reads beyond the end, and gives no reference
  Value operator[](int i) const { return i < size() ? begin()[i] : Value(); }
  void set(int i, const Value& x) {
    while (size() <= i) push_back({});
    begin()[i] = x;
  }
  /// The first that is present, if any is.
  [[nodiscard]] Value any() const;
  friend bool operator==(const Values& a, const Values& b);
  /// One list after the other.
  friend Values operator|(Values a, const Values& b) {
    for (const Value& x : b) a.push_back(x);
    return a;
  }
};

using Region = std::shared_ptr<const Graph>;

struct Step {
  const Operation* operation;
  Values inputs = {};
  Attributes attributes = {};
  /// Graphs that it runs. They see nothing but their own arguments.
  std::vector<Region> regions = {};
  /// If the operation can report a failure, the last is its `info`: one int32, 0 for none.
  Values results = {};

  template <class Attribute>
  [[nodiscard]] const Attribute& get() const {
    return std::get<Attribute>(attributes);
  }
  /// The defaults, for a primitive.
  [[nodiscard]] const Flags& flags() const;
  /// Absent if it has none.
  [[nodiscard]] Value info() const;
};

/// Values point to their graph, so it stays where it is.
struct Graph {
  static constexpr int kMaxSteps = 250'000;  ///< of one that is traced or parsed
  static constexpr int kMaxDepth = 8;        ///< of loops and derivatives within one another

  explicit Graph(DType real_dtype, Axes axes = kAllAxes) : real(real_dtype), batch(axes) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  Value add_node(const Node& node);
  Value add_argument(const ValueType& type, bool linear = false);

  /// Appends a step, or finds an equal one: common subexpressions are eliminated as they come.
  /// Results vary as the inputs do, and are summed along the axes that their type leaves out.
  Values record(Step step, std::span<const ValueType> types);
  Value record(const Operation& operation, const Values& inputs, const ValueType& type,
               const Attributes& attributes = {});
  /// Appends a step whatever the graph holds.
  Values append(Step step, std::span<const ValueType> types);

  /// Drops the steps that neither `outputs` nor `info` needs, and notes which arguments are read.
  void eliminate_dead_steps();
  [[nodiscard]] bool reads(int argument) const {
    return arguments[argument] && arguments[argument].node().argument >= 0;
  }

  DType real;  ///< the precision of most of its work, and of the masks that are added to it
  Axes batch;
  std::vector<Node> nodes;
  std::vector<Step> steps;
  Values arguments, outputs;
  /// One int32 that is not 0 if the item fails. Absent if it cannot.
  Value info;
  /// `Flags::precision` for the operations that are recorded from now on.
  std::optional<DType> precision;
  /// It is a derivative that nothing will differentiate.
  bool first_order = false;

 private:
  std::unordered_multimap<std::uint64_t, int> steps_by_hash_;
};

}  // namespace lanewise
