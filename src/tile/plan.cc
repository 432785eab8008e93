// Turns each step of a graph into instructions.
#include "tile/plan.h"

#include "backends/any_element.h"
#include "core/message.h"
#include "tile/arithmetic.h"

namespace lanewise {
namespace {

using Kind = Instruction::Kind;

/// Whether a tile has instructions for arithmetic on this type.
bool is_native_to(const Graph& graph, DType dtype) {
  return real_type(dtype) == graph.real || dtype == DType::boolean;
}

class Lowering {
 public:
  Lowering(const Graph& graph, const std::vector<bool>& alike)
      : graph_(graph), alike_(alike), planes_(graph.nodes.size()), readers_(graph.nodes.size()) {
    for (const Step& step : graph.steps) {
      for (const Value& x : step.inputs) count_reader(x, &step);
    }
    for (const Value& x : graph.outputs) count_reader(x, nullptr);
    count_reader(graph.info, nullptr);
  }

  TilePlan plan() && {
    std::multimap<int, int> results;  // by the step after which they are ready
    for (int i = 0; i < graph_.outputs.size(); ++i) {
      results.emplace(graph_.outputs[i].node().step, i);
    }
    auto ready = results.begin();
    for (int step = -1; step < std::ssize(graph_.steps); ++step) {
      if (step >= 0 && !is_folded(graph_.steps[step])) lower(graph_.steps[step]);
      for (; ready != results.end() && ready->first == step; ++ready) deliver(ready->second);
    }
    if (graph_.info) check(graph_.info, 0);
    return std::move(tile_).finish();
  }

 private:
  struct Readers {
    int count = 0;
    const Step* last = nullptr;
  };

  void count_reader(const Value& x, const Step* step) {
    if (x) readers_[x.id] = {readers_[x.id].count + 1, step};
  }

  /// Whether its one reader does its work as well: a b ± c, or the sum of x y. The first rounds
  /// just as the two steps would, so it may be undone where that lets a shared product run once.
  [[nodiscard]] bool is_folded(const Step& step) const {
    const Value x = step.results[0];
    const auto [count, reader] = readers_[x.id];
    if (count != 1 || reader == nullptr || x.dtype() != graph_.real) return false;
    if (step.operation == &primitives::multiply) {
      return reader->operation == &primitives::sum && reader->results[0].size() == 1;
    }
    if (step.operation != &primitives::product || reader->operation != &primitives::combine)
      return false;
    const Value second = reader->inputs[1];
    if (!second || reader->inputs[2]) return false;
    const int own = reader->inputs[0].id == x.id ? 0 : 1;
    const float sign = reader->get<TermWeights>()[own].below;
    return reader->get<TermWeights>()[own] == Weights{sign, sign, sign} && std::abs(sign) == 1 &&
           std::abs(step.get<Alpha>()) == 1 && (own == 1 || !folded(second));
  }

  [[nodiscard]] const Step* folded(const Value& x) const {
    const int step = x ? x.node().step : -1;
    return step >= 0 && is_folded(graph_.steps[step]) ? &graph_.steps[step] : nullptr;
  }

  [[nodiscard]] bool is_native(DType dtype) const { return is_native_to(graph_, dtype); }
  /// Whether an entry takes two places, which `Planes` holds as it does the parts of a complex one.
  [[nodiscard]] bool takes_two(DType dtype) const { return size_of(dtype) > size_of(graph_.real); }

  /// The two places of each entry, or its one, as they lie in memory.
  [[nodiscard]] Plane interleaved(const Planes& x, DType dtype) const {
    if (!takes_two(dtype)) return x.re;
    return Plane::of(x.re.rows, Index{2} * x.re.cols,
                     [&](int i, int j) { return (j % 2 == 0 ? x.re : x.im)(i, j / 2); });
  }

  [[nodiscard]] Planes separated(const Plane& all, DType dtype) const {
    if (!takes_two(dtype)) return {all, {all.rows, all.cols}};
    const auto part = [&](int which) {
      return Plane::of(all.rows, all.cols / 2, [&](int i, int j) { return all(i, 2 * j + which); });
    };
    return {part(0), part(1)};
  }

