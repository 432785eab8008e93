// The declaration of an operation: all that checks, bindings, adapters and derivatives know of it.
#pragma once

#include <span>
#include <stdexcept>

#include "core/call.h"
#include "ir/graph.h"
#include "ops/files.h"

namespace lanewise {

class Signature;

/// One for each input, or each result, that an operation declares. Those that it lacks are absent.
template <class T>
using Each = std::array<T, 4>;
inline constexpr int kEach = std::tuple_size_v<Each<int>>;

class NoDerivative : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// An operand's element type, given the call's. Only results may be of the last two.
enum class Type : std::uint8_t {
  same,
  real,
  int32,
  complex,
  as_output,  ///< `complex` if `Flags::output` says so, and otherwise `same`
};

/// The part of a matrix that counts. Tangents and gradients are projected onto it.
enum class Structure : std::uint8_t { general, hermitian, lower, upper, unit_lower, unit_upper };

struct Operand {
  const char* name = nullptr;
  /// A letter for its rows and one for its columns, or '.' for an axis that it lacks.
  std::string_view core = {};
  Type type = Type::same;
  Structure (*structure)(const Flags&) = nullptr;
  Trans Flags::* trans = nullptr;  ///< `core` describes op(operand), under this flag
  bool sided = false;              ///< `core` is reversed unless `Flags::left`
  char vector_lacks = 0;           ///< the letter that goes if it is 1-D, or with `Flags::vector`
  bool optional = false;
  bool broadcasts = false;  ///< its matrix axes too, to the first result's
  bool saved = false;       ///< a result for `Flags::save`: unrounded, with the first input's batch

  /// Under these flags a gradient for this result, even of zero, shows that the loss depends on it.
  bool (*unmasks)(const Flags&) = nullptr;

  /// Whether it has a tangent and a gradient.
  [[nodiscard]] constexpr bool is_floating() const { return type != Type::int32 && !saved; }
  [[nodiscard]] DType dtype(DType of_call, const Flags& flags = {}) const;
};

class OperandList {
 public:
  constexpr OperandList(std::initializer_list<Operand> operands = {}) {
    for (const Operand& operand : operands) {
      operands_.at(size_++) = operand;
      floating_ += operand.is_floating() ? 1 : 0;
    }
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] const Operand* begin() const { return operands_.data(); }
  [[nodiscard]] const Operand* end() const { return begin() + size_; }
  const Operand& operator[](int i) const { return operands_[i]; }
  [[nodiscard]] int floating() const { return floating_; }

 private:
  Each<Operand> operands_{};
  int size_ = 0, floating_ = 0;
};

/// A checked call. Every operand is a stack of matrices: an axis that it lacks has length 1.
struct Job {
  explicit Job(const Flags& settings) : flags(settings) {}  // `{}` would zero 5 KB of views

  Each<ConstView> inputs;
  Each<View> results;
  const Flags& flags;
  Status status = {};

  // For a primitive.
  const Step* step = nullptr;
  std::span<const ConstView> all_inputs = {};  ///< of which there may be any number
  bool accumulates = false;                    ///< a sum is to add to what its result holds
};

/// The arguments of a VJP, each in the place of the input or result that it belongs to.
struct Pullback {
  Each<ConstView> inputs = {}, results = {}, cotangents = {};
  Each<View> gradients = {};
};

/// A step at which a derivative is taken. `results` has the saved ones, if they are known.
struct Point : Step {
  /// False if the floating-point results are computed again, as they are for the half types.
  bool kept = true;
  /// Nothing will differentiate the derivative, so a rule may use saved results, and factors that
  /// count as constants.
  bool first_order = false;
  /// The rule runs once for each row or column of a Jacobian, so it should take shared factors.
  bool has_many_directions = false;
};

/// The type whose eps sets an operation's default cut-offs, given an operand.
template <class Operand>
DType precision_of(const Flags& flags, const Operand& operand) {
  return flags.precision.value_or(operand.dtype());
}

struct Operation {
  const char* name;
  OperandList inputs = {}, results = {};  ///< floating-point results first, saved ones last
  std::string_view flags = {};            ///< their Python names
  /// Sets the letters that follow from those of the first input.
  void (*derive)(Signature&) = nullptr;
  /// How a matrix can fail under these flags, or null.
  Call::Failure (*failure)(const Flags&) = nullptr;
  /// NaN just passes through it, masked or not, and mixed precision may narrow it.
  bool is_product = false;
  /// Only rules and bodies record it, so a stored graph may not hold it.
  bool is_internal = false;

  /// Turns a call into tasks. Without it, `body` is replayed.
  void (*run)(const Call&, const Job&) = nullptr;
  /// For a primitive whose result can be a view of its input. If it has `run` too, `is_view` says
  /// which to take, given whether the input is a conjugated view.
  ConstView (*view)(const ConstView& input, const Step&) = nullptr;
  bool (*is_view)(const Step&, bool is_conjugated) = nullptr;
  /// The operation in terms of others. Without a `rule`, this is differentiated.
  Values (*body)(const Values& inputs, const Flags&) = nullptr;

  /// The results' tangents, from the inputs'. An absent value is zero. Gradients are its transpose.
  Values (*rule)(const Point&, const Values& tangents) = nullptr;
  /// A mask of the inputs in which it is linear, and so its own derivative.
  unsigned linear = 0;
  /// For an operation that rules apply to tangents: from its results' cotangents to its inputs'.
  Values (*transpose)(const Step&, const Values& cotangents) = nullptr;
  /// Offers a VJP without sums to one kernel. False leaves it to the rule.
  bool (*backward)(const Call&, const Pullback&, const Flags&) = nullptr;

  // For a primitive, which declares no operands.
  /// The index in `Attributes` of the kind that it takes.
  std::size_t attribute = 0;
  /// Whether a step's operands, result and attribute fit one another. It may assume one result.
  bool (*is_valid)(const Step&) = nullptr;

  [[nodiscard]] bool is_primitive() const { return is_valid != nullptr; }
  [[nodiscard]] bool can_fail(const Flags& settings) const {
    return failure != nullptr && failure(settings) != nullptr;
  }
  [[nodiscard]] bool has_derivative() const {
    return results.floating() > 0 && (rule != nullptr || body != nullptr || linear != 0);
  }
  /// The types of a step's results, with `info` last if it has one. Throws `ValueError`.
  [[nodiscard]] SmallVector<ValueType, 4> result_types(const Values& operands,
                                                       const Flags& settings) const;
  /// Records a call, and returns its results without `info`.
  Values operator()(const Values& operands, const Flags& settings = {}) const;
  /// The same with `info`.
  [[nodiscard]] Values record(const Values& operands, Flags settings) const;
};

template <class Attribute, std::size_t kIndex = 0>
constexpr std::size_t attribute_index() {
  if constexpr (std::is_same_v<std::variant_alternative_t<kIndex, Attributes>, Attribute>) {
    return kIndex;
  } else {
    return attribute_index<Attribute, kIndex + 1>();
  }
}

/// Each file in src/ops defines the operation of its name.
namespace ops {
#define LANEWISE_DECLARE(name) extern const Operation name;
LANEWISE_FOR_EACH_OPS_FILE(LANEWISE_DECLARE)
#undef LANEWISE_DECLARE
}  // namespace ops

std::span<const Operation* const> operations();
/// Throws `ValueError` if there is none of that name.
const Operation& find_operation(std::string_view name);

}  // namespace lanewise
