#include "support/operations.h"

#include <algorithm>

#include "program/execute.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

lanewise::Flags declared_flags(const Flags& flags, DType dtype) {
  lanewise::Flags declared = Settings(flags).flags;
  declared.alpha = alpha_of(flags, dtype);
  declared.power = flags.power;
  declared.rotation = flags.rotation && !is_complex(dtype);
  return declared;
}

/// Knows which axes each operand has under these flags, but no lengths.
Signature blank_signature(const lanewise::Operation& declared, const lanewise::Flags& flags) {
  return {declared, Shapes{}, flags};
}

/// Each stack of matrices without the axes that its operand lacks.
template <class Byte>
Each<BasicView<Byte>> as_declared(const Signature& signature, const OperandList& operands,
                                  const std::vector<BasicView<Byte>>& stacks) {
  Each<BasicView<Byte>> arrays;
  for (int i = 0; i < std::ssize(stacks); ++i) {
    const auto [rows, cols] = signature.letters(operands[i]);
    arrays[i] = rows == '.' ? squeezed(stacks[i], -2) : stacks[i];
    if (cols == '.') arrays[i] = squeezed(arrays[i], -1);
  }
  return arrays;
}

/// All the results of a call that saves what it can for its VJP.
Each<Array> results_with_saved(const lanewise::Operation& declared, const Each<ConstView>& inputs,
                               lanewise::Flags flags, const Context& context) {
  flags.save = true;
  const Signature signature(declared, inputs, flags);
  Each<Array> results;
  Each<View> views;
  for (int i = 0; i < declared.results.size(); ++i) {
    const lanewise::Operand& result = declared.results[i];
    results[i] = {result.dtype(inputs[0].dtype(), flags), signature.shape(result),
                  inputs[0].device(), context};
    views[i] = results[i];
  }
  execute(declared, inputs, views, flags, context);
  return results;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Recipe& recipe) {
  const auto& [dtype, flags, extents] = recipe;
  stream << to_string(dtype) << " n=" << extents.n << " width=" << extents.width
         << " rows=" << extents.rows;
  for (const auto& [is_set, name] : {std::pair{flags.trans == Trans::transpose, "trans=T"},
                                     {flags.trans == Trans::adjoint, "trans=C"},
                                     {flags.trans_b == Trans::transpose, "trans_b=T"},
                                     {flags.trans_b == Trans::adjoint, "trans_b=C"},
                                     {flags.assume != Assume::general, "positive_definite"},
                                     {flags.triangle == Triangle::upper, "upper"},
                                     {flags.unit_diagonal, "unit_diagonal"},
                                     {!flags.left, "right"},
                                     {flags.vector, "vector"},
                                     {!flags.pivot, "no_pivoting"},
                                     {flags.scaled, "alpha"},
                                     {flags.add, "add"},
                                     {flags.generalised, "generalised"},
                                     {flags.mode == QrMode::complete, "complete"},
                                     {flags.mode == QrMode::r, "r"},
                                     {flags.output == SchurOutput::complex, "complex"},
                                     {flags.rank == Rank::full, "full_rank"},
                                     {flags.full_matrices, "full_matrices"},
                                     {flags.rotation, "rotation"},
                                     {flags.hermitian, "hermitian"},
                                     {flags.rtol.has_value(), "rtol"}}) {
    if (is_set) stream << ' ' << name;
  }
  return flags.power == 1 ? stream : stream << " p=" << flags.power;
}

const lanewise::Operation& Operation::declaration() const {
  for (const lanewise::Operation* declared : lanewise::operations()) {
    if (declared->name == name) return *declared;
  }
  throw std::out_of_range(name);
}

