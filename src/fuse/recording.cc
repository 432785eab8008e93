#include "fuse/recording.h"

#include <atomic>

#include "backends/any_element.h"
#include "core/message.h"
#include "core/stack.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

thread_local Recording* innermost = nullptr;  // NOLINT(*-non-const-global-*)

std::uint64_t next_number() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

[[noreturn]] void refuse_escaped() {
  throw ValueError(
      "lanewise: a traced value was used outside the call of the fused function that made it; "
      "return it from that function, or pass it in as an argument");
}

/// Operations hold a vector as a column where their letters say so.
Value oriented(const Value& x, int rank, std::array<char, 2> letters) {
  return rank == 1 && letters[1] == '.' ? x.transposed() : x;
}

/// As int32, with -1 for what is not one, so that a wild pivot cannot pass for a valid one.
Value as_pivots(const Value& given) {
  const Value x = real(given);
  if (x.dtype() == DType::int32) return x;
  const Value narrow = as_type(x, DType::int32);
  return where(map(EntryFunction::equal, as_type(narrow, x.dtype()), x), narrow,
               filled(*x.graph, narrow.type(), -1));
}

/// A literal holds doubles, so larger integers are made of their two halves.
Value integer_literal(Graph& graph, const ValueType& type,
                      const std::vector<std::int64_t>& values) {
  const auto part = [&](auto of) {
    std::vector<double> numbers;
    numbers.reserve(values.size());
    for (const std::int64_t x : values) numbers.push_back(static_cast<double>(of(x)));
    return literal(graph, type, std::move(numbers));
  };
  constexpr std::int64_t kExact = std::int64_t{1} << 53;
  if (std::ranges::all_of(values, [](std::int64_t x) { return x > -kExact && x < kExact; })) {
    return part([](std::int64_t x) { return x; });
  }
  const Value high = part([](std::int64_t x) { return x >> 32; });
  return map(EntryFunction::bitwise_or,
             map(EntryFunction::left_shift, high, filled(graph, type, 32)),
             part([](std::int64_t x) { return x & 0xFFFF'FFFF; }));
}

}  // namespace

Recording::Recording(std::string name, DType real)
    : name_(std::move(name)),
      graph_(std::make_shared<Graph>(compute_type(real))),
      half_(is_half(real) ? std::optional(real) : std::nullopt),
      number_(next_number()),
      outer_(std::exchange(innermost, this)) {}

Recording::~Recording() { innermost = outer_; }

Recording& Recording::current() {
  if (innermost == nullptr) refuse_escaped();
  return *innermost;
}

bool Recording::is_active() { return innermost != nullptr; }

Item Recording::argument(std::string name, const Port& port) {
  if (is_region_) throw ValueError(message(name_, ": a region cannot take a further argument"));
  std::ignore = checked_extents(port.shape);
  ports_.push_back(port);
  argument_names_.push_back(std::move(name));
  const Value x = graph_->add_argument(port.type());
  return item_of(x.size() > 0 ? x : Value(), x.dtype(), port.shape);
}

std::shared_ptr<const Function> Recording::finish(std::span<const Item> results,
                                                  std::span<const DType> dtypes) {
  if (results.empty()) throw ValueError(message(name_, ": it must return something"));
  Ports ports{ports_, {}};
  for (const Item& result : results) {
    const DType dtype = dtypes[ports.results.size()];
    graph_->outputs.push_back(value_of(result, compute_type(dtype)));
    ports.results.push_back({dtype, result.shape()});
  }
  Failures failures = live_failures(*graph_, graph_->outputs, hazards_, name_);
  graph_->info = failures.info;
  graph_->eliminate_dead_steps();
  auto function = std::make_shared<Function>(graph_, std::move(ports));
  function->name = name_;
  function->argument_names = argument_names_;
  function->hazards = std::move(failures.hazards);
  function->info_stride = failures.stride;
  return function;
}

Region Recording::region(FunctionRef<Item(const std::vector<Item>&)> function,
                         const std::vector<Item>& like) {
  Recording inner(name_, half_.value_or(real()));
  std::vector<Item> arguments;
  arguments.reserve(like.size());
  for (const Item& x : like) arguments.push_back(inner.argument({}, {x.dtype(), x.shape()}));
  inner.is_region_ = true;
  inner.graph_->outputs = {inner.value_of(function(arguments))};
  if (!inner.hazards_.empty())
    throw ValueError(message(name_, ": a custom rule must not be able to fail"));
  inner.graph_->eliminate_dead_steps();
  return inner.graph_;
}

Value Recording::value_of(const Item& x, std::optional<DType> dtype) const {
  if (!is_present(x)) throw ValueError(message(name_, ": an item is absent"));
  if (x.recording_ != number_) refuse_escaped();
  if (x.node_ < 0) return {};
  if (out_of_scope_.contains(x.node_)) {
    throw ValueError(message(name_,
                             ": a value was used outside the loop or the derivative that made it; "
                             "return it from there"));
  }
  return as_type({graph_.get(), x.node_, x.is_transposed_, x.is_conjugated_},
                 dtype.value_or(x.dtype_));
}

Item Recording::item_of(const Value& x, DType dtype, const Shape& shape) {
  // Views and repeats add no step, but a loop of nothing else must end too.
  if (std::ssize(graph_->steps) > Graph::kMaxSteps || ++items_made_ > 16 * Graph::kMaxSteps) {
    throw ValueError(message(name_, ": it has more than ", Graph::kMaxSteps,
                             " steps; write its loop with scan or while_loop"));
  }
  Item item;
  item.recording_ = number_;
  item.node_ = x.id;
  item.rank_ = shape.size();
  item.lengths_ = checked_extents(shape).lengths;
  item.is_transposed_ = x.is_transposed;
  item.is_conjugated_ = x.is_conjugated;
  item.dtype_ = dtype;
  return item;
}

Item Recording::constant(const ConstView& values, bool weak) {
  if (!values || values.device().kind != DeviceKind::cpu) {
    throw ValueError("lanewise: a constant of a fused function must be in host memory");
  }
  if (values.rank() > kMaxItemRank) {
    throw ValueError(message(name_, ": a constant has at most ", kMaxItemRank, " axes, got shape ",
                             values.shape(), "; pass a batch as an argument"));
  }
  const DType given = values.dtype();
  const Extents shape = checked_extents(values.shape());
  std::vector<double> re, im;
  std::vector<std::int64_t> integers;
  const ConstView scalars = values.with_axis(-1).with_axis(-1);
  for (Index position = 0; position < shape.size(); ++position) {
    const Index offset = matrix_offset(scalars, position);
    if (!is_floating(given)) {
      integers.push_back(load_as<std::int64_t>(given, values.data(), offset));
      continue;
    }
    with_compute_type(given, [&]<class T>(T) {
      const T value = read_element<T>(values, offset);
      re.push_back(std::real(value));
      if constexpr (kIsComplex<T>) im.push_back(value.imag());
    });
  }
  const auto part = [&](std::vector<double>& all) {
    return all.empty() ? Value() : literal(*graph_, {DType::float64, shape}, std::move(all));
  };
  const Value x = !integers.empty()   ? integer_literal(*graph_, {given, shape}, integers)
                  : is_complex(given) ? complex_of(part(re), part(im))
                                      : part(re);
  weak = weak && given <= DType::int32;
  Item item = item_of(x,
                      !weak               ? compute_type(given)
                      : is_complex(given) ? complex_type(real())
                                          : real(),
                      values.shape());
  item.is_weak_ = weak;
  return item;
}

std::vector<Item> Recording::call(const Operation& operation, const Each<Item>& operands,
                                  const Flags& flags, const std::string& place, bool return_info) {
  Each<Shape> shapes;
  Shapes given{};
  std::vector<Item> numbers;
  for (int i = 0; i < operation.inputs.size(); ++i) {
    if (!is_present(operands[i]) && operation.inputs[i].optional) continue;
    std::ignore = value_of(operands[i]);
    given[i] = &(shapes[i] = operands[i].shape());
    if (operation.inputs[i].is_floating()) numbers.push_back(operands[i]);
  }
  DType dtype = floating_type(numbers);
  if (flags.alpha.imag() != 0) dtype = complex_type(dtype);
  const Signature signature(operation, given, flags);
  check_flags(operation.name, flags, dtype);
  if (!signature.batch().empty()) {
    throw ValueError(
        message(operation.name, ": in a fused function it takes one item, but these ",
                "shapes make a batch of ", signature.batch(),
                "; loop over the rows, or take the vectors as the columns of a matrix"));
  }

  Values inputs;
  for (int i = 0; i < operation.inputs.size(); ++i) {
    if (given[i] == nullptr) continue;
    const Operand& declared = operation.inputs[i];
    const Value x = value_of(operands[i], declared.is_floating() ? dtype : operands[i].dtype());
    if (!x && !operation.is_product) {
      throw ValueError(message(operation.name, ": in a fused function ", declared.name,
                               " must not be empty, got shape ", shapes[i]));
    }
    inputs.set(i, oriented(declared.is_floating() ? x : as_pivots(x), shapes[i].size(),
                           signature.letters(declared)));
  }

  Values found;
  Value info;
  Flags how = signature.flags();
  if (operation.is_product) {
    const Shape whole = signature.stack_shape(operation.results[0]);
    const ValueType type{dtype, {whole[0], whole[1]}};
    if (type.shape.size() > 0) {
      const Value c =
          product(apply(how.trans, inputs[0]), apply(how.trans_b, inputs[1]), how.alpha);
      const Value add = broadcast(inputs[2], type.shape);
      found = {c && add ? added(c, add) : or_zeros(*graph_, c ? c : add, type)};
    }
  } else {
    if (!how.precision && dtype == DType::float32) how.precision = half_;
    found = operation.record(inputs, how);
    if (operation.failure != nullptr) info = found[found.size() - 1];
  }
  if (operation.can_fail(how) && !return_info) {
    const Index side = std::min(inputs[0].rows(), inputs[0].cols());
    found.set(found.size() - 1, {});
    hazards_.push_back(
        {found, info, {}, 2 * side + 1, {operation.failure(how), operation.name, place}});
  }

  std::vector<Item> results;
  for (int i = 0; i < operation.results.size() && !operation.results[i].saved; ++i) {
    const Operand& declared = operation.results[i];
    const Shape shape = signature.shape(declared);
    const Value x = element_count(shape) > 0 ? found[i] : Value();
    results.push_back(item_of(oriented(x, shape.size(), signature.letters(declared)),
                              declared.dtype(dtype, how), shape));
  }
  if (return_info)
    results.push_back(item_of(or_zeros(*graph_, info, {DType::int32}), DType::int32, {}));
  return results;
}

Item Recording::require(const Item& x, const Item& ok, const std::string& cause,
                        const std::string& place) {
  Shape shape = x.shape();
  if (!broadcast_into(shape, ok.shape())) {
    throw ValueError(
        message("require: the items must broadcast, got shapes ", x.shape(), " and ", ok.shape()));
  }
  if (element_count(shape) == 0) return zeros(shape, x.dtype());
  const Value condition = value_of(ok.broadcast_to(shape), DType::boolean);
  // Appended, not recorded: no other use of an equal step may make this one live.
  const Value kept = value_of(x.broadcast_to(shape));
  const std::array type{kept.type()};
  const Values guarded = graph_->append({&primitives::where, {condition, kept}}, type);
  hazards_.push_back(
      {guarded, {}, condition, 1, {[cause](std::int32_t) { return cause; }, {}, place}});
  return item_of(guarded[0], x.dtype(), shape);
}

std::vector<Item> Recording::failing(std::vector<Item> items, const Value& info, Index largest,
                                     Function::Hazard description) {
  Values guarded;
  for (Item& x : items) {
    const Value kept = value_of(x, x.dtype());
    if (!kept) continue;
    // The derivatives of an item that has failed are NaN too. Appended, as in `require`.
    const Value spoilt = is_floating(x.dtype()) ? multiply(kept, failed_like(kept)) : kept;
    guarded.push_back(
        graph_->append({&primitives::where, {info, spoilt, kept}}, std::array{kept.type()})[0]);
    x = like(x, guarded[guarded.size() - 1]);
  }
  if (!guarded.empty()) hazards_.push_back({guarded, info, {}, largest, std::move(description)});
  return items;
}

std::vector<Item> Recording::with_info(FunctionRef<std::vector<Item>()> function) {
  const std::size_t before = hazards_.size();
  std::vector<Item> results = function();
  Values values;
  for (const Item& x : results) values.push_back(value_of(x));
  const Value info =
      live_failures(*graph_, values, std::span(hazards_).subspan(before), name_).info;
  hazards_.resize(before);
  for (int i = 0; i < values.size() && info; ++i) {
    if (!values[i]) continue;
    const DType dtype = values[i].dtype();
    const Value spoilt = where(as_type(info, DType::boolean), failed_like(values[i]), values[i]);
    results[i] = item_of(spoilt, dtype, results[i].shape());
  }
  results.push_back(item_of(or_zeros(*graph_, info, {DType::int32}), DType::int32, {}));
  return results;
}

Value failed_like(const Value& x) {
  const Value mark = filled(*x.graph, {real_type(x.dtype()), x.shape()}, failed_value(x.dtype()));
  return is_complex(x.dtype()) ? complex_of(mark, mark) : mark;
}

Item zeros(const Shape& shape, DType dtype) {
  Recording& recording = Recording::current();
  const Extents extents = checked_extents(shape);
  return recording.item_of(
      extents.size() > 0 ? zeros(recording.graph(), {dtype, extents}) : Value(), dtype, shape);
}

Extents checked_extents(const Shape& shape) {
  Index size = 1;
  for (const Index length : shape) {
    size = length >= 0 && length <= kMaxItemSize / size ? size * std::max<Index>(length, 1) : -1;
    if (size < 0) break;
  }
  if (shape.size() <= kMaxItemRank && size > 0) return Extents(shape);
  throw ValueError(message("lanewise: a value in a fused function has at most ", kMaxItemRank,
                           " axes and ", kMaxItemSize, " entries, so none has shape ", shape,
                           "; keep several arrays in a list, and loop over it"));
}

int checked_axis(const char* function, const Item& x, int axis) {
  if (axis < -x.rank() || axis >= x.rank()) {
    throw ValueError(message(function, ": an item of shape ", x.shape(), " has no axis ", axis));
  }
  return axis < 0 ? axis + x.rank() : axis;
}

DType common_type(std::span<const Item> items) {
  std::optional<DType> real;
  DType exact = DType::boolean;
  bool has_complex = false;
  bool needs_real = false;
  for (const Item& x : items) {
    has_complex = has_complex || is_complex(x.dtype());
    needs_real = needs_real || x.dtype() <= DType::int32;
    if (x.dtype() == DType::int64) exact = DType::int64;
    if (is_floating(x.dtype()) && !Recording::is_weak(x) && real != DType::float64)
      real = real_type(x.dtype());
  }
  if (!needs_real) return exact;
  const DType precision = real.value_or(Recording::current().real());
  return has_complex ? complex_type(precision) : precision;
}

DType floating_type(std::span<const Item> items) {
  const DType dtype = common_type(items);
  return is_floating(dtype) ? dtype : Recording::current().real();
}

Item::Item(double number) : Item(view(&std::as_const(number), {})) {}
Item::Item(std::complex<double> number) : Item(view(&std::as_const(number), {})) {}
Item::Item(const ConstView& values) : Item(Recording::current().constant(values, true)) {}

bool Item::is(const Item& other) const {
  const auto key = [](const Item& x) {
    return std::tie(x.recording_, x.node_, x.rank_, x.lengths_, x.is_transposed_, x.is_conjugated_,
                    x.dtype_);
  };
  return key(*this) == key(other);
}

Shape Item::shape() const { return Shape(std::span(lengths_).last(rank_)); }

}  // namespace lanewise
