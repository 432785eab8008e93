// The loops and the choice of lanewise/control.h.
#include "core/message.h"
#include "fuse/control.h"
#include "fuse/scope.h"
#include "ir/loops.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

using items::Items;

void check_trips(const char* what, Index trips) {
  if (trips < 0 || trips > kMaxItemSize)
    throw ValueError(message(what, " must be from 0 to ", kMaxItemSize, ", got ", trips));
}

void check_alike(const char* function, const char* what, const Items& first, const Items& second) {
  if (first.size() != second.size()) {
    throw ValueError(message(function, ": ", what, " must have as many parts, got ", first.size(),
                             " and ", second.size()));
  }
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i].shape() == second[i].shape()) continue;
    throw ValueError(message(function, ": part ", i, " of ", what, " must have one shape, got ",
                             first[i].shape(), " and ", second[i].shape()));
  }
}

Value truth_of(const char* what, const Item& x) {
  if (element_count(x.shape()) != 1)
    throw ValueError(message(what, " must be one truth value, got shape ", x.shape()));
  return value_of(x, DType::boolean);
}

/// A loop while it is traced. An empty item has no value, and is no operand of the loop.
class TracedLoop {
 public:
  TracedLoop(const char* function, const Loop& form, const Scope::Mark& start = Scope::mark())
      : function_(function), scope_(start), loop_(graph_, form, {}) {}

  /// Each returns a placeholder.
  Value carry(const Value& first) {
    if (!first) return {};
    arguments_.push_back(loop_.carry(first));
    next_.push_back({});
    return scope_.placeholder(arguments_[arguments_.size() - 1]);
  }
  Value slice(const Value& x, const Extents& shape) {
    return x ? scope_.placeholder(loop_.add(LoopRole::sequence, x, shape)) : x;
  }

  Items carries(const Items& first) {
    first_ = first;
    first_carry_ = next_.size();
    Items given;
    for (const Item& x : first) given.push_back(like(x, carry(value_of(x, x.dtype()))));
    return given;
  }
  void carry_on(const Items& next) {
    check_alike(function_, "the carry and the next", first_, next);
    for (int i = 0, place = first_carry_; i < std::ssize(next); ++i) {
      const DType dtype = first_[i].dtype();
      if (next[i].dtype() != dtype &&
          !(Recording::is_weak(next[i]) && common_type(std::array{first_[i], next[i]}) == dtype)) {
        throw TypeError(message(function_, ": part ", i, " of the carry is ", dtype,
                                ", but the next is ", next[i].dtype()));
      }
      if (const Value x = value_of(next[i], dtype)) next_.set(place++, x);
    }
  }

  /// Records the loop. For one that stops, `goes_on` is the next value of its first carry.
  void finish(const Value& goes_on, const Values& slices = {},
              std::span<const Extents> shapes = {}) {
    if (goes_on) next_.set(0, goes_on);
    std::vector<Hazard> hazards = scope_.take_hazards(next_ | slices);
    const int first_info = next_.size();
    const Value has_failed = carry_infos(hazards);
    if (goes_on && has_failed) next_.set(0, where(has_failed, {}, goes_on));

    const Values outputs = scope_.move_to(loop_.body(), next_ | slices,
                                          [&](const Value& x) { return loop_.constant(x); });
    for (int i = 0; i < next_.size(); ++i) loop_.set_next(arguments_[i], outputs[i]);
    for (int i = 0; i < slices.size(); ++i) loop_.stack(outputs[next_.size() + i], shapes[i]);
    loop_.record();
    for (int i = 0; i < std::ssize(hazards); ++i) {
      hazards[i].info = last(first_info + i);
      hazards[i].guarded = graph_.steps.back().results;
    }
    hazards_ = std::move(hazards);
  }