std::vector<OutputSpec> Operation::outputs(const Recipe& recipe,
                                           const std::vector<Stack>& inputs) const {
  const lanewise::Operation& declared = declaration();
  const lanewise::Flags flags = declared_flags(recipe.flags, recipe.dtype);
  const Signature blank = blank_signature(declared, flags);
  Each<Shape> cores;
  Shapes shapes{};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const auto [rows, cols] = blank.letters(declared.inputs[i]);
    if (rows != '.') cores[i].push_back(inputs[i].shape[-2]);
    if (cols != '.') cores[i].push_back(inputs[i].shape[-1]);
    shapes[i] = &cores[i];
  }
  const Signature signature(declared, shapes, flags);
  std::vector<OutputSpec> specs;
  for (const lanewise::Operand& result : declared.results) {
    const Shape shape = signature.stack_shape(result);
    if (!result.saved) specs.push_back({result.dtype(recipe.dtype, flags), shape[-2], shape[-1]});
  }
  return specs;
}

void Operation::run(const Arguments& arguments) const {
  const lanewise::Operation& declared = declaration();
  const lanewise::Flags flags = declared_flags(arguments.flags, arguments.in[0].dtype());
  const Signature blank = blank_signature(declared, flags);
  execute(declared, as_declared(blank, declared.inputs, arguments.in),
          as_declared(blank, declared.results, arguments.out), {flags, arguments.info},
          arguments.context);
}

void Operation::pull_back(const VjpArguments& arguments) const {
  const lanewise::Operation& declared = declaration();
  const lanewise::Flags flags = declared_flags(arguments.flags, arguments.in[0].dtype());
  const Signature blank = blank_signature(declared, flags);
  lanewise::Pullback given{as_declared(blank, declared.inputs, arguments.in),
                           as_declared(blank, declared.results, arguments.out),
                           as_declared(blank, declared.results, arguments.g),
                           as_declared(blank, declared.inputs, arguments.gradients)};
  for (int i = declared.results.floating(); i < kEach; ++i) given.cotangents[i] = {};
  Each<Array> again;
  if (arguments.saves && std::ranges::any_of(declared.results, &lanewise::Operand::saved)) {
    again = results_with_saved(declared, given.inputs, flags, arguments.context);
    for (int i = 0; i < declared.results.size(); ++i) given.results[i] = again[i];
  }
  lanewise::pull_back(declared, given, flags, arguments.context);
}

bool Operation::has_info() const {
  return declaration().failure != nullptr && singularity({}) != Singularity::gives_zero;
}

bool Operation::has_width() const {
  const OperandList& inputs = declaration().inputs;
  const std::string known = std::string(inputs[0].core) + '.';
  return std::ranges::any_of(inputs, [&](const lanewise::Operand& input) {
    return input.is_floating() && input.core.find_first_not_of(known) != std::string_view::npos;
  });
}

bool Operation::has_pivots() const { return declaration().inputs[1].type == Type::int32; }

bool Operation::is_rectangular() const {
  const std::string_view core = declaration().inputs[0].core;
  return core[0] != core[1];
}

bool Operation::is_product() const { return declaration().is_product; }

bool Operation::is_composed() const { return declaration().run == nullptr; }

bool Operation::is_hermitian(std::size_t input, const Flags& flags) const {
  const auto structure = declaration().inputs[static_cast<int>(input)].structure;
  return structure != nullptr && structure(Settings(flags).flags) == Structure::hermitian;
}

bool has_derivative(const Operation& operation) { return operation.declaration().has_derivative(); }

std::span<const Operation> operations() {
  static const std::vector<Operation> table = [] {
    std::vector<Operation> rows;
    for (const auto& family :
         {product_rows(), factor_rows(), solver_rows(), eigen_rows(), schur_rows(),
          orthogonal_rows(), least_squares_rows(), expm_rows(), equation_rows()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    return rows;
  }();
  return table;
}

const Operation& operation_named(std::string_view name) {
  const auto row = std::ranges::find(operations(), name, &Operation::name);
  if (row == operations().end()) throw std::out_of_range(std::string(name));
  return *row;
}

}  // namespace lanewise::test
