#include "autodiff/transposition.h"

#include <map>
#include <span>

#include "ir/entries.h"
#include "ir/rewrite.h"

namespace lanewise {
namespace {

/// top + bottom as one step, if they are the two parts of a `split`, each padded with zeros. Absent
/// otherwise. Their sum would hold the whole matrix three times.
Value rejoined(const Value& top, const Value& bottom) {
  const auto first = top.made_by(primitives::update);
  const auto second = bottom.made_by(primitives::update);
  if (!first || !second || bottom != bottom.plain().viewed_like(top)) return {};
  const Extents shape = top.node().shape;
  if (!shape.is_matrix()) return {};
  Index start = 0;
  for (const Step* part : {&*first, &*second}) {
    const auto& shown = part->get<Window>();
    Window rows = whole({shown.shape.rows(), shape.cols()});
    rows.start = start;
    if (part->inputs[0] || shown != rows) return {};
    start += rows.shape.size();
  }
  if (start != shape.size()) return {};
  return join(first->inputs[1], second->inputs[1], shape.rows()).viewed_like(top);
}

/// The cotangents of many small windows on a long value. To pad and add each would cost the whole
/// length every time. So windows that share no entry are written into one layer, in place.
class Layers {
 public:
  explicit Layers(std::span<const Step> steps) {
    for (const Step& step : steps) {
      if (is_small_window(step)) ++windows_[step.inputs[0].id];
    }
  }

  /// The two parts of a `split` are left to `rejoined`.
  [[nodiscard]] bool takes(const Step& step) const {
    return is_small_window(step) && windows_.at(step.inputs[0].id) > 2;
  }

  void add(const Value& x, const Window& shown, const Value& g) {
    std::vector<Index> entries(shown.shape.size());
    for (Index e = 0; e < std::ssize(entries); ++e) entries[e] = shown.source(e);
    std::vector<Layer>& layers = layers_[x.id];
    auto layer = std::ranges::find_if(layers, [&](const Layer& y) {
      return y.of == x && std::ranges::none_of(entries, [&](Index e) { return y.taken[e]; });
    });
    if (layer == layers.end()) layer = layers.insert(layer, {x, {}, std::vector<bool>(x.size())});
    for (const Index e : entries) layer->taken[e] = true;
    layer->total = update(layer->total, g, shown, {g.dtype(), x.shape()});
  }

  /// Once all that read the node have been transposed.
  void flush(int node, ValueMap& cotangents) {
    const auto found = layers_.extract(node);
    if (!found) return;
    for (const Layer& layer : found.mapped()) cotangents.add(layer.of, layer.total);
  }
  void flush_all(ValueMap& cotangents) {
    while (!layers_.empty()) flush(layers_.begin()->first, cotangents);
  }

 private:
  struct Layer {
    Value of, total;
    std::vector<bool> taken;
  };

  static bool is_small_window(const Step& step) {
    constexpr Index kLeastRatio = 8;
    return step.operation == &primitives::window &&
           step.results[0].size() * kLeastRatio < step.inputs[0].size();
  }

  std::map<int, int> windows_;                // by node
  std::map<int, std::vector<Layer>> layers_;  // by node
};

}  // namespace

Values pulled_back(Graph& graph, Index count, const Values& to, const Values& seeds,
                   const Values& from) {
  ValueMap cotangents(graph);
  for (int i = 0; i < to.size(); ++i) cotangents.add(to[i], seeds[i]);
  Layers layers(std::span(graph.steps).first(count));
  for (Index i = count - 1; i >= 0; --i) {
    if (!graph.steps[i].results[0].is_linear()) continue;
    const Step step = graph.steps[i];  // a copy, since recording moves the steps
    for (const Value& x : step.results) layers.flush(x.id, cotangents);
    const Values g = cotangents.get(step.results);
    if (!g.any()) continue;
    if (layers.takes(step)) {
      layers.add(step.inputs[0], step.get<Window>(), g[0]);
      continue;
    }
    graph.precision = step.flags().precision;
    const Values terms = step.operation->transpose(step, g);
    for (int k = 0; k < step.inputs.size(); ++k) {
      const Value x = step.inputs[k];
      if (!x.is_linear()) continue;
      // The bottom part is recorded last, so its term comes first.
      const Value both = rejoined(terms[k], cotangents.get(x));
      both ? cotangents.set({x}, {both}) : cotangents.add(x, terms[k]);
    }
  }
  layers.flush_all(cotangents);
  return cotangents.get(from);
}

}  // namespace lanewise
