// The declaration of an operation: all that checks, bindings, adapters and derivatives know of it.
#pragma once

#include <span>

#include "core/call.h"
#include "ops/files.h"
#include "program/record.h"

namespace lanewise {

class Signature;

/// An operand's element type, given the call's.
enum class Type : std::uint8_t { same, real, int32 };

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
  [[nodiscard]] DType dtype(DType of_call) const;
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
  bool accumulates = false;  ///< a step that sums is to add to what its result holds
};

/// The arguments of a VJP, each in the place of the input or result that it belongs to.
struct Pullback {
  Each<ConstView> inputs = {}, results = {}, cotangents = {};
  Each<View> gradients = {};
};

/// A recorded call, at which a derivative is taken.
struct Point {
  const Operation& operation;
  Values inputs, results;
  Flags flags;
  DType dtype;  ///< of the call, which unlike its values may be of a half type
  /// False if the floating-point results are computed again, as they are for the half types.
  bool kept = true;
  /// Nothing will differentiate the record, so a rule may use saved results and constant factors.
  bool first_order = false;
};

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

  /// Turns a call into tasks. Without it, `body` is replayed.
  void (*run)(const Call&, const Job&) = nullptr;
  /// For a step whose results are views of its input. If it has `run` too, that takes a conjugate.
  ConstView (*view)(const ConstView& input, int result, const Node&, const Flags&) = nullptr;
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

  [[nodiscard]] bool has_derivative() const {
    return results.floating() > 0 && (rule != nullptr || body != nullptr || linear != 0);
  }
  /// Records a call.
  Values operator()(const Values& operands, const Flags& settings = {}) const;
};

/// Each file in src/ops defines the operation of its name.
namespace ops {
#define LANEWISE_DECLARE(name) extern const Operation name;
LANEWISE_FOR_EACH_OPS_FILE(LANEWISE_DECLARE)
#undef LANEWISE_DECLARE
}  // namespace ops

std::span<const Operation* const> operations();

}  // namespace lanewise
