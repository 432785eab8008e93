// Chooses how each step is lowered: entry by entry, by an algorithm of src/small, or as a call.
#include "lower/lower.h"

#include "ir/entries.h"
#include "lower/entrywise.h"
#include "lower/loops.h"
#include "lower/small_steps.h"
#include "lower/streaming.h"
#include "lower/sweeps.h"

namespace lanewise {
namespace {

using ssa::Id;
using ssa::kZero;
using ssa::Opcode;

class Lowering {
 public:
  Lowering(const Graph& graph, const LoweringOptions& options, ssa::Builder& builder)
      : graph_(graph),
        options_(options),
        builder_(builder),
        values_(
            graph, builder_,
            [this](const Step& step, const Position& at) { return entrywise_.entry(step, at); }),
        sums_(builder_, values_, !options.is_careful),
        entrywise_(builder_, values_, sums_),
        readers_(graph.nodes.size()),
        is_swept_(swept_nodes(graph, [this](const Step& step) { return can_defer(step); })) {
    for (const Step& step : graph.steps) {
      for (const Value& x : step.inputs) count_reader(x, &step);
    }
    for (const Value& x : graph.outputs) count_reader(x, nullptr);
    count_reader(graph.info, nullptr);
  }

  void run(Lowered& lowered) && {
    std::vector<std::int32_t>& operands = lowered.operands;
    for (const Value& x : graph_.arguments) {
      std::int32_t array = streamed_array(x, operands.size());
      if (array < 0)
        builder_[array = values_.new_array(x.type())].role = ssa::Array::Role::argument;
      builder_[array].is_shared = options_.layouts[operands.size()] == OperandLayout::shared;
      values_.set_array(x, operands.emplace_back(array));
    }
    lower_steps(lowered);
    for (const Value& x : graph_.outputs) {
      std::int32_t array = streamed_array(x, operands.size());
      array < 0 ? void(array = values_.array_of(x))
                : store_streamed(builder_, array, values_.words_of(x));
      builder_[operands.emplace_back(array)].is_result = true;
    }
    report(lowered);
    lowered.program = std::move(builder_).finish();
  }

 private:
  struct Readers {
    int count = 0;
    const Step* last = nullptr;  ///< null for the graph's caller
  };

  void count_reader(const Value& x, const Step* step) {
    if (!x) return;
    Readers& readers = readers_[x.id];
    if (step == nullptr || readers.last != step) readers = {readers.count + 1, step};
  }

  void lower_steps(Lowered& lowered) {
    for (const Step& step : graph_.steps) {
      if (step.operation == &primitives::loop) {
        call_loop(step, lowered);
      } else if (!lower_primitive(step) && !lower_small(step)) {
        call(step, lowered);
      }
    }
  }

  /// Optimistic constant propagation: the body is lowered again until the zeros that it assumes
  /// are those that it keeps. Only innermost loops try, or nesting would multiply the time.
  void call_loop(const Step& step, Lowered& lowered) {
    constexpr int kMostTries = 4;
    const bool is_innermost =
        std::ranges::count(step.regions[0]->steps, &primitives::loop, &Step::operation) == 0;
    LoopLowering::Zeros zeros = LoopLowering::first_zeros(values_, step);
    for (int tries = 1;; ++tries) {
      if (tries == kMostTries || !is_innermost) zeros.clear();
      const auto loop = std::make_shared<LoweredLoop>(LoweredLoop{step.get<Loop>()});
      loop->body.graph = step.regions[0];
      ssa::Builder own(graph_.real, options_.estimates_roots, options_.guards);
      Lowering inner(*loop->body.graph, options_, own);
      LoopLowering links({builder_, values_}, {inner.builder_, inner.values_}, step, *loop, zeros);
      inner.lower_steps(loop->body);
      if (links.is_brief()) return inline_loop(step, lowered);
      if (!links.keeps_zeros()) continue;
      links.finish();
      loop->body.program = std::move(inner.builder_).finish();
      lowered.loops[static_cast<int>(lowered.calls.size())] = loop;
      return lowered.calls.push_back(&step);
    }
  }

  /// As a branch, and a loop in it that a vector of items leaves together.
  void inline_loop(const Step& step, Lowered& lowered) {
    const Graph& body = *step.regions[0];
    lanewise::inline_loop({builder_, values_}, step, [&](std::vector<std::vector<Entry>>& tables) {
      Lowering inner(body, options_, builder_);
      for (int i = 0; i < std::ssize(tables); ++i)
        inner.values_.set_table(body.arguments[i], std::move(tables[i]));
      inner.lower_steps(lowered);
      tables.clear();
      for (int i = 0; i < step.results.size(); ++i)
        tables.push_back(inner.values_.entries(body.outputs[i]));
    });
  }

  /// -1 unless the operand is dense and small.
  std::int32_t streamed_array(const Value& x, std::size_t operand) {
    if (options_.layouts[operand] != OperandLayout::dense || x.size() == 0 ||
        x.size() > kAlwaysUnrolled)
      return -1;
    const std::int32_t array = values_.new_array(x.type());
    builder_[array].role = ssa::Array::Role::streamed;
    builder_[array].is_shared = false;
    builder_[array].place = static_cast<Index>(operand);
    return array;
  }

