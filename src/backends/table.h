// A built-in back end: a table of kernels by task, which the files in its ops/ folder fill.
#pragma once

#include <string>

#include "core/batch.h"
#include "core/tiles.h"

/// Calls `add_<op>(table)`, which ops/<op>.cc defines. For the lists that the build generates.
#define LANEWISE_ADD_KERNELS(op)  \
  void add_##op(decltype(table)); \
  add_##op(table);

namespace lanewise {

class KernelTable : public TiledBackend {
 public:
  explicit KernelTable(std::string name) : name_(std::move(name)) {}

  /// `kernel(task, context)` returns nothing or, if it may decline the task, whether it ran.
  template <class Task, class Kernel>
  void add(Kernel kernel) {
    add(
        Task::kName,
        [kernel](const AnyTask& task, const Context& context) {
          if constexpr (std::is_void_v<decltype(kernel(*task.as<Task>(), context))>) {
            kernel(*task.as<Task>(), context);
            return true;
          } else {
            return kernel(*task.as<Task>(), context);
          }
        },
        copy_of<Task>);
  }
  template <class Result, class Task>
  void add(Result (*kernel)(const Task&, const Context&)) {
    add<Task, decltype(kernel)>(kernel);
  }

  void add_tiles(const TileKernels& of_float32, const TileKernels& of_float64);

  [[nodiscard]] std::string_view name() const final { return name_; }
  [[nodiscard]] bool run_any(const AnyTask& task, const Context& context) const final;
  [[nodiscard]] const TileKernels* tile_kernels(DType real) const final;
  [[nodiscard]] std::function<void()> bound(const AnyTask& task) const final;

 private:
  using AnyKernel = std::function<bool(const AnyTask&, const Context&)>;

  struct Copy {
    AnyTask task;
    std::shared_ptr<const void> owner;
  };
  using Copier = Copy (*)(const AnyTask&);
  struct Row {
    std::string_view task;
    AnyKernel kernel;
    Copier copy;
  };

  template <class Task>
  static Copy copy_of(const AnyTask& task) {
    const auto owner = std::make_shared<const Task>(*task.as<Task>());
    return {*owner, owner};
  }

  void add(std::string_view task, AnyKernel kernel, Copier copy);
  [[nodiscard]] const Row* row_for(const AnyTask& task) const;

  std::string name_;
  std::vector<Row> rows_;
  std::array<TileKernels, 2> tiles_;
};

inline bool needs_factoring(SolveTask::Form form) {
  return form == SolveTask::Form::general || form == SolveTask::Form::positive_definite;
}

}  // namespace lanewise