  Plane block_for(const Value& x) {  // an empty result still needs an address
    return tile_.block(std::max<Index>(x.rows(), 1),
                       std::max<Index>(x.cols(), 1) * (takes_two(x.dtype()) ? 2 : 1));
  }

  void load(const Value& x) {
    const int argument = x.node().argument;
    const Plane all = block_for(x);
    const Plane first{1, 1, {all[0]}};
    tile_.emit({.kind = Kind::load, .rows = all.size(), .subject = argument}, {&first, 1}, {},
               !alike_[argument]);
    planes_[x.id] = separated(all, x.dtype());
  }

  void deliver(int result) {
    const Value x = graph_.outputs[result];
    const Plane all = interleaved(read(x), x.dtype());
    if (alike_[graph_.arguments.size() + result]) {
      const Plane total = tile_.accumulator(all.rows, all.cols);
      tile_.emit({.kind = Kind::accumulate,
                  .function = EntryFunction::add,
                  .rows = all.size(),
                  .subject = result},
                 {&total, 1}, std::array{total, all}, true);
    } else {
      const Plane stored = tile_.contiguous(all);
      tile_.emit({.kind = Kind::store, .rows = all.size(), .subject = result}, {}, {&stored, 1},
                 true);
    }
  }

  /// Checks each `info` that a chain of `first_failure` joins, in order, and so never computes it.
  void check(Value info, std::int32_t offset, bool is_nested = false) {
    std::vector<Step> chain;
    while (const auto link = info.made_by(primitives::first_failure)) {
      info = chain.emplace_back(*link).inputs[0];
    }
    const auto emit = [&](const Value& x, std::int32_t total) {
      const Plane found = read(x).re;
      tile_.emit({.kind = Kind::check, .rows = 1, .subject = total}, {}, {&found, 1});
    };
    if (info) emit(info, offset);
    std::ranges::reverse(chain);
    for (const Step& link : chain) {
      const Value later = link.inputs[1];
      const std::int32_t total = offset_info(offset, link.get<InfoOffset>().offset);
      const bool is_alone = !is_nested && readers_[later.id].count == 1;
      is_alone ? check(later, total, true) : emit(later, total);
    }
  }

  Planes read(const Value& x) {
    if (!x) return {};
    if (x.node().argument >= 0 && planes_[x.id].re.rows == 0) load(x.plain());
    Planes found = planes_[x.id];
    if (x.is_transposed) found = {found.re.transposed(), found.im.transposed()};
    if (x.is_conjugated) found.im = tile_.add({found.im.rows, found.im.cols}, found.im, -1);
    return found;
  }

  /// `pick(plane, e)` gives entry e of the result, in row-major order.
  template <class Pick>
  static Planes picked(const Planes& from, const Extents& shape, Pick pick) {
    const auto part = [&](const Plane& x) {
      return Plane::of(shape.rows(), shape.cols(),
                       [&](int i, int j) { return pick(x, i * shape.cols() + j); });
    };
    return {part(from.re), part(from.im)};
  }

  static Planes through(const Planes& from, const Window& shown) {
    return picked(from, shown.shape,
                  [&](const Plane& x, Index e) { return x[static_cast<int>(shown.source(e))]; });
  }

  /// With each axis of length 1 repeated. An absent value gives zeros.
  Planes read_broadcast(const Value& x, const Extents& shape) {
    if (x && x.shape() == shape) return read(x);
    return through(read(x), {0, shape, whole(x ? x.shape() : Extents()).strides});
  }

  /// Null unless the indices are constants.
  static const std::vector<double>* constant_indices(const Value& indices) {
    const auto step = indices.made_by(primitives::literal);
    return step && !indices.is_transposed ? step->get<Literal>().values.get() : nullptr;
  }