  [[nodiscard]] bool are_unrolled(const Values& values) const {
    return std::ranges::all_of(values, [&](const Value& x) { return values_.is_unrolled(x); });
  }

  /// Whether one step reads x, and reads no entry twice.
  [[nodiscard]] bool is_read_once(const Value& x) const {
    const auto [count, reader] = readers_[x.id];
    if (count != 1 || reader == nullptr) return false;
    const Operation* const operation = reader->operation;
    if (operation == &primitives::sum || operation == &primitives::window ||
        operation == &primitives::concatenate || operation == &primitives::update) {
      return true;
    }
    return (is_entrywise(operation) || operation == &primitives::where) &&
           reader->results[0].size() == x.size();
  }

  /// Whether x, or a sum with it, only goes to an operation that reads one triangle.
  [[nodiscard]] bool is_half_read(const Value& x, bool follows_sum = true) const {
    const auto [count, reader] = readers_[x.id];
    if (count != 1 || reader == nullptr) return false;
    if (reader->operation == &primitives::combine)
      return follows_sum && is_half_read(reader->results[0], false);
    const auto structure = reader->operation->inputs[0].structure;
    return structure != nullptr && reader->inputs[0].id == x.id &&
           structure(reader->flags()) != Structure::general;
  }

  [[nodiscard]] bool can_defer(const Step& step) const {
    using enum Entrywise::Cost;
    const Entrywise::Cost cost = entrywise_.cost_of(step);
    return cost == nothing || cost == little || (cost == much && !options_.is_careful);
  }

  bool lower_primitive(const Step& step) {
    const Operation* const operation = step.operation;
    const Value x = step.results[0];
    if (is_swept_[x.id])
      return operation == &primitives::product ? sums_.sweep(step) : values_.set_swept(step), true;
    const bool stays_unrolled =
        x.size() <= kAlwaysUnrolled || (x.size() <= kMostUnrolled && are_unrolled(step.inputs));
    if (operation == &primitives::concatenate || operation == &primitives::update) {
      return assemble(step, stays_unrolled), true;
    }
    if (operation == &primitives::scatter_add) return scatter(step);
    if (operation == &primitives::product && is_native_to(graph_.real, x.dtype()))
      return sums_.lower_product(step, is_half_read(x)), true;

    using enum Entrywise::Cost;
    switch (entrywise_.cost_of(step)) {
      case none: return false;
      case nothing: values_.set_step(step, stays_unrolled, !stays_unrolled); return true;
      case by_entry:
        if (x.size() > kMostUnrolled && operation != &primitives::literal) return false;
        values_.set_step(step, true, false);
        return true;
      case little: values_.set_step(step, stays_unrolled, is_read_once(x)); return true;
      case much:
        if (options_.is_careful) return false;
        values_.set_step(step, x.size() <= kAlwaysUnrolled, is_read_once(x));
    }
    return true;
  }

  /// A concatenation, or an update, which is in place if it can be.
  void assemble(const Step& step, bool unrolls) {
    const Value whole = step.results[0];
    const bool updates = step.operation == &primitives::update;
    const Value base = updates ? step.inputs[0] : Value();
    std::vector<Entry> table;
    std::int32_t array = -1;
    if (unrolls) {
      table = base ? values_.entries(base) : std::vector<Entry>(whole.size());
    } else if (updates) {
      const bool is_last = base && readers_[base.id].last == &step && base.id != step.inputs[1].id;
      array = values_.variable_from(base, whole.type(), is_last);
    } else {
      array = values_.new_array(whole.type());
    }
    const auto put = [&](const Value& part, const Window& place) {
      const auto entry = [&](const Position& at) {
        return !part || part.shape() == place.shape
                   ? values_.entry(part, at)
                   : values_.entry(part, lanewise::whole(place.shape), at);
      };
      if (!unrolls)
        return values_.fill(array, whole.dtype(), place, part && values_.is_unrolled(part), entry);
      for (Index e = 0; e < place.shape.size(); ++e)
        table[place.source(e)] = entry(position_of(e, place.shape));
    };
    updates ? put(step.inputs[1], step.get<Window>())
            : for_each_place(step, [&](int i, const Window& place) { put(step.inputs[i], place); });
    unrolls ? values_.set_table(whole, std::move(table)) : values_.set_array(whole, array);
  }

  /// With indices that only the item knows.
  void scatter_in_memory(const Step& step) {
    const Value x = step.inputs[0];
    const Value to = step.results[0];
    const std::int32_t array = values_.variable_from({}, to.type(), false);
    values_.set_array(to, array);
    values_.for_each_position(x.shape(), values_.is_unrolled(x), [&](const Position& at) {
      const auto [is_inside, entry] =
          entrywise_.indexed(values_.entry(step.inputs[1], at), to.size());
      const Entry before = values_.load(to, entry);
      const Entry total = entrywise_.added(to.dtype(), before, values_.entry(x, at));
      values_.store(array, to.dtype(), entry, entrywise_.chosen(is_inside, total, before));
    });
  }

