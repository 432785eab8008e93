#include "accelerator.h"

#include <gtest/gtest.h>

#include "lanewise/fused_tasks.h"

namespace released {
namespace {

namespace lw = lanewise;
using lw::Context;

/// Borrows the reference kernels. It copies each task field by field and by position, so a field
/// that is renamed or moved shows, as does an operation that comes to need a new one.
class Accelerator final : public lw::Backend {
 public:
  using Backend::run;
  using Backend::try_run;

  [[nodiscard]] std::string_view name() const override { return "accelerator"; }
  [[nodiscard]] lw::DeviceKind device_kind() const override { return kAccelerator.kind; }

  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes, lw::Device device,
                                               const Context& context) const override {
    count("allocate", context);
    return Backend::allocate(bytes, device, context);
  }
  void download(const void* from, void* to, std::size_t bytes, lw::Device device,
                const Context& context) const override {
    count("download", context);
    Backend::download(from, to, bytes, device, context);
  }

  void run(const lw::CopyTask& t, const Context& c) const override {
    queue("copy", lw::CopyTask{t.from, t.to, t.part, t.diagonal}, c);
  }
  void run(const lw::MatmulTask& t, const Context& c) const override {
    queue("matmul", lw::MatmulTask{t.a, t.b, t.add, t.c, t.alpha}, c);
  }
  void run(const lw::LuTask& t, const Context& c) const override {
    queue("lu", lw::LuTask{t.a, t.lu, t.pivots, t.pivot, copied(t.status)}, c);
  }
  void run(const lw::PermuteTask& t, const Context& c) const override {
    queue("permute", lw::PermuteTask{t.pivots, t.from, t.to, t.undo, copied(t.status)}, c);
  }
  void run(const lw::CholeskyTask& t, const Context& c) const override {
    queue("cholesky", lw::CholeskyTask{t.a, t.l, copied(t.status)}, c);
  }
  void run(const lw::SolveTask& t, const Context& c) const override {
    queue("solve",
          lw::SolveTask{t.form, t.a, t.pivots, t.b, t.x, t.transposed, t.unit_diagonal,
                        copied(t.status)},
          c);
  }
  void run(const lw::DetTask& t, const Context& c) const override {
    queue("det", lw::DetTask{t.a, t.value, t.log_abs, t.assume, copied(t.status)}, c);
  }
  void run(const lw::RcondTask& t, const Context& c) const override {
    queue("rcond", lw::RcondTask{t.a, t.rcond}, c);
  }
  void run(const lw::CombineTask& t, const Context& c) const override {
    queue("combine",
          lw::CombineTask{t.first, copied(t.first_weights), t.second, copied(t.second_weights),
                          t.scale, t.gate, t.to},
          c);
  }
  void run(const lw::CofactorTask& t, const Context& c) const override {
    queue("cofactor", lw::CofactorTask{t.a, t.scale, t.c}, c);
  }

  /// Takes the general case and declines the Hermitian one, so both answers are exercised.
  bool try_run(const lw::InvVjpTask& t, const Context& c) const override {
    count(t.hermitian ? "inv_vjp declined" : "inv_vjp", c);
    if (t.hermitian) return false;
    const lw::Array left(t.ga.dtype(), t.ga.shape());
    reference().run(lw::MatmulTask{.a = t.y.adjoint(), .b = t.g, .c = left}, {});
    reference().run(lw::MatmulTask{.a = left, .b = t.y.adjoint(), .c = t.ga, .alpha = -1}, {});
    reference().run(lw::CombineTask{.first = t.ga, .gate = t.g, .to = t.ga}, {});
    return true;
  }

 private:
  static const Backend& reference() { return lw::find_backend("reference"); }

  static lw::Status copied(const lw::Status& status) { return {status.info, status.flags}; }
  static lw::CombineTask::Weights copied(const lw::CombineTask::Weights& weights) {
    return {weights.below, weights.diagonal, weights.above};
  }

  static void count(const char* name, const Context& context) {
    if (context.stream != nullptr) ++(*static_cast<Calls*>(context.stream))[name];
  }

  /// The terms at the top of tasks.h, on which a real kernel would rest.
  static void check_terms(const lw::ConstView& operand, const lw::ConstView& output) {
    if (!operand) return;
    EXPECT_EQ(operand.device(), kAccelerator);
    EXPECT_GE(operand.rank(), 3);
    EXPECT_EQ(lw::to_string(operand.batch_shape()), lw::to_string(output.batch_shape()));
  }

  template <class Task>
  static void queue(const char* name, Task task, const Context& context) {
    SCOPED_TRACE(name);
    count(name, context);
    const lw::ConstView output = std::get<0>(task.operands());
    std::apply([&](const auto&... each) { (check_terms(each, output), ...); }, task.operands());
    reference().run(task, {});
  }
};

}  // namespace

const lw::Backend& accelerator() {
  static const lw::Backend& registered = lw::register_backend(std::make_unique<Accelerator>());
  return registered;
}

}  // namespace released