  void lower(const Step& step) {
    const auto native = [&](const Value& x) { return !x || is_native(x.dtype()); };
    const bool computes_here = std::ranges::all_of(step.inputs, native) && native(step.results[0]);
    std::optional<Planes> found = rearranged(step);
    if (!found && computes_here) found = computed(step);
    if (!found && step.operation == &primitives::scatter_add && native(step.results[0])) {
      found = scattered(step);
    }
    found ? void(planes_[step.results[0].id] = *std::move(found)) : call(step);
  }

  /// None unless the step only moves entries, in a way that is known now.
  std::optional<Planes> rearranged(const Step& step) {
    const Operation* const operation = step.operation;
    const Value x = step.inputs[0];
    const Extents shape = step.results[0].shape();
    if (operation == &primitives::zeros) return read_broadcast({}, shape);
    if (operation == &primitives::stop_gradient) return read(x);
    if (operation == &primitives::broadcast) return read_broadcast(x, shape);
    if (operation == &primitives::window) return through(read(x), step.get<Window>());
    if (const auto* indices =
            operation == &primitives::take ? constant_indices(step.inputs[1]) : nullptr) {
      return picked(read(x), shape, [&](const Plane& from, Index e) {
        const double index = (*indices)[e];
        return index >= 0 && index < from.size() ? from[static_cast<int>(index)] : kZero;
      });
    }
    if (operation != &primitives::update && operation != &primitives::concatenate) return {};

    std::array<std::vector<Entry>, 2> entries;
    entries.fill(std::vector(shape.size(), kZero));
    const auto put = [&](const Value& part, const Window& place) {
      const auto [re, im] = read(part);
      for (int e = 0; e < place.shape.size(); ++e) {
        entries[0][place.source(e)] = re[e];
        entries[1][place.source(e)] = im[e];
      }
    };
    if (operation == &primitives::update) {
      put(x, whole(shape));
      put(step.inputs[1], step.get<Window>());
    } else {
      for_each_place(step, [&](int i, const Window& place) { put(step.inputs[i], place); });
    }
    const auto part = [&](const std::vector<Entry>& all) {
      return Plane::of(shape.rows(), shape.cols(),
                       [&](int i, int j) { return all[i * shape.cols() + j]; });
    };
    return Planes{part(entries[0]), part(entries[1])};
  }

  /// None unless the indices are constants.
  std::optional<Planes> scattered(const Step& step) {
    const std::vector<double>* const indices = constant_indices(step.inputs[1]);
    if (indices == nullptr) return {};
    const auto [re, im] = read(step.inputs[0]);
    const Value to = step.results[0];
    return Planes{tile_.scatter_add(re, *indices, to.rows(), to.cols()),
                  tile_.scatter_add(im, *indices, to.rows(), to.cols())};
  }

  /// None unless the tile has instructions for the step.
  std::optional<Planes> computed(const Step& step) {
    const Operation* const operation = step.operation;
    const Value x = step.inputs[0];
    const Value y = step.inputs[1];
    const Extents shape = step.results[0].shape();
    const auto real = [](const Plane& re) { return Planes{re, {re.rows, re.cols}}; };

    if (operation == &primitives::literal) {
      const std::vector<double>& values = *step.get<Literal>().values;
      return real(tile_.constant(shape.rows(), shape.cols(), [&](int e) { return values[e]; }));
    }
    if (operation == &primitives::product)
      return tile_.product(read(x), read(y), step.get<Alpha>());
    if (operation == &primitives::combine) return combination(step);
    if (operation == &primitives::multiply)
      return tile_.multiply(read(x), read_broadcast(y, shape));
    if (operation == &primitives::sum) return total(x, shape);
    if (operation == &primitives::map)
      return real(tile_.map(step.get<EntryFunction>(), {read(x).re, read(y).re}));
    if (operation == &primitives::convert || operation == &primitives::real)
      return real(read(x).re);
    if (operation == &primitives::imag) return real(read(x).im);
    if (operation == &primitives::as_complex)
      return Planes{read_broadcast(x, shape).re, read_broadcast(y, shape).re};
    if (operation == &primitives::where) {
      const Plane condition = read_broadcast(x, shape).re;
      const Planes yes = read_broadcast(y, shape);
      const Planes no = read_broadcast(step.inputs[2], shape);
      return Planes{tile_.where(condition, yes.re, no.re), tile_.where(condition, yes.im, no.im)};
    }
    if (operation != &primitives::any_nonzero) return {};
    std::vector<Entry> entries;
    for (const Value& input : step.inputs) {
      const auto [re, im] = read(input.plain());
      entries.insert(entries.end(), re.entries.begin(), re.entries.end());
      entries.insert(entries.end(), im.entries.begin(), im.entries.end());
    }
    const Plane all{1, static_cast<int>(entries.size()), entries};
    return real(all.is_zero() ? Plane{1, 1}
                              : tile_.sum(tile_.map(EntryFunction::abs, {all}), {1, all.cols}, {}));
  }

