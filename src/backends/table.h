// A built-in back end: a table of kernels by task, which the files in its ops/ folder fill.
#pragma once

#include <string>

#include "core/batch.h"

/// Calls `add_<op>(table)`, which ops/<op>.cc defines. For the lists that the build generates.
#define LANEWISE_ADD_KERNELS(op)  \
  void add_##op(decltype(table)); \
  add_##op(table);

namespace lanewise {

class KernelTable : public Backend {
 public:
  explicit KernelTable(std::string name) : name_(std::move(name)) {}

  /// `kernel(task, context)` returns nothing or, if it may decline the task, whether it ran.
  template <class Task, class Kernel>
  void add(Kernel kernel) {
    add(Task::kName, [kernel](const AnyTask& task, const Context& context) {
      if constexpr (std::is_void_v<decltype(kernel(*task.as<Task>(), context))>) {
        kernel(*task.as<Task>(), context);
        return true;
      } else {
        return kernel(*task.as<Task>(), context);
      }
    });
  }
  template <class Result, class Task>
  void add(Result (*kernel)(const Task&, const Context&)) {
    add<Task, decltype(kernel)>(kernel);
  }

  [[nodiscard]] std::string_view name() const final { return name_; }
  [[nodiscard]] bool run_any(const AnyTask& task, const Context& context) const final;

 private:
  using AnyKernel = std::function<bool(const AnyTask&, const Context&)>;

  void add(std::string_view task, AnyKernel kernel);

  std::string name_;
  std::vector<std::pair<std::string_view, AnyKernel>> kernels_;
};

inline bool needs_factoring(SolveTask::Form form) {
  return form == SolveTask::Form::general || form == SolveTask::Form::positive_definite;
}

}  // namespace lanewise
