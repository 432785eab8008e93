// The trace of a fused function, while it is being made on this thread.
#pragma once

#include <unordered_set>

#include "fuse/failures.h"
#include "ir/entries.h"
#include "lanewise/item.h"

namespace lanewise {

class Recording {
 public:
  /// `real` is the precision of the call, which may be a half type.
  Recording(std::string name, DType real);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  /// Throws `ValueError` if nothing is being traced.
  static Recording& current();
  static bool is_active();

  Item argument(std::string name, const Port& port);
  /// `dtypes` has the type of each result, which may be a half type for float32.
  std::shared_ptr<const Function> finish(std::span<const Item> results,
                                         std::span<const DType> dtypes);
  /// A function of items like these, traced apart as a region. It must not be able to fail.
  Region region(FunctionRef<Item(const std::vector<Item>&)> function,
                const std::vector<Item>& like);

  [[nodiscard]] Graph& graph() const { return *graph_; }
  [[nodiscard]] DType real() const { return graph_->real; }

  /// Absent if it is empty. Throws for an item of another trace.
  [[nodiscard]] Value value_of(const Item& x, std::optional<DType> dtype = {}) const;
  /// `x` is absent if the shape is empty. Throws once there are too many steps.
  Item item_of(const Value& x, DType dtype, const Shape& shape);
  /// Of a view in host memory. If it is `weak`, it has the call's precision until it meets another.
  Item constant(const ConstView& values, bool weak);

  /// Records an operation. `place` is where the user called it. With `return_info`, that comes
  /// last, and a failure is the user's to handle.
  std::vector<Item> call(const Operation& operation, const Each<Item>& operands, const Flags& flags,
                         const std::string& place = {}, bool return_info = false);
  /// where(ok, x, 0). The item fails if an entry that is not ok reaches a result.
  Item require(const Item& x, const Item& ok, const std::string& cause, const std::string& place);
  /// The items, but failed if the int32 `info`, which is at most `largest`, is not 0. The function
  /// fails with them if they reach a result.
  std::vector<Item> failing(std::vector<Item> items, const Value& info, Index largest,
                            Function::Hazard description);
  /// What `function` returns, and then the `info` of the failures in it, which are thereby handled.
  std::vector<Item> with_info(FunctionRef<std::vector<Item>()> function);

  void add_hazards(std::span<const Hazard> hazards) {
    hazards_.insert(hazards_.end(), hazards.begin(), hazards.end());
  }

  static bool is_present(const Item& x) { return x.recording_ != 0; }
  static bool is_weak(const Item& x) { return x.is_weak_; }

 private:
  friend class Scope;
  friend class Gate;

  std::string name_;
  std::shared_ptr<Graph> graph_;
  std::optional<DType> half_;
  std::vector<Port> ports_;
  std::vector<std::string> argument_names_;
  std::vector<Hazard> hazards_;
  std::uint64_t number_;
  int items_made_ = 0;
  bool is_region_ = false;
  Recording* outer_;
  int depth_ = 0;                         // of scopes
  std::unordered_set<int> out_of_scope_;  // nodes
  Value gate_;
};

// For the functions of item.h.

/// On items that broadcast, in their common type if the function takes that and else in a real one.
Item mapped(EntryFunction function, std::initializer_list<Item> operands);
inline Value value_of(const Item& x, std::optional<DType> dtype = {}) {
  return Recording::current().value_of(x, dtype);
}
inline Item item_of(const Value& x, const Shape& shape) {
  return Recording::current().item_of(x, x.dtype(), shape);
}
/// With the shape and the type of another item.
inline Item like(const Item& other, const Value& x) {
  return Recording::current().item_of(x, other.dtype(), other.shape());
}
/// What a failed item gives in place of x.
Value failed_like(const Value& x);
/// Of any shape, empty ones too.
Item zeros(const Shape& shape, DType dtype);
/// Throws `ValueError` if no item can have it.
Extents checked_extents(const Shape& shape);
/// Counted from 0. Throws `ValueError` if the item has no such axis.
int checked_axis(const char* function, const Item& x, int axis);
/// The type in which these meet. int32 and weak constants widen nothing, and alone are real.
DType common_type(std::span<const Item> items);
/// The same, but real for integers and booleans.
DType floating_type(std::span<const Item> items);

}  // namespace lanewise