  Planes combination(const Step& step) {
    const auto [u, v] = step.get<TermWeights>();
    for (const int own : {0, 1}) {
      const Value x = step.inputs[own];
      const Step* const product = folded(x);
      if (product == nullptr) continue;
      const Plane a = read(product->inputs[x.is_transposed ? 1 : 0].viewed_like(x)).re;
      const Plane b = read(product->inputs[x.is_transposed ? 0 : 1].viewed_like(x)).re;
      const double alpha = product->get<Alpha>().real() * (own == 0 ? u : v).below;
      const Planes other = read(step.inputs[1 - own]);
      const Plane add = tile_.combine(other.re, own == 0 ? v : u, {}, {});
      const bool runs_once = tile_.is_shared(a) && tile_.is_shared(b);
      return {
          runs_once ? tile_.add(tile_.product(a, b, alpha), add) : tile_.product(a, b, alpha, add),
          other.im};
    }
    const Planes x = read(step.inputs[0]);
    const Planes y = read(step.inputs[1]);
    Planes total{tile_.combine(x.re, u, y.re, v), tile_.combine(x.im, u, y.im, v)};
    if (!step.inputs[2]) return total;
    return tile_.multiply(total, read_broadcast(step.inputs[2], step.results[0].shape()));
  }

  Planes total(const Value& x, const Extents& shape) {
    if (const Step* const product = folded(x)) {
      const Plane a = read(product->inputs[0]).re;
      const Plane b = read_broadcast(product->inputs[1], x.node().shape).re;
      return {tile_.product(a.as_row(), b.as_column()), {1, 1}};
    }
    const Planes terms = read(x);
    return {tile_.sum(terms.re, x.shape(), shape), tile_.sum(terms.im, x.shape(), shape)};
  }

  /// All the places of a value, where strides describe it as the kernels of single calls take it.
  Plane for_kernel(const Value& x) {
    const Planes parts = read(x);
    if (is_complex(x.dtype())) {
      const Plane all = block_for(x);
      const Plane first = separated(all, x.dtype()).re;
      tile_.emit({.kind = Kind::interleave, .rows = first.size()}, {&first, 1},
                 std::array{parts.re, parts.im});
      return all;
    }
    const Plane all = interleaved(parts, x.dtype());
    return !takes_two(x.dtype()) && tile_.placed(all) ? all : tile_.contiguous(all);
  }

  /// Of a triangular or Hermitian operand, one triangle. So the other need not be computed.
  static Plane part_read(const Plane& x, const Operand& operand, const Flags& flags) {
    if (operand.structure == nullptr || operand.structure(flags) == Structure::general) return x;
    const bool is_upper = flags.triangle == Triangle::upper;
    return Plane::of(x.rows, x.cols,
                     [&](int i, int j) { return (is_upper ? i > j : i < j) ? x[0] : x(i, j); });
  }

