// The table of operations that drives the suites.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "support/operand.h"
#include "support/samples.h"

namespace lanewise {
struct Operation;
}

namespace lanewise::test {

/// The flags of all operations. Each reads its own.
struct Flags {
  Trans trans = Trans::none;
  Trans trans_b = Trans::none;
  Assume assume = Assume::general;
  Triangle triangle = Triangle::lower;
  bool unit_diagonal = false;
  bool left = true;
  bool vector = false;
  bool pivot = true;
  bool scaled = false;  ///< a product has an alpha other than 1
  bool add = false;
  bool generalised = false;  ///< an eigenproblem has a b
  double power = 1;
  QrMode mode = QrMode::reduced;
  SchurOutput output = SchurOutput::real;
  Rank rank = Rank::any;
  bool full_matrices = false;
  bool rotation = false;  ///< if the type is real
  bool hermitian = false;
  std::optional<double> rtol = {};
};

struct Extents {
  Index n = 0;      ///< the order, or the columns of a rectangular matrix
  Index width = 1;  ///< right-hand sides, or columns of a product
  Index rows = n;   ///< of a matrix that may be rectangular
};

/// All that defines a problem but its random numbers.
struct Recipe {
  DType dtype;
  Flags flags;
  Extents extents;
};

std::ostream& operator<<(std::ostream& stream, const Recipe& recipe);

/// One matrix for each input, or for each output.
using Matrices = std::vector<Matrix>;

struct OutputSpec {
  DType dtype;
  Index rows, cols;
};

/// What making the first input singular, or not positive definite, does.
enum class Singularity : std::uint8_t { no_effect, fails, reported, gives_zero };

/// The arguments of a call, each a stack of matrices.
struct Arguments {
  std::vector<ConstView> in;
  std::vector<View> out;
  View info;
  Flags flags;
  Context context;
};

/// The arguments of a VJP, each a stack of matrices.
struct VjpArguments {
  std::vector<ConstView> in, out, g;
  std::vector<View> gradients;  ///< one for each input, and absent if it is not needed
  Flags flags;
  Context context;
  bool saves;  ///< the forward call is made again, for the results that speed up the VJP
};

/// A row holds what the operation's declaration cannot say. Its functions read that declaration.
struct Operation {
  std::string name;
  std::vector<Flags> variants;  ///< every combination of its flags

  /// Inputs of full rank, with NaN in every entry that must not be read.
  Matrices (*sample)(const Recipe&, Kind, Random&);
  /// The test ratio of the outputs, from the inputs alone.
  double (*ratio)(const Recipe&, const Matrices& in, const Matrices& out);
  double threshold = 30;
  Singularity (*singularity)(const Flags&) = [](const Flags&) { return Singularity::no_effect; };
  /// NaN or infinity fails a matrix. In the first input, any `info` is then 1.
  bool must_be_finite = false;
  /// One tiny or huge entry leaves results that can still be judged.
  bool takes_extremes = true;
  /// How much the gradient of a benign problem magnifies the roundings of a stable method.
  double (*gradient_condition)(Index n) = [](Index) { return 1.0; };

  [[nodiscard]] const lanewise::Operation& declaration() const;
  [[nodiscard]] std::vector<OutputSpec> outputs(const Recipe& recipe,
                                                const std::vector<Stack>& inputs) const;
  void run(const Arguments& arguments) const;
  void pull_back(const VjpArguments& arguments) const;

  [[nodiscard]] bool has_info() const;
  /// An input after the first brings a length of its own.
  [[nodiscard]] bool has_width() const;
  [[nodiscard]] bool has_pivots() const;  ///< as its second input
  [[nodiscard]] bool is_rectangular() const;
  [[nodiscard]] bool is_product() const;
  /// It only calls other operations, so it has no sizes of its own at which a method changes.
  [[nodiscard]] bool is_composed() const;
  [[nodiscard]] bool is_hermitian(std::size_t input, const Flags& flags) const;
};

bool has_derivative(const Operation& operation);

std::span<const Operation> operations();
const Operation& operation_named(std::string_view name);

}  // namespace lanewise::test
