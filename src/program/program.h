// A program is what a framework's one operator runs: a single call or a fused function, or a
// derivative of either, of any order.
#pragma once

#include "autodiff/differentiate.h"
#include "ir/signature.h"
#include "ir/text.h"
#include "program/executable.h"

namespace lanewise {

/// A fused function for one set of item shapes and types.
struct Function {
  /// A step at which an item can fail. `info` is its number, from 1, times the stride, plus its
  /// own.
  struct Hazard {
    std::function<std::string(std::int32_t info)> cause;
    std::string step, place;  ///< its name, and where the user's source has it if that is known
  };

  Function(std::shared_ptr<const Graph> graph, Ports types)
      : ports(std::move(types)), executable(std::move(graph), true) {}

  Ports ports;
  Executable executable;
  /// By all that decides their graphs.
  mutable Memo<std::vector<Index>, const Executable> derivatives;

  // For messages alone. The text form has none of these.
  std::string name = "fused function";
  std::vector<std::string> argument_names;
  std::vector<Hazard> hazards;
  std::int32_t info_stride = 1;
};

/// Any operand but a fused function's own arguments may be absent.
///
/// The operands of a derivative are, in order:
/// 1. those of the program that it is taken of. One that it does not read may be a blank.
/// 2. if that is a single call, its results, saved ones too. Any that is absent is computed again.
/// 3. seeds: a tangent for each operand, or a cotangent for each result. An absent one is zero.
/// 4. a blank for each tangent of a result, or gradient of an operand, that is wanted. The result
///    has the blank's shape and type, and is summed over the batch axes that it lacks.
///
/// A blank stands for an array and takes no memory: it has that array's axes, then one of length 0.
/// Complex gradients are ∂loss/∂re + i ∂loss/∂im. A derivative has no `info`, and never throws or
/// waits on account of the data.
class Program {
 public:
  enum class Role : std::uint8_t { primal, blank, residual, seed };
  /// An operand or a result. It is shaped like one of the call's or function's own: those are its
  /// `port`s, with the arguments first.
  struct Slot {
    int port;
    Role role = Role::primal;
  };
  /// A derivative, and how many operands and results its parent has.
  struct Level {
    Mode mode;
    int operands, residuals, results;
    unsigned blanks;
  };

  /// A single call, on matrices of any size. To differentiate it is to differentiate a graph of one
  /// step, which is recorded when the sizes are known.
  Program(const Operation& operation, const Flags& flags) : operation_(&operation), flags_(flags) {}
  explicit Program(std::shared_ptr<const Function> function) : function_(std::move(function)) {}

  /// Throws `ValueError` for a text that is damaged, invalid, too large or of a later version.
  static Program parse(std::string_view text);
  [[nodiscard]] std::string text(Index most_entries_shown = kMaxItemSize) const;
  /// How it runs on a back end, or with none on a GPU of that architecture, and then its text.
  [[nodiscard]] std::string explain(const Backend* backend,
                                    const std::string& architecture = "sm_90") const;

  /// `blanks` is a mask of the inputs of a single call that will be passed as blanks.
  [[nodiscard]] Program derivative(Mode mode, unsigned blanks = 0) const;
  /// Of a JVP: the VJP at the same point.
  [[nodiscard]] Program transposed() const;
  /// Whether the derivatives read each operand, and then each result of a single call. For one of
  /// those, they are with respect to the inputs in the mask, and need no saved result.
  [[nodiscard]] std::vector<bool> reads(unsigned moving, DType dtype) const;

  /// The graph of a derivative for these stacks, one for each operand. A blank has its stack's
  /// shape and no data. `signature` is that of a single call.
  [[nodiscard]] std::shared_ptr<const Executable> executable_for(std::span<const ConstView> stacks,
                                                                 const Signature* signature,
                                                                 bool kept) const;

  /// Such as "solve", or "solve_vjp".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] const Operation* operation() const { return operation_; }
  [[nodiscard]] const Flags& flags() const { return flags_; }
  [[nodiscard]] const Function* function() const { return function_.get(); }
  [[nodiscard]] const std::vector<Level>& levels() const { return levels_; }
  [[nodiscard]] bool is_plain_call() const { return operation_ != nullptr && levels_.empty(); }

  /// Of the call or the function itself.
  [[nodiscard]] int argument_count() const;
  [[nodiscard]] int operand_count() const;
  [[nodiscard]] Slot operand(int i) const { return levels_.empty() ? Slot{i} : operands_[i]; }
  [[nodiscard]] int result_count() const;

 private:
  const Operation* operation_ = nullptr;
  Flags flags_ = {};
  std::shared_ptr<const Function> function_;
  std::vector<Level> levels_;
  std::vector<Slot> operands_;  // of a derivative
};

}  // namespace lanewise