  [[nodiscard]] Value last(int carry) const { return loop_.last(arguments_[carry]); }
  [[nodiscard]] Value stacked(int number) const { return loop_.stacked(number); }
  [[nodiscard]] Items last_carries() const {
    Items found;
    int place = first_carry_;
    for (const Item& x : first_) found.push_back(like(x, value_of(x) ? last(place++) : Value()));
    return found;
  }
  /// Ends its scope, and then gives its hazards to the function.
  static void close(std::unique_ptr<TracedLoop> loop) {
    const std::vector<Hazard> hazards = std::move(loop->hazards_);
    loop.reset();
    Recording::current().add_hazards(hazards);
  }

 private:
  /// Carries each hazard's `info` from the first trip that fails. Returns whether one has so far.
  Value carry_infos(const std::vector<Hazard>& hazards) {
    Values before;
    Value earlier, now;
    for (std::size_t i = 0; i < hazards.size(); ++i) {
      before.push_back(carry(zeros(graph_, {DType::int32})));
      earlier = first_failure(earlier, before[before.size() - 1], 0);
    }
    for (int i = 0; i < before.size(); ++i) {
      next_.set(next_.size() - before.size() + i, where(earlier, before[i], hazards[i].info));
      now = first_failure(now, hazards[i].info, 0);
    }
    return now;
  }

  const char* function_;
  Graph& graph_ = Recording::current().graph();
  Scope scope_;
  NewLoop loop_;
  Items first_;
  int first_carry_ = 0;
  Values arguments_, next_;  // of the carries
  std::vector<Hazard> hazards_;
};

Index scan_length(const Items& xs, std::optional<Index> length) {
  for (const Item& x : xs) {
    if (x.rank() == 0) throw ValueError("scan: each of xs must have an axis to run along");
    if (length && *length != x.shape()[0]) {
      throw ValueError(
          message("scan: xs must have one length, got ", *length, " and ", x.shape()[0]));
    }
    length = x.shape()[0];
  }
  if (!length) throw ValueError("scan: it needs xs, or a length");
  check_trips("scan: the length", *length);
  return *length;
}

/// Of some steps: roughly their multiply-adds, but for those in loops that stop, and how deep their
/// regions nest.
struct Weight {
  double work = 0;
  int depth = 0;
};

Weight weight_of(std::span<const Step> steps) {
  Weight total;
  for (const Step& step : steps) {
    const Operation* const operation = step.operation;
    if (!step.regions.empty()) {
      const Weight inner = weight_of(step.regions[0]->steps);
      const Loop form = operation == &primitives::loop ? step.get<Loop>() : Loop{.length = 1};
      total.work += form.stops ? 0 : static_cast<double>(form.length) * inner.work;
      total.depth = std::max(total.depth, inner.depth + 1);
    } else if (!step.inputs.empty() && !only_moves_entries(operation)) {
      const bool is_cubic = operation == &primitives::product || !operation->is_primitive();
      total.work += static_cast<double>(is_cubic ? step.inputs[0].size() * step.results[0].cols()
                                                 : step.results[0].size());
    }
  }
  return total;
}

}  // namespace

items::Scanned items::scan(const std::function<Scanned(const Items&, const Items&)>& step,
                           const Items& carry, const Items& xs, const ScanOptions& options) {
  Recording& recording = Recording::current();
  const Index length = scan_length(xs, options.length);
  auto loop = std::make_unique<TracedLoop>("scan", Loop{length, options.reverse});
  const Items given = loop->carries(carry);
  Items slices;
  for (const Item& x : xs) {
    const Shape shape(std::span(x.shape()).subspan(1));
    const Value all = value_of(length > 0 ? x : zeros(shape, x.dtype()), x.dtype());
    slices.push_back(recording.item_of(loop->slice(all, Extents(shape)), x.dtype(), shape));
  }
  const auto [next, ys] = step(given, slices);
  loop->carry_on(next);

  Values values;
  std::vector<Extents> extents;
  std::vector<Shape> shapes;
  for (const Item& y : ys) {
    Shape& shape = shapes.emplace_back(Shape{length});
    for (const Index side : y.shape()) shape.push_back(side);
    if (checked_extents(shape).size() == 0) continue;
    values.push_back(value_of(y, y.dtype()));
    extents.emplace_back(shape);
  }
  if (length > 0) loop->finish({}, values, extents);
  Scanned found{length > 0 ? loop->last_carries() : carry, {}};
  for (int i = 0, stack = 0; i < std::ssize(ys); ++i) {
    const Value all = element_count(shapes[i]) > 0 ? loop->stacked(stack++) : Value();
    found.ys.push_back(recording.item_of(all, ys[i].dtype(), shapes[i]));
  }
  TracedLoop::close(std::move(loop));
  return found;
}

