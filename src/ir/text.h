// The text form of a graph. docs/architecture.md has an example, and the grammar.
#pragma once

#include "ir/operation.h"

namespace lanewise {

/// An argument or a result as its caller has it: with its true rank, and perhaps of a half type.
struct Port {
  DType dtype = DType::float32;
  Shape shape = {};
  bool is_column = false;  ///< a vector that the graph holds as a column

  [[nodiscard]] ValueType type() const { return {compute_type(dtype), Extents(shape)}; }
};

struct Ports {
  std::vector<Port> arguments, results;
};

/// Longer constants are cut short, for reading.
std::string print_graph(const Graph& graph, const Ports& ports, Index most_entries_shown);
/// Those that differ from their defaults, each as " name=value".
std::string print_flags(const Operation& operation, const Flags& flags);

/// Puts the format's version and the hash of the body on a line before it.
std::string with_header(std::string_view body);
/// The hash in a text's header, unchecked.
std::string_view hash_in(std::string_view text);

/// Reads a text word by word. Whatever is wrong with it throws `ValueError`, with the line.
class Parser {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{1} << 28U;

  /// Checks the header.
  explicit Parser(std::string_view text);

  [[nodiscard]] bool is_done();
  /// Takes the next word or sign if it is this one.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view word();
  Index integer(Index least, Index most);

  const Operation& operation();
  Flags flags(const Operation& operation);
  /// After the word "graph". Each step is checked, so the result is safe to run.
  std::shared_ptr<Graph> graph(Ports& ports, int depth = 0);

  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  std::string_view peek();
  double number();
  Alpha complex_number();
  DType dtype();
  void list(std::string_view open, std::string_view close, FunctionRef<void()> element);
  /// A number for each axis.
  Shape axes(Index least);
  Shape shape(Index least);
  Port port();
  /// Takes "attribute=".
  void name(std::string_view attribute);
  Value value(const std::vector<Value>& known);
  Attributes attributes(const Step& step);
  void step(Graph& graph, std::vector<Value>& known, int depth);

  std::string_view text_;
  std::size_t position_ = 0;
  int steps_ = 0;
};

}  // namespace lanewise
