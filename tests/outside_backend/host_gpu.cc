// A back end for Python's tests that takes host memory for a GPU's, and shows the last stream that
// it was given.
#include <lanewise/lanewise.h>

namespace lw = lanewise;

extern "C" {
// NOLINTNEXTLINE(*-non-const-global-variables)
__attribute__((visibility("default"))) void* last_stream = nullptr;
}

namespace {

class HostGpu final : public lw::Backend {
 public:
  [[nodiscard]] std::string_view name() const override { return "host_gpu"; }
  [[nodiscard]] lw::DeviceKind device_kind() const override { return lw::DeviceKind::cuda; }
  [[nodiscard]] bool run_any(const lw::AnyTask& task, const lw::Context& context) const override {
    last_stream = context.stream;
    return lw::find_backend("reference").run_any(task, context);
  }
};

}  // namespace

extern "C" __attribute__((visibility("default"))) lw::Backend* lanewise_make_backend() {
  return std::make_unique<HostGpu>().release();
}
