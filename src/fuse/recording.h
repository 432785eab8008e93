// The trace of a fused function, while it is being made on this thread.
#pragma once

#include <set>

#include "fuse/routine.h"
#include "lanewise/item.h"

namespace lanewise {

class Recording {
 public:
  static constexpr int kMostSteps = 250'000;

  /// `arguments` are real or complex of one precision, or int32.
  Recording(std::string name, std::vector<std::string> argument_names, std::vector<Port> arguments);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  /// Throws `ValueError` if nothing is being traced.
  static Recording& current();

  [[nodiscard]] const std::vector<Item>& arguments() const { return arguments_; }
  std::shared_ptr<const Routine> finish(std::span<const Item> results);

  [[nodiscard]] Program& program() const { return routine_->program; }
  [[nodiscard]] DType real() const { return routine_->real; }
  [[nodiscard]] DType complex() const {
    return real() == DType::float64 ? DType::complex128 : DType::complex64;
  }

  /// Its matrix, in which a vector is a row. Absent if it is empty. Throws for one of another
  /// trace.
  [[nodiscard]] Value value_of(const Item& x) const;
  /// `x` is absent if the port is empty. Throws once there are too many steps.
  Item item_of(const Value& x, const Port& port);
  Item item_of(const Value& x, int rank);
  /// From row-major values. `im` is empty for a real one.
  Item constant(const Shape& shape, std::vector<double> re, std::vector<double> im = {});

  /// Records an operation. `place` is where the user called it.
  std::vector<Item> call(const Operation& operation, const Each<Item>& operands, const Flags& flags,
                         const std::string& place = {});

  static bool is_present(const Item& x) { return x.recording_ != 0; }

 private:
  /// By their bits, which tells 0 from -0 and lets NaN equal itself.
  struct ByBits {
    bool operator()(const std::vector<double>& a, const std::vector<double>& b) const;
  };
  using Literals = std::set<std::vector<double>, ByBits>;

  std::shared_ptr<Routine> routine_;
  std::shared_ptr<Literals> literals_;
  std::vector<Item> arguments_;
  std::map<int, std::string> places_;  // by the first result of a step
  std::uint64_t number_;
  int items_made_ = 0;
  Recording* outer_ = nullptr;
};

/// For the functions of item.h.
inline Value value_of(const Item& x) { return Recording::current().value_of(x); }
inline Item item_of(const Value& x, int rank) { return Recording::current().item_of(x, rank); }
/// Of any shape, empty ones too.
Item zeros(const Shape& shape, DType dtype);
/// Counted from 0. Throws `ValueError` if the item has no such axis.
int checked_axis(const char* function, const Item& x, int axis);

}  // namespace lanewise
