// What a step holds besides its operands. Each operation takes one kind of attribute, or none.
#pragma once

#include <cstring>
#include <memory>
#include <variant>
#include <vector>

#include "ir/flags.h"
#include "lanewise/map_tasks.h"

namespace lanewise {

inline constexpr int kMaxItemRank = 4;
inline constexpr Index kMaxItemSize = std::numeric_limits<std::int32_t>::max();

/// The shape of a value. As in broadcasting, leading axes of length 1 mean nothing, so a vector is
/// also a row. In memory every value is a matrix, whose rows run over all axes but the last.
struct Extents {
  Extents() = default;
  Extents(Index rows, Index cols) : lengths{1, 1, rows, cols} {}
  explicit Extents(const Shape& shape) { std::ranges::copy_backward(shape, lengths.end()); }

  [[nodiscard]] Index rows() const { return lengths[0] * lengths[1] * lengths[2]; }
  [[nodiscard]] Index cols() const { return lengths[3]; }
  [[nodiscard]] Index size() const { return rows() * cols(); }
  [[nodiscard]] bool is_matrix() const { return lengths[0] == 1 && lengths[1] == 1; }
  [[nodiscard]] Shape padded() const { return Shape(lengths); }
  Index& operator[](int axis) { return lengths[axis]; }
  Index operator[](int axis) const { return lengths[axis]; }
  friend bool operator==(const Extents&, const Extents&) = default;

  std::array<Index, kMaxItemRank> lengths{1, 1, 1, 1};
};

/// A strided view of a value's entries, which are numbered in row-major order.
struct Window {
  Index start = 0;
  Extents shape = {};
  std::array<Index, kMaxItemRank> strides = {};  ///< 0 along an axis of length 1

  /// The number of the entry that the window shows at its own row-major position.
  [[nodiscard]] Index source(Index position) const;
  [[nodiscard]] bool lies_within(Index size) const;
  /// True shows that no entry appears twice.
  [[nodiscard]] bool has_distinct_entries() const;
  friend bool operator==(const Window&, const Window&) = default;
};

/// The entries of a real or integer constant, in row-major order.
struct Literal {
  std::shared_ptr<const std::vector<double>> values;

  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(values->data()), values->size() * sizeof(double)};
  }
  /// By bits, which tells 0 from -0 and lets NaN equal itself.
  friend bool operator==(const Literal& a, const Literal& b) { return a.bytes() == b.bytes(); }
};

using Weights = CombineTask::Weights;
using TermWeights = std::array<Weights, 2>;
using Alpha = std::complex<double>;

struct JoinedAxis {
  int axis = 0;  ///< of `Extents`
  friend bool operator==(const JoinedAxis&, const JoinedAxis&) = default;
};

struct InfoOffset {
  std::int32_t offset = 0;
  friend bool operator==(const InfoOffset&, const InfoOffset&) = default;
};

/// See ir/loops.h.
struct Loop {
  Index length = 0;  ///< the most trips
  bool reverse = false;
  bool stops = false;  ///< the first carry is a boolean, and an item makes trips while it is true
  int carries = 0, sequences = 0, constants = 0;

  [[nodiscard]] int operands() const { return carries + sequences + constants; }
  friend bool operator==(const Loop&, const Loop&) = default;
};

/// See ir/derivatives.h.
struct Moving {
  int count = 0;
  friend bool operator==(const Moving&, const Moving&) = default;
};

/// The operations of src/ops take `Flags`, and each primitive says what it takes.
using Attributes = std::variant<std::monostate, Flags, Window, Literal, TermWeights, Alpha,
                                EntryFunction, JoinedAxis, InfoOffset, Loop, Moving>;

}  // namespace lanewise