  void call(const Step& step) {
    const Value info = step.info();
    KernelCall call{&step, {}, {}, info && readers_[info.id].count > 0};
    Instruction instruction{.kind = Kind::call};
    std::vector<Plane> written, read, live;
    const auto describe = [&](const Value& x, const Plane& all, std::vector<Plane>& firsts) {
      const Plane first = separated(all, x.dtype()).re;
      const Placed strides = tile_.placed(first).value_or(Placed());
      firsts.push_back({1, 1, {first[0]}});
      instruction.rows += first.size();
      return Placed{x.dtype() == DType::boolean ? graph_.real : x.dtype(), x.rows(), x.cols(),
                    strides.row_step, strides.col_step};
    };
    for (const Value& x : step.inputs) {
      const auto i = static_cast<int>(call.inputs.size());
      const Plane all = x ? for_kernel(x) : Plane();
      call.inputs.push_back(x ? std::optional(describe(x, all, read)) : std::nullopt);
      const bool is_declared = i < step.operation->inputs.size() && x && !takes_two(x.dtype());
      live.push_back(is_declared ? part_read(all, step.operation->inputs[i], step.flags()) : all);
    }
    read.insert(read.end(), live.begin(), live.end());
    for (const Value& x : step.results) {
      if (x == info && !call.has_info) continue;
      const Plane all = block_for(x);
      call.results.push_back(describe(x, all, written));
      planes_[x.id] = separated(all, x.dtype());
    }
    instruction.subject = tile_.keep(std::move(call));
    tile_.emit(instruction, written, read);

    for (const Value& x : step.results) {
      if (!is_complex(x.dtype())) continue;
      Planes& parts = planes_[x.id];
      const Plane found = parts.re;
      parts = {tile_.block(found.rows, found.cols), tile_.block(found.rows, found.cols)};
      tile_.emit({.kind = Kind::separate, .rows = found.size()}, std::array{parts.re, parts.im},
                 {&found, 1});
    }
  }

  const Graph& graph_;
  const std::vector<bool>& alike_;
  Arithmetic tile_;
  std::vector<Planes> planes_;    // by node
  std::vector<Readers> readers_;  // by node
};

}  // namespace

std::string against_tiles(const Graph& graph, const std::vector<bool>& alike) {
  // Above 63 entries separate calls vectorise well, so a tile must save memory traffic to pay.
  // Above 576 separate calls are always faster.
  constexpr Index kFewEntries = 63, kMostEntries = 576;
  const auto entries_of = [](const Values& values) {
    Index total = 0;
    for (const Value& x : values) total += x ? x.size() * (is_complex(x.dtype()) ? 2 : 1) : 0;
    return total;
  };
  Index largest = 0;
  bool is_mixed = false;
  const auto note = [&](const Values& values) {
    for (const Value& x : values) {
      largest = std::max(largest, entries_of({x}));
      is_mixed = is_mixed || (is_complex(x.dtype()) && !is_native_to(graph, x.dtype()));
    }
  };
  note(graph.arguments);
  for (const Step& step : graph.steps) note(step.results);
  for (int i = 0; i < graph.outputs.size(); ++i) {
    is_mixed = is_mixed || (alike[graph.arguments.size() + i] &&
                            !is_native_to(graph, graph.outputs[i].dtype()));
  }
  if (largest > kMostEntries)
    return message("a value has more than ", kMostEntries, " real entries");
  if (is_mixed) return "a tile has complex values, and sums over the batch, in one precision only";

  // What the steps would spend on memory and on lanes, in units of moving an entry into a lane.
  Index saved = 0;
  for (const Step& step : graph.steps) {
    const Operation* const operation = step.operation;
    if (operation->view != nullptr || step.inputs.empty()) continue;
    const bool is_brief = operation == &primitives::product || operation == &primitives::combine;
    const bool is_slow = operation == &primitives::map || operation == &primitives::where;
    saved +=
        entries_of(step.results) * (is_slow ? 4 : 1) + (is_brief ? 0 : entries_of(step.inputs));
  }
  return largest > kFewEntries &&
                 saved < 3 * (entries_of(graph.arguments) + entries_of(graph.outputs))
             ? "so few steps would not repay moving these items into lanes"
             : "";
}

TilePlan plan_tile(const std::shared_ptr<const Graph>& graph, const std::vector<bool>& alike) {
  TilePlan plan = Lowering(*graph, alike).plan();
  plan.graph = graph;
  return plan;
}

}  // namespace lanewise
