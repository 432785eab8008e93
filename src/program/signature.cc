#include "program/signature.h"

#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

constexpr std::uint32_t bit(char letter) { return letter == '.' ? 0 : 1U << (letter - 'a'); }

std::string described(const Argument& x) { return message(x.name, " of shape ", *x.shape); }

}  // namespace

Signature::Signature(const Operation& operation, const char* function, const Flags& flags,
                     const Each<Argument>& inputs, const Each<const Shape*>& cotangents)
    : operation_(operation), function_(function), flags_(flags) {
  bool complete = true;
  bool fits = true;
  for (int i = 0; i < operation.inputs.size(); ++i) {
    const Operand& operand = operation.inputs[i];
    const Shape* given = inputs[i].shape;
    complete = complete && (given != nullptr || operand.optional);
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
      if (inputs[i].shape == nullptr || operation.inputs[i].broadcasts) continue;
      text += message(text.empty() ? "" : " and ", described(inputs[i]));
    }
    throw ValueError(message(function, ": the batch axes must broadcast, got ", text));
  }
  for (int i = 0; i < kEach; ++i) {
    if (complete || cotangents[i] == nullptr) continue;
    learn_from_cotangent(inputs, operation.results[i], *cotangents[i]);
  }
  for (int i = 0; i < operation.inputs.size(); ++i) {
    const auto [name, given] = inputs[i];
    if (given == nullptr || !operation.inputs[i].broadcasts) continue;
    const Shape result = shape(operation.results[0]);
    if (broadcasts_to(*given, result)) continue;
    throw ValueError(message(function, ": ", name, " must broadcast to the result's shape ", result,
                             ", got shape ", *given));
  }
  flags_.vector = false;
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

std::array<char, 2> Signature::letters(const Operand& operand) const {
  std::array<char, 2> pair{operand.core[0], operand.core[1]};
  for (char& letter : pair) letter = (lacking_ & bit(letter)) != 0 ? '.' : letter;
  const bool transposed = operand.trans != nullptr && flags_.*operand.trans != Trans::none;
  if (transposed || (operand.sided && !flags_.left)) std::swap(pair[0], pair[1]);
  return pair;
}

int Signature::core_rank(const Operand& operand) const {
  return 2 - static_cast<int>(std::ranges::count(letters(operand), '.'));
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

void Signature::check(const Each<Argument>& inputs, int i) const {
  const Operand& operand = operation_.inputs[i];
  const Shape& given = *inputs[i].shape;
  const auto refuse = [&](const auto&... words) {
    throw ValueError(message(function_, ": ", inputs[i].name, words...));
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
    const Argument& first = *std::ranges::find_if(inputs, &Argument::shape);
    if (operation_.is_product) {
      const auto note = [](Trans trans) { return trans == Trans::none ? "" : ", transposed,"; };
      throw ValueError(message(function_, ": the inner lengths must agree, but ", described(first),
                               note(flags_.trans), " has ", length(letter), " and ",
                               described(inputs[i]), note(flags_.trans_b), " has ", found));
    }
    std::string wanted;
    for (const char each : letters(operand)) {
      if (each == '.') continue;
      wanted += (known_ & bit(each)) != 0 ? message(", ", length(each)) : message(", ", each);
    }
    const bool could_be_vectors = operand.sided && rank == 2 && given[-1] == length(letter);
    refuse(" must have shape (...", wanted, ") to match ", described(first), ", got shape ", given,
           could_be_vectors ? "; for a stack of vectors, set `vector`" : "");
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
void Signature::learn_from_cotangent(const Each<Argument>& inputs, const Operand& result,
                                     const Shape& g) {
  for (int i = 0; i < operation_.inputs.size(); ++i) {
    const bool is_short = g.size() < batch_.size() + core_rank(result);
    if (is_short && inputs[i].shape == nullptr) make_vector(operation_.inputs[i]);
  }
  if (g.size() >= core_rank(result)) std::ignore = learn(result, g);
}

}  // namespace lanewise