  bool scatter(const Step& step) {
    const Value x = step.inputs[0];
    const Value to = step.results[0];
    const std::vector<double>* const indices = constant_indices(step);
    if (indices == nullptr || !is_native_to(graph_.real, to.dtype()) ||
        std::max(x.size(), to.size()) > kMostUnrolled) {
      const bool can = options_.guards && to.dtype() != DType::boolean &&
                       (!is_complex(to.dtype()) || is_native_to(graph_.real, to.dtype()));
      if (can) scatter_in_memory(step);
      return can;
    }
    std::vector<Entry> table(to.size());
    const std::vector<Entry> terms = values_.entries(x);
    for (std::size_t e = 0; e < terms.size(); ++e) {
      const double index = (*indices)[e];
      if (!(index >= 0 && index < static_cast<double>(to.size()))) continue;
      Entry& total = table[static_cast<Index>(index)];
      total = entrywise_.added(to.dtype(), total, terms[e]);
    }
    values_.set_table(to, std::move(table));
    return true;
  }

  bool lower_small(const Step& step) {
    const auto fits = [&](const Value& x) {
      return !x || ((real_type(x.dtype()) == graph_.real || x.dtype() == DType::int32) &&
                    std::max(x.rows(), x.cols()) <= kLargestInlinedSide);
    };
    if (options_.is_careful || step.operation->is_primitive() ||
        !std::ranges::all_of(step.inputs, fits))
      return false;
    std::vector<Words> inputs;
    for (const Value& x : step.inputs) inputs.push_back(x ? values_.words_of(x) : Words());
    const std::optional<std::vector<Words>> results = inline_step(builder_, step, inputs);
    if (!results) return false;
    for (int i = 0; i < step.results.size(); ++i) {
      const Value x = step.results[i];
      values_.set_table(x, table_of_words((*results)[i], values_.words_in(x.dtype())));
    }
    return true;
  }

  void call(const Step& step, Lowered& lowered) {
    ssa::Call arrays;
    for (const Value& x : step.inputs) {  // strides can transpose, but not conjugate
      if (x) arrays.inputs.push_back(values_.array_of(x.viewed(x.is_transposed, false)));
    }
    for (const Value& x : step.results)
      values_.set_array(x, arrays.results.emplace_back(values_.new_array(x.type())));
    builder_.call(std::move(arrays));
    lowered.calls.push_back(&step);
  }

  /// The items for which a step that `info` joins has refused its pivots, and so gave -1.
  Id bad_pivots() {
    Id found = builder_.truth(false);
    std::vector<bool> seen(graph_.nodes.size());
    for (std::vector<Value> pending{graph_.info}; !pending.empty();) {
      const Value x = pending.back();
      pending.pop_back();
      if (!x || seen[x.id]) continue;
      seen[x.id] = true;
      if (const auto link = x.made_by(primitives::first_failure)) {
        pending.insert(pending.end(), link->inputs.begin(), link->inputs.end());
      } else if (const int step = x.node().step; step >= 0 && reads_pivots(graph_.steps[step])) {
        const Id is_bad = builder_.compute(Opcode::int_equal, values_.entry(x, {}).re,
                                           builder_.bits(0xFFFF'FFFF));
        found = builder_.compute(Opcode::mask_or, found, is_bad);
      }
    }
    return found;
  }

  void report(Lowered& lowered) {
    const Id info = values_.entry(graph_.info, {}).re;
    const Id has_failed =
        builder_.compute(Opcode::mask_not, builder_.compute(Opcode::int_equal, info, kZero));
    Id alarm = kZero;
    for (const auto& [mask, flag] : {std::pair(has_failed, Status::kFailed),
                                     {bad_pivots(), Status::kBadPivots},
                                     {builder_.doubts(), Lowered::kDoubted}}) {
      alarm = builder_.compute(Opcode::select, mask, builder_.bits(flag), alarm);
    }
    if (alarm == kZero) return;
    lowered.status = builder_.array_of(std::array{alarm, info});
    builder_[lowered.status].is_result = true;
  }

  const Graph& graph_;
  const LoweringOptions& options_;
  ssa::Builder& builder_;
  ValueTable values_;
  Sums sums_;
  Entrywise entrywise_;
  std::vector<Readers> readers_;  // by node
  Marks is_swept_;
};

}  // namespace

bool reads_pivots(const Step& step) {
  return !step.operation->is_primitive() && std::ranges::any_of(step.inputs, [](const Value& x) {
    return x && x.dtype() == DType::int32;
  });
}

Lowered lower(std::shared_ptr<const Graph> graph, const LoweringOptions& options) {
  Lowered lowered;
  lowered.graph = std::move(graph);
  lowered.layouts = options.layouts;
  ssa::Builder builder(lowered.graph->real, options.estimates_roots, options.guards);
  Lowering(*lowered.graph, options, builder).run(lowered);
  return lowered;
}

}  // namespace lanewise
