// Every exact kernel of one arithmetic type, compiled ahead for any plan. See emulation/nvrtc.cc.
#pragma once

#include <cxxabi.h>

#include <memory>
#include <utility>

#include "backends/cuda/families/families.cuh"
#include "backends/cuda/kernels/product.cuh"
#include "backends/cuda/tiers/rows.cuh"
#include "backends/cuda/tiers/thread.cuh"
#include "backends/cuda/tiers/warp.cuh"
#include "emulation/internal.h"

namespace lanewise::gpu {

/// As the back end spells it: with no namespace and no space.
inline std::string name_of(const std::type_info& type) {
  constexpr std::string_view kNamespace = "lanewise::gpu::";
  const std::unique_ptr<char, void (*)(void*)> whole(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = whole.get();
  for (std::size_t at = 0; (at = name.find(kNamespace)) != std::string::npos;)
    name.erase(at, kNamespace.size());
  std::erase(name, ' ');
  return name;
}

template <class Kernel>
void add_kernel() {
  const auto run = [](const void* parameters) {
    const Kernel& given = *static_cast<const Kernel*>(parameters);
    Kernel kernel = given;
    kernel.specialise(given);
    kernel();
  };
  emulation::compiled_ahead()[name_of(typeid(Kernel))] = {
      sizeof(Kernel), run, emulation::declare_kernel(typeid(Kernel))};
}

template <class Tier>
void add_factorisations() {
  add_kernel<OnChip<LuFamily, Tier>>();
  add_kernel<OnChip<CholeskyFamily, Tier>>();
  add_kernel<OnChip<InverseFamily, Tier>>();
  add_kernel<OnChip<DeterminantFamily, Tier>>();
}

template <class... Tiers>
void add_families() {
  (add_factorisations<Tiers>(), ...);
  (add_kernel<OnChip<TriangularFamily, Tiers>>(), ...);
}

template <class T>
bool add_exact_kernels() {
  []<int... kBelow>(std::integer_sequence<int, kBelow...>) {
    add_families<ThreadTier<T, kBelow + 1>..., WarpTier<T>>();
  }(std::make_integer_sequence<int, kIsComplex<T> ? 4 : 8>());
  if constexpr (sizeof(T) <= 8)
    add_factorisations<RowTier<T, 48>>(), add_factorisations<RowTier<T, 64>>();
  if constexpr (sizeof(T) == 4)
    add_factorisations<RowTier<T, 96>>(), add_factorisations<RowTier<T, 128>>();
  add_kernel<Product<T>>();
  return true;
}

}  // namespace lanewise::gpu
