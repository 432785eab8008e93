#include "programs.h"

#include <random>

#include "backends/any_element.h"
#include "core/stack.h"

namespace lanewise::test {
namespace {

Given on_gpu(const Given& x) {
  if (!x.memory) return x;
  const Array copy(x.memory.dtype(), x.memory.shape(), kGpu);
  upload(x.memory.data(), copy.data(), copy.size() * size_of(copy.dtype()));
  const auto offset =
      static_cast<const std::byte*>(x.view.data()) - static_cast<std::byte*>(x.memory.data());
  const ConstView view(static_cast<std::byte*>(copy.data()) + offset, x.view.dtype(),
                       x.view.shape(), x.view.strides(), kGpu);
  return {copy, x.view.is_conjugated() ? view.conjugated() : view};
}

std::vector<ConstView> views_of(const std::vector<Given>& operands) {
  std::vector<ConstView> views(operands.size());
  std::ranges::transform(operands, views.begin(), &Given::view);
  return views;
}

std::vector<std::complex<double>> entries_of(const Backend& backend, const Array& x) {
  const Array host(x.dtype(), x.shape());
  if (x.size() > 0)
    backend.download(x.data(), host.data(), x.size() * size_of(x.dtype()), x.device(), {});
  std::vector<std::complex<double>> entries(x.size());
  for (Index k = 0; k < x.size(); ++k) {
    is_floating(x.dtype())
        ? with_compute_type(x.dtype(), [&]<class T>(T) { entries[k] = read_element<T>(host, k); })
        : void(entries[k] = load_as<double>(x.dtype(), host.data(), k));
  }
  return entries;
}

}  // namespace

Array random_array(DType dtype, const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  const auto draw = [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); };
  Array x(dtype, shape);
  for (Index k = 0; k < x.size() && !is_floating(dtype); ++k)
    store_as(dtype, x.data(), k, std::floor(4 * draw() + 2));
  for (Index k = 0; k < x.size() && is_floating(dtype); ++k) {
    with_compute_type(dtype, [&]<class T>(T) {
      T value = static_cast<RealOf<T>>(draw());
      if constexpr (kIsComplex<T>) value.imag(static_cast<RealOf<T>>(draw()));
      write_element(x, k, value);
    });
  }
  return x;
}

std::vector<Given> operands_of_vjp(const Program& program, std::vector<Given> arguments) {
  const std::vector<ConstView> views = views_of(arguments);
  for (const auto& [shape, dtype] : Invocation(program, views).results(false))
    arguments.emplace_back(is_floating(dtype) ? random_array(dtype, shape, 99 + arguments.size())
                                              : Array());
  for (const ConstView& x : views)
    arguments.emplace_back(Array(),
                           is_floating(x.dtype()) ? blank_for(x.shape(), x.dtype()) : ConstView());
  return arguments;
}

Results results_on(const Backend& backend, const Program& program,
                   const std::vector<Given>& operands) {
  const Device device{backend.device_kind(), 0};
  std::vector<Given> placed = operands;
  if (device.kind != DeviceKind::cpu) std::ranges::transform(operands, placed.begin(), on_gpu);
  const std::vector<ConstView> views = views_of(placed);
  const Invocation invocation(program, views);
  const bool has_info = program.levels().empty();
  std::vector<Array> arrays;
  for (const auto& [shape, dtype] : invocation.results(has_info))
    arrays.emplace_back(dtype, shape, device);
  std::vector<View> outputs(program.result_count());
  auto next = arrays.begin();
  for (int i = 0; i < program.result_count(); ++i)
    outputs[i] = has_info || invocation.gives(i) ? View(*next++) : View();
  invocation.run(outputs, has_info ? View(arrays.back()) : View(), {.backend = &backend});

  Results results;
  for (const Array& x : arrays) results.push_back(entries_of(backend, x));
  return results;
}

void expect_as_on_cpu(const Program& program, const std::vector<Given>& operands, double eps,
                      const Backend& backend) {
  const Results found = results_on(backend, program, operands);
  const Results expected = results_on(find_backend("reference"), program, operands);
  eps *= program.function()->executable.graph().real == DType::float64 ? 0x1p-52 : 0x1p-23;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    double size = 1;
    for (const auto& x : expected[i])
      size = std::isfinite(std::abs(x)) ? std::max(size, std::abs(x)) : size;
    const bool is_info = program.levels().empty() && i + 1 == expected.size();
    for (std::size_t k = 0; k < expected[i].size(); ++k) {
      const auto x = found[i][k], y = expected[i][k];
      ASSERT_TRUE(x == y || (std::isnan(x.real()) && std::isnan(y.real())) ||
                  (!is_info && std::abs(x - y) <= eps * size))
          << "result " << i << ", entry " << k << ": " << x << " for " << y;
    }
  }
}

}  // namespace lanewise::test