Items while_loop_at(const std::string& place, const items::ItemFunction& condition,
                    const items::ItemsFunction& body, const Items& carry, Index max_steps,
                    bool fails) {
  check_trips("while_loop: max_steps", max_steps);
  Recording& recording = Recording::current();
  const auto holds = [&](const Items& x) {
    return truth_of("while_loop: the condition", condition(x));
  };
  Value goes_on = Gate::applied(holds(carry));
  Items found = carry;
  if (max_steps > 0) {
    const Gate gate(goes_on);
    auto loop =
        std::make_unique<TracedLoop>("while_loop", Loop{.length = max_steps, .stops = true});
    loop->carry(goes_on);
    const Items next = body(loop->carries(carry));
    loop->carry_on(next);
    loop->finish(holds(next));
    found = loop->last_carries();
    goes_on = loop->last(0);
    TracedLoop::close(std::move(loop));
  }

  if (!fails) return found;
  const auto cause = [max_steps](std::int32_t) {
    return message("has not stopped after ", max_steps, " steps");
  };
  const Value info = where(goes_on, filled(recording.graph(), {DType::int32}, 1));
  return recording.failing(found, info, 1, {cause, "while_loop", place});
}

Items items::while_loop(const ItemFunction& condition, const ItemsFunction& body,
                        const Items& carry, Index max_steps) {
  return while_loop_at({}, condition, body, carry, max_steps, true);
}

Items side_of_cond(const Item& is_taken, FunctionRef<Items()> side) {
  constexpr double kWorkToSkip = 500;  // less costs no more than to move the items that need it
  const Scope::Mark start = Scope::mark();
  const Value is_open = Gate::applied(truth_of("cond: the predicate", is_taken));
  Items found;
  {
    const Gate gate(is_open);
    found = side();
  }
  Recording& recording = Recording::current();
  const auto [work, depth] = weight_of(std::span(recording.graph().steps).subspan(start.steps));
  if (work < kWorkToSkip || depth >= Scope::spare_depth()) return found;

  // It becomes a loop that stops after one trip, and whose carries are the results.
  auto loop = std::make_unique<TracedLoop>("cond", Loop{.length = 1, .stops = true}, start);
  Items first;
  for (const Item& x : found) first.push_back(zeros(x.shape(), x.dtype()));
  loop->carry(is_open);
  loop->carries(first);
  loop->carry_on(found);
  loop->finish(zeros(recording.graph(), is_open.type()));
  const Items last = loop->last_carries();
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!Recording::is_weak(found[i])) found[i] = last[i];
  }
  TracedLoop::close(std::move(loop));
  return found;
}

Items items::cond(const Item& predicate, const ItemsFunction& if_true,
                  const ItemsFunction& if_false, const Items& operands) {
  const Value is_true = truth_of("cond: the predicate", predicate);
  const Value is_false = lanewise::where(is_true, {}, filled(*is_true.graph, is_true.type(), 1));
  Items found = side_of_cond(predicate, [&] { return if_true(operands); });
  const Items others = side_of_cond(item_of(is_false, {}), [&] { return if_false(operands); });
  check_alike("cond", "the two sides", found, others);
  for (std::size_t i = 0; i < found.size(); ++i)
    found[i] = where(item_of(is_true, {}), found[i], others[i]);
  return found;
}

}  // namespace lanewise
