// The statements of a lowered graph and its loops, in C, for one thread.
#pragma once

#include <string>

#include "core/function_ref.h"
#include "core/message.h"
#include "lower/lower.h"

namespace lanewise::gpu {

/// The words of the longest array that is left to the compiler's registers.
inline constexpr Index kMostInRegisters = 1152;

/// Indented lines.
class Code {
 public:
  template <class... Parts>
  void line(const Parts&... parts) {
    text_.append(2 * depth_, ' ');
    (append_part(text_, parts), ...);
    text_ += '\n';
  }
  /// A line that ends in a brace.
  template <class... Parts>
  void open(const Parts&... parts) {
    line(parts..., "{");
    ++depth_;
  }
  void close(std::string_view after = "") {
    --depth_;
    line("}", after);
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::size_t depth_ = 0;
};

/// Where an array is: among the words of something that has a name, and can be indexed.
struct Storage {
  std::string name = {};
  std::string start = {};  ///< empty, or an expression and a plus
  Index end = -1;          ///< if not -1, a word beyond this many reads the last

  [[nodiscard]] std::string operator[](const std::string& word) const {
    const std::string at = start + word;
    return end < 0 ? message(name, "[", at, "]")
                   : message(name, "[", at, " < ", end, " ? ", at, " : ", end - 1, "]");
  }
};

/// For each array, whether it must be in memory: it is long, or is indexed by a variable.
std::vector<bool> arrays_in_memory(const Lowered& lowered);

/// The tables and the workspace of a whole kernel.
struct Declarations {
  std::string tables;
  int arrays = 0;
  Index workspace_words = 0;
  bool has_steps = false;  ///< of steps.cuh
};

/// Writes one program, whose arrays are its own unless they are `given`.
class Statements {
 public:
  Statements(Code& code, Declarations& shared, const Lowered& lowered,
             const std::map<std::int32_t, Storage>& given);

  [[nodiscard]] const Storage& storage(std::int32_t array) const { return storage_[array]; }
  /// Writes the instructions from `first` to `end`.
  void write(ssa::Id first, ssa::Id end);

 private:
  Storage declare(const ssa::Array& array, bool is_in_memory, std::map<Index, Index>& places);
  [[nodiscard]] std::string accessed(const ssa::Instruction& x) const;
  void write(ssa::Id i);
  void write_loop(const LoweredLoop& loop);
  void write_step(const Step& step, const ssa::Call& arrays);
  void copy(const Storage& to, const Storage& from, Index words);

  Code& code_;
  Declarations& shared_;
  const Lowered& lowered_;
  const ssa::Program& program_;
  std::vector<Storage> storage_;
};

}  // namespace lanewise::gpu
