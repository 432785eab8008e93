// A whole function of small matrices, written for one item and run over a batch in one pass.
//
//   const auto step = lanewise::fuse({2, 1}, [](Item a, Item x) { return x + solve(a, x); });
//   const Array y = step({a, x})[0];
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "lanewise/control.h"

namespace lanewise {

struct FusedOptions {
  /// int32, with the batch's shape: 0, or for an item that failed, 1000 times the number of the
  /// first step that did, plus that step's own `info`. With it, a failure throws nothing.
  View info = {};
};

/// It is traced once for each set of item shapes and types. Copies share the traces, and any number
/// of threads may call at once.
class Fused {
 public:
  using Function = std::function<std::vector<Item>(const std::vector<Item>&)>;

  /// The last `ranks[i]` axes of argument i are its item, and the others broadcast. Arguments may
  /// be real or complex, of one precision, or int32, int64 or bool.
  Fused(std::vector<int> ranks, Function function, std::string name = "fused function");

  [[nodiscard]] std::vector<Array> operator()(const std::vector<ConstView>& arguments,
                                              const FusedOptions& options = {},
                                              const Context& context = {}) const;
  /// The same into given arrays, which may overlap the arguments.
  void into(const std::vector<ConstView>& arguments, const std::vector<View>& results,
            const FusedOptions& options = {}, const Context& context = {}) const;

  /// From a `g` for each result, to a gradient for each argument. Any of either may be absent. It
  /// computes the results again as it goes. See lanewise.h on VJPs.
  void vjp(const std::vector<ConstView>& arguments, const std::vector<ConstView>& g,
           const std::vector<View>& gradients, const Context& context = {}) const;

  /// How a call on these arguments would run, and then its graph.
  [[nodiscard]] std::string explain(const std::vector<ConstView>& arguments,
                                    const Context& context = {}) const;

 private:
  class Traces;

  std::shared_ptr<Traces> traces_;
};

/// The lambda takes an `Item` for each rank, and returns one, or a tuple, pair or array of them.
template <std::size_t kCount, class Lambda>
Fused fuse(const int (&ranks)[kCount], Lambda lambda,  // NOLINT(*-c-arrays): deduces the count
           std::string name = "fused function") {
  const auto function = [lambda](const std::vector<Item>& items) -> std::vector<Item> {
    std::array<Item, kCount> arguments;
    std::copy(items.begin(), items.end(), arguments.begin());
    const auto results = std::apply(lambda, arguments);
    if constexpr (std::is_convertible_v<decltype(results), Item>) {
      return {results};
    } else {
      return std::apply([](const auto&... each) { return std::vector<Item>{each...}; }, results);
    }
  };
  return {{ranks, ranks + kCount}, function, std::move(name)};
}

}  // namespace lanewise
