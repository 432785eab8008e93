// Turns each step of a program into instructions.
#include "fuse/plan.h"

#include "core/message.h"
#include "fuse/arithmetic.h"

namespace lanewise {
namespace {

using Kind = Instruction::Kind;

class Lowering {
 public:
  Lowering(const Program& program, const std::vector<bool>& alike)
      : program_(program),
        alike_(alike),
        planes_(program.nodes.size()),
        readers_(program.nodes.size()) {
    for (const Step& step : program.steps) {
      for (const Value& x : step.inputs) count_reader(x, &step);
    }
    for (const Value& x : program.outputs) count_reader(x, nullptr);
  }

  TilePlan plan() && {
    std::multimap<int, int> results;  // by the step after which they are ready
    for (int i = 0; i < std::ssize(program_.outputs); ++i) {
      if (program_.outputs[i]) results.emplace(program_.outputs[i].node().step, i);
    }
    auto ready = results.begin();
    for (int step = -1; step < std::ssize(program_.steps); ++step) {
      if (step >= 0 && !is_folded(program_.steps[step])) lower(program_.steps[step]);
      for (; ready != results.end() && ready->first == step; ++ready) deliver(ready->second);
    }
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
    const Value& x = step.results[0];
    const auto [count, reader] = readers_[x.id];
    if (count != 1 || reader == nullptr || is_complex(x.dtype())) return false;
    if (step.operation == &steps::multiply) {
      return reader->operation == &steps::sum &&
             reader->results[0].rows() * reader->results[0].cols() == 1;
    }
    if (step.operation != &steps::product || reader->operation != &steps::combine) return false;
    const auto& [first, second, scale, gate] = reader->inputs;
    if (!second || scale) return false;
    const int own = first.id == x.id ? 0 : 1;
    const float sign = reader->flags.weights[own].below;
    return reader->flags.weights[own] == Weights{sign, sign, sign} && std::abs(sign) == 1 &&
           std::abs(step.flags.alpha) == 1 && (own == 1 || !folded(second));
  }

  [[nodiscard]] const Step* folded(const Value& x) const {
    const int step = x ? x.node().step : -1;
    return step >= 0 && is_folded(program_.steps[step]) ? &program_.steps[step] : nullptr;
  }

  /// In memory, the parts of a complex row alternate.
  void load(const Value& x) {
    const Node node = x.node();
    const int parts = is_complex(node.dtype) ? 2 : 1;
    const Plane all = tile_.block(node.rows, parts * node.cols);
    const Plane first{1, 1, {all[0]}};
    tile_.emit({.kind = Kind::load, .rows = all.size(), .subject = node.slot}, {&first, 1}, {},
               !alike_[node.slot]);
    const auto part = [&](int which) {
      return Plane::of(node.rows, node.cols, [&](int i, int j) {
        return which < parts ? all(i, parts * j + which) : kZero;
      });
    };
    planes_[x.id] = {part(0), part(1)};
  }

