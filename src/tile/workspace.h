// The memory of one tile, and the running of a program on the items in it.
#pragma once

#include "tile/code.h"

namespace lanewise {

template <class Visit>
void with_real_of(Index bytes, Visit visit) {
  bytes == sizeof(double) ? visit(double{}) : visit(float{});
}

class Workspace {
 public:
  explicit Workspace(const TileCode& code);
  Workspace(const Workspace&) = delete;  // its calls point to it
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() = default;

  [[nodiscard]] const ssa::Array& array(std::int32_t k) const {
    return code_.lowered.program.arrays[k];
  }
  [[nodiscard]] Index items() const { return code_.items(); }
  [[nodiscard]] Entries entries_of(std::int32_t k) const { return tile_.from(array(k).place); }
  /// Zeros, which last as long as it does.
  std::byte* allocate(Index bytes);

  /// Runs what items share, or else the rest, on at least the first `items` lanes. `addresses` has
  /// those of the dense operands, for each pass.
  void compute(bool shared, Index items, std::span<std::byte* const> addresses = {});

 private:
  void bind_kernels(int call);

  const TileCode& code_;
  std::vector<std::shared_ptr<void>> memory_;
  Entries tile_;
  std::byte* frame_;
  std::vector<std::vector<std::function<void()>>> calls_;  // the tasks of each
  Index items_ = 0;                                        // while it computes
};

}  // namespace lanewise
