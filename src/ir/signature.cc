#include "ir/signature.h"

#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

Shapes shapes_of(const Operation& operation, std::span<const ConstView> inputs) {
  Shapes shapes{};
  for (int i = 0; i < operation.inputs.size(); ++i) {
    if (inputs[i] || !operation.inputs[i].optional) shapes[i] = &inputs[i].shape();
  }
  return shapes;
}

}  // namespace

void check_flags(const char* function, const Flags& flags, DType dtype) {
  if (flags.alpha.imag() != 0 && !is_complex(dtype)) {
    throw TypeError(message(function, ": alpha must be real for ", dtype));
  }
  if (flags.rotation && is_complex(dtype)) {
    throw TypeError(message(function, ": rotation needs real matrices, got ", dtype));
  }
}

Signature::Signature(const Operation& operation, std::span<const ConstView> inputs,
                     const Flags& flags)
    : Signature(operation, shapes_of(operation, inputs), flags) {}

Signature::Signature(const Operation& operation, const Shapes& inputs, const Flags& flags,
                     const char* function, const Each<const char*>& names, const Shapes& cotangents)
    : operation_(operation),
      function_(function != nullptr ? function : operation.name),
      names_(names),
      flags_(flags) {
  bool complete = true;
  bool fits = true;
  for (int i = 0; i < operation.inputs.size(); ++i) {
    const Operand& operand = operation.inputs[i];
    const Shape* given = inputs[i];
    if (names_[i] == nullptr) names_[i] = operand.name;
    complete = complete && (given != nullptr || operand.broadcasts);
    if (flags.vector || (given != nullptr && given->size() < 2)) make_vector(operand);
    if (given == nullptr || operand.broadcasts) continue;
    check(inputs, i);
    fits = learn(operand, *given) && fits;
    if (i > 0) continue;
    first_batch_ = batch_;
    if (operation.derive != nullptr) operation.derive(*this);
  }
  if (!fits) {
    std::string text;
    for (int i = 0; i < operation.inputs.size(); ++i) {
      if (inputs[i] == nullptr || operation.inputs[i].broadcasts) continue;
      text += message(text.empty() ? "" : " and ", described(inputs, i));
    }
    throw ValueError(message(function_, ": the batch axes must broadcast, got ", text));
  }
  for (int i = 0; i < kEach; ++i) {
    if (complete || cotangents[i] == nullptr) continue;
    learn_from_cotangent(inputs, operation.results[i], *cotangents[i]);
  }
  for (int i = 0; i < operation.inputs.size(); ++i) {
    const Shape* given = inputs[i];
    if (given == nullptr || !operation.inputs[i].broadcasts) continue;
    const Shape result = shape(operation.results[0]);
    const int rank = std::min(given->size(), core_rank(operation.results[0]));
    if (broadcast_into(batch_, given->without_last(rank)) &&
        broadcasts_to(*given, shape(operation.results[0]))) {
      continue;
    }
    throw ValueError(message(function_, ": ", names_[i],
                             " must broadcast with the product's shape ", result, ", got shape ",
                             *given));
  }
  flags_.vector = false;
}

std::string Signature::described(const Shapes& inputs, int i) const {
  return message(names_[i], " of shape ", *inputs[i]);
}

void Signature::set(char letter, Index value) {
  lengths_[letter - 'a'] = value;
  known_ |= bit(letter);
}

void Signature::make_vector(const Operand& operand) {
  if (operand.vector_lacks == 0) return;
  lacking_ |= bit(operand.vector_lacks);
  if (operand.trans != nullptr) flags_.*operand.trans = Trans::none;
}

Shape Signature::shape(const Operand& operand) const {
  Shape whole = operand.saved ? first_batch_ : batch_;
  for (const char letter : letters(operand)) {
    if (letter != '.') whole.push_back(length(letter));
  }
  return whole;
}

Shape Signature::stack_shape(const Operand& operand) const {
  Shape whole = operand.saved ? first_batch_ : batch_;
  for (const char letter : letters(operand)) whole.push_back(letter == '.' ? 1 : length(letter));
  return whole;
}

void Signature::check(const Shapes& inputs, int i) const {
  const Operand& operand = operation_.inputs[i];
  const Shape& given = *inputs[i];
  const auto refuse = [&](const auto&... words) {
    throw ValueError(message(function_, ": ", names_[i], words...));
  };
  const int rank = core_rank(operand);
  if (rank == 2 && operand.core[0] == operand.core[1] &&
      (given.size() < 2 || given[-2] != given[-1])) {
    refuse(" must be square matrices (..., n, n), got shape ", given);
  }
  if (given.size() < rank) {
    refuse(" must have at least ", rank, rank == 1 ? " axis" : " axes", ", got shape ", given);
  }
  int axis = -rank;
  for (const char letter : letters(operand)) {
    if (letter == '.') continue;
    const Index found = given[axis++];
    if ((known_ & bit(letter)) == 0 || found == length(letter)) continue;
    const int first = inputs[0] != nullptr ? 0 : 1;
    if (operation_.is_product) {
      const auto note = [](Trans trans) { return trans == Trans::none ? "" : ", transposed,"; };
      const bool could_be_vectors =
          i == 1 && rank == 2 && given[-1] == length(letter) && flags_.trans_b == Trans::none;
      throw ValueError(message(function_, ": the inner lengths must agree, but ",
                               described(inputs, first), note(flags_.trans), " has ",
                               length(letter), " and ", described(inputs, i), note(flags_.trans_b),
                               " has ", found,
                               could_be_vectors ? "; for a stack of vectors, use matvec" : ""));
    }
    std::string wanted;
    for (const char each : letters(operand)) {
      if (each == '.') continue;
      wanted += (known_ & bit(each)) != 0 ? message(", ", length(each)) : message(", ", each);
    }
    const bool could_be_vectors =
        operand.vector_lacks != 0 && rank == 2 && given[-1] == length(letter);
    refuse(" must have shape (...", wanted, ") to match ", described(inputs, first), ", got shape ",
           given, could_be_vectors ? "; for a stack of vectors, set `vector`" : "");
  }
}

/// Takes the lengths that are not known yet. False means that the batch axes do not broadcast.
bool Signature::learn(const Operand& operand, const Shape& given) {
  const int rank = core_rank(operand);
  int axis = -rank;
  for (const char letter : letters(operand)) {
    if (letter == '.') continue;
    if ((known_ & bit(letter)) == 0) set(letter, given[axis]);
    ++axis;
  }
  return broadcast_into(batch_, given.without_last(rank));
}

/// If `g` is an axis short, an input that was left out was a vector. The caller checks `g` after.
void Signature::learn_from_cotangent(const Shapes& inputs, const Operand& result, const Shape& g) {
  for (int i = 0; i < operation_.inputs.size(); ++i) {
    const bool is_short = g.size() < batch_.size() + core_rank(result);
    if (is_short && inputs[i] == nullptr) make_vector(operation_.inputs[i]);
  }
  if (g.size() >= core_rank(result)) std::ignore = learn(result, g);
}

}  // namespace lanewise