  void deliver(int result) {
    const Value& x = program_.outputs[result];
    const auto [re, im] = read(x);
    const Plane all = !is_complex(x.dtype()) ? re
                                             : Plane::of(x.rows(), 2 * x.cols(),
                                                         [&, &re = re, &im = im](int i, int j) {
                                                           return (j % 2 == 0 ? re : im)(i, j / 2);
                                                         });
    if (alike_[alike_.size() - program_.outputs.size() + result]) {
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

  Planes read(const Value& x) {
    if (!x) return {};
    if (x.node().slot >= 0 && planes_[x.id].re.rows == 0) load(x);
    Planes found = planes_[x.id];
    if (x.is_transposed) found = {found.re.transposed(), found.im.transposed()};
    if (x.is_conjugated) found.im = tile_.add({found.im.rows, found.im.cols}, found.im, -1);
    return found;
  }

  /// With each axis of length 1 repeated.
  Planes read_spread(const Value& x, const Node& like) {
    return picked(read(x), like, [](const Plane& from, int i, int j) {
      return from(i % from.rows, j % from.cols);
    });
  }

  template <class Pick>
  static Planes picked(const Planes& from, const Node& like, Pick pick) {
    const auto part = [&](const Plane& x) {
      return Plane::of(like.rows, like.cols, [&](int i, int j) { return pick(x, i, j); });
    };
    return {part(from.re), part(from.im)};
  }

  void lower(const Step& step) {
    const Operation* const operation = step.operation;
    const auto& [x, y, z, none] = step.inputs;
    const Node node = step.results[0].node();
    const Plane zero{static_cast<int>(node.rows), static_cast<int>(node.cols)};
    const bool is_real =
        !is_complex(node.dtype) && node.dtype != DType::int32 && (!x || x.dtype() == node.dtype);
    Planes& result = planes_[step.results[0].id];

    if (operation == &steps::literal) {
      const double* const values = step.flags.values;
      result = {values == nullptr
                    ? tile_.number(step.flags.power, 1, 1)
                    : tile_.constant(node.rows, node.cols, [&](int e) { return values[e]; }),
                zero};
    } else if (operation == &steps::product) {
      result = tile_.product(read(x), read(y), step.flags.alpha);
    } else if (operation == &steps::combine) {
      result = combination(step);
    } else if (operation == &steps::multiply) {
      result = tile_.multiply(read(x), read_spread(y, node));
    } else if (operation == &steps::sum) {
      result = total(x, node);
    } else if (operation == &steps::map && is_real) {
      result = {tile_.map(step.flags.entry_function, {read(x).re, read(y).re, read(z).re}), zero};
    } else if (operation == &ops::quotient) {
      const auto over = [&, divisor = y](const Plane& part) {
        return part.is_zero() ? part : tile_.map(EntryFunction::quotient, {part, read(divisor).re});
      };
      result = {over(read(x).re), over(read(x).im)};
    } else if (operation == &steps::real || operation == &steps::imag) {
      result = {operation == &steps::real ? read(x).re : read(x).im, zero};
    } else if (operation == &steps::as_complex) {
      result = {x ? read(x).re : zero, y ? read(y).re : zero};
    } else if (!rearrange(step)) {
      call(step);
    }
  }

  /// False unless the step only moves entries.
  bool rearrange(const Step& step) {
    const Operation* const operation = step.operation;
    const Value& x = step.inputs[0];
    const Node node = step.results[0].node();
    const auto row = [w = step.flags.window](int i, int j) {
      return w.start.rows + i * w.down.rows + j * w.across.rows;
    };
    const auto col = [w = step.flags.window](int i, int j) {
      return w.start.cols + i * w.down.cols + j * w.across.cols;
    };
    Planes& result = planes_[step.results[0].id];

    if (operation == &steps::spread) {
      result = read_spread(x, node);
    } else if (operation == &steps::window) {
      result = picked(read(x), node,
                      [&](const Plane& from, int i, int j) { return from(row(i, j), col(i, j)); });
    } else if (operation == &steps::embed) {
      std::vector<int> source(node.rows * node.cols, -1);
      const auto cols = static_cast<int>(x.cols());
      for (int e = 0; e < x.rows() * cols; ++e)
        source[row(e / cols, e % cols) * node.cols + col(e / cols, e % cols)] = e;
      result = picked(read(x), node, [&](const Plane& from, int i, int j) {
        const int e = source[i * node.cols + j];
        return e < 0 ? kZero : from[e];
      });
    } else if (operation == &steps::split) {
      const Planes whole = read(x);
      result = picked(whole, node, [](const Plane& from, int i, int j) { return from(i, j); });
      planes_[step.results[1].id] =
          picked(whole, step.results[1].node(),
                 [&](const Plane& from, int i, int j) { return from(node.rows + i, j); });
    } else if (operation == &steps::join) {
      const Index cut = x ? x.rows() : node.rows - step.inputs[1].rows();
      const auto joined = [&](const Plane& top, const Plane& bottom) {
        return Plane::of(node.rows, node.cols,
                         [&](int i, int j) { return i < cut ? top(i, j) : bottom(i - cut, j); });
      };
      const Planes top = read(x);
      const Planes bottom = read(step.inputs[1]);
      result = {joined(top.re, bottom.re), joined(top.im, bottom.im)};
    } else {
      return false;
    }
    return true;
  }

  Planes combination(const Step& step) {
    const auto [u, v] = step.flags.weights;
    for (const int own : {0, 1}) {
      const Value& x = step.inputs[own];
      const Step* const product = folded(x);
      if (product == nullptr) continue;
      const Plane a = read(product->inputs[x.is_transposed ? 1 : 0].viewed_like(x)).re;
      const Plane b = read(product->inputs[x.is_transposed ? 0 : 1].viewed_like(x)).re;
      const double alpha = product->flags.alpha.real() * (own == 0 ? u : v).below;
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
    return tile_.multiply(total, read_spread(step.inputs[2], step.results[0].node()));
  }

  Planes total(const Value& x, const Node& like) {
    if (const Step* const product = folded(x)) {
      const Plane a = read(product->inputs[0]).re;
      const Plane b = read_spread(product->inputs[1], x.node()).re;
      return {tile_.product(a.as_row(), b.as_column()), {1, 1}};
    }
    const Planes terms = read(x);
    return {tile_.sum(terms.re, like.rows, like.cols), tile_.sum(terms.im, like.rows, like.cols)};
  }

  /// The first place of each entry in a block of complex ones.
  Plane complex_block(Index rows, Index cols) {
    const Plane all = tile_.block(rows, 2 * cols);
    return Plane::of(rows, cols, [&](int i, int j) { return all(i, Index{2} * j); });
  }

  /// A plane that strides can describe, in the form that the kernels of single calls take.
  Plane for_kernel(const Value& x) {
    const Planes parts = read(x);
    if (!is_complex(x.dtype()))
      return tile_.placed(parts.re) ? parts.re : tile_.contiguous(parts.re);
    const Plane z = complex_block(x.rows(), x.cols());
    tile_.emit({.kind = Kind::interleave, .rows = z.size()}, {&z, 1},
               std::array{parts.re, parts.im});
    return z;
  }

  /// Of a triangular or Hermitian operand, one triangle. So the other need not be computed.
  static Plane part_read(const Plane& x, const Operand& operand, const Flags& flags) {
    if (operand.structure == nullptr || operand.structure(flags) == Structure::general) return x;
    const bool is_upper = flags.triangle == Triangle::upper;
    return Plane::of(x.rows, x.cols,
                     [&](int i, int j) { return (is_upper ? i > j : i < j) ? x[0] : x(i, j); });
  }

  void call(const Step& step) {
    KernelCall call{step.operation, step.flags, {}, {}};
    Instruction instruction{.kind = Kind::call};
    std::vector<Plane> written, read;
    const auto describe = [&](const Value& x, const Plane& plane, std::vector<Plane>& firsts) {
      Placed placed = tile_.placed(plane).value_or(Placed{{}, x.rows(), x.cols()});
      placed.dtype = x.dtype();
      firsts.push_back({1, 1, {plane[0]}});
      instruction.rows += plane.size();
      return placed;
    };
    Each<Plane> inputs;
    for (int i = 0; i < kEach; ++i) {
      if (const Value& x = step.inputs[i])
        call.inputs[i] = describe(x, inputs[i] = for_kernel(x), read);
    }
    for (int i = 0; i < kEach; ++i)
      read.push_back(part_read(inputs[i], step.operation->inputs[i], step.flags));
    Each<Plane> results;
    for (int i = 0; i < kEach && step.results[i]; ++i) {
      const Value& x = step.results[i];
      const Index rows = std::max<Index>(x.rows(), 1);  // an empty result still needs an address
      const Index cols = std::max<Index>(x.cols(), 1);
      results[i] = is_complex(x.dtype()) ? complex_block(rows, cols) : tile_.block(rows, cols);
      call.results.push_back(describe(x, results[i], written));
      call.results.back().rows = x.rows();
      call.results.back().cols = x.cols();
    }
    instruction.subject = tile_.keep(std::move(call));
    tile_.emit(instruction, written, read);

    for (int i = 0; i < kEach && step.results[i]; ++i) {
      const Plane& found = results[i];
      Planes& parts = planes_[step.results[i].id];
      parts = {found, {found.rows, found.cols}};
      if (!is_complex(step.results[i].dtype())) continue;
      parts = {tile_.block(found.rows, found.cols), tile_.block(found.rows, found.cols)};
      tile_.emit({.kind = Kind::separate, .rows = found.size()}, std::array{parts.re, parts.im},
                 {&found, 1});
    }
  }

  const Program& program_;
  const std::vector<bool>& alike_;
  Arithmetic tile_;
  std::vector<Planes> planes_;    // by node
  std::vector<Readers> readers_;  // by node
};

}  // namespace

std::string against_tiles(const Program& program) {
  // Above the first, single calls fill their vectors along the rows. Above the second, they win.
  constexpr Index kFewEntries = 63, kMostEntries = 576;
  const auto entries = [](const Node& x) {
    return x.rows * x.cols * (is_complex(x.dtype) ? 2 : 1);
  };
  const auto entries_of = [&](std::span<const Value> values) {
    Index total = 0;
    for (const Value& x : values) total += x ? entries(x.node()) : 0;
    return total;
  };
  Index largest = 0;
  Index moved = entries_of(program.outputs);
  for (const Node& node : program.nodes) {
    if (node.step >= 0 || node.slot >= 0) largest = std::max(largest, entries(node));
    if (node.slot >= 0) moved += entries(node);
  }
  if (largest > kMostEntries)
    return message("a value has more than ", kMostEntries, " real entries");

  // What the steps would spend on memory and on lanes, in units of moving an entry into a lane.
  Index saved = 0;
  for (const Step& step : program.steps) {
    const Operation* const operation = step.operation;
    if (operation->view != nullptr || operation == &steps::literal) continue;
    const bool is_brief = operation == &steps::product || operation == &steps::combine;
    saved += entries_of(step.results) * (operation == &steps::map ? 4 : 1) +
             (is_brief ? 0 : entries_of(step.inputs));
  }
  return largest > kFewEntries && saved < 3 * moved
             ? "so few steps would not repay moving these items into lanes"
             : "";
}

TilePlan plan_tile(const Program& program, const std::vector<bool>& alike) {
  return Lowering(program, alike).plan();
}

}  // namespace lanewise
