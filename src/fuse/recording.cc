#include "fuse/recording.h"

#include <atomic>

#include "core/message.h"
#include "core/stack.h"
#include "lanewise/error.h"
#include "program/execute.h"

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

DType precision_of(const std::string& function, const std::vector<Port>& arguments) {
  std::optional<DType> real;
  for (const Port& argument : arguments) {
    if (argument.dtype == DType::int32) continue;
    if (real && *real != real_type(argument.dtype)) {
      throw TypeError(message(function, ": the arguments must have one precision, got ", *real,
                              " and ", argument.dtype));
    }
    real = real_type(argument.dtype);
  }
  return real.value_or(DType::float64);
}

/// A step's own `info` is at most twice a side of its matrix, and must fit below the stride.
void number_hazards(Routine& routine, const std::map<int, std::string>& places) {
  Index stride = routine.info_stride;
  for (int i = 0; i < std::ssize(routine.program.steps); ++i) {
    const Step& step = routine.program.steps[i];
    if (step.operation->failure == nullptr || step.operation->failure(step.flags) == nullptr)
      continue;
    routine.hazards.push_back({i, places.at(step.results[0].id)});
    while (stride <= 2 * std::min(step.inputs[0].rows(), step.inputs[0].cols()) + 1) stride *= 10;
  }
  if (stride * (std::ssize(routine.hazards) + 1) > std::numeric_limits<std::int32_t>::max()) {
    throw ValueError(message(routine.name, ": it has too many steps on such large matrices"));
  }
  routine.info_stride = static_cast<std::int32_t>(stride);
  routine.can_fail = !routine.hazards.empty();
}

/// Operations hold a vector as a column where their letters say so.
Value oriented(const Value& x, int rank, std::array<char, 2> letters) {
  return rank == 1 && letters[1] == '.' ? x.transposed() : x;
}

}  // namespace

Recording::Recording(std::string name, std::vector<std::string> argument_names,
                     std::vector<Port> arguments)
    : routine_(std::make_shared<Routine>()),
      literals_(std::make_shared<Literals>()),
      number_(next_number()) {
  routine_->real = precision_of(name, arguments);
  routine_->name = std::move(name);
  routine_->argument_names = std::move(argument_names);
  routine_->arguments = std::move(arguments);
  routine_->literals = literals_;
  for (const Port& port : routine_->arguments) {
    Node node = port.node(real());
    if (std::max(node.rows, node.cols) > std::numeric_limits<std::int32_t>::max()) {
      throw ValueError(message(routine_->name, ": an item of shape ", port.shape, " is too long"));
    }
    node.slot = static_cast<int>(arguments_.size());
    arguments_.push_back(
        item_of(element_count(port.shape) > 0 ? program().add(node) : Value(), port));
  }
  outer_ = std::exchange(innermost, this);
}

Recording::~Recording() { innermost = outer_; }

Recording& Recording::current() {
  if (innermost == nullptr) refuse_escaped();
  return *innermost;
}

std::shared_ptr<const Routine> Recording::finish(std::span<const Item> results) {
  if (results.empty()) throw ValueError(message(routine_->name, ": it must return something"));
  std::vector<Value> outputs;
  for (const Item& result : results) {
    outputs.push_back(value_of(result));
    routine_->results.push_back({result.dtype(), result.shape()});
  }
  program().finish(outputs);
  number_hazards(*routine_, places_);
  return routine_;
}

Value Recording::value_of(const Item& x) const {
  if (!is_present(x)) throw ValueError(message(routine_->name, ": an item is absent"));
  if (x.recording_ != number_) refuse_escaped();
  return x.node_ < 0 ? Value() : Value{&program(), x.node_, x.is_transposed_, x.is_conjugated_};
}

Item Recording::item_of(const Value& x, const Port& port) {
  // Views and repeats add no step, but a loop of nothing else must end too.
  if (std::ssize(program().steps) > kMostSteps || ++items_made_ > 16 * kMostSteps) {
    throw ValueError(message(routine_->name, ": it has more than ", kMostSteps,
                             " steps; fuse the body of its loop, and call that in the loop"));
  }
  Item item;
  item.recording_ = number_;
  item.node_ = x.id;
  item.rank_ = port.shape.size();
  item.rows_ = port.rows();
  item.cols_ = port.cols();
  item.is_transposed_ = x.is_transposed;
  item.is_conjugated_ = x.is_conjugated;
  item.dtype_ = port.dtype;
  return item;
}

Item Recording::item_of(const Value& x, int rank) {
  const Shape shape = rank == 2 ? Shape{x.rows(), x.cols()} : rank == 1 ? Shape{x.cols()} : Shape{};
  return item_of(x, {x.dtype(), shape});
}

bool Recording::ByBits::operator()(const std::vector<double>& a,
                                   const std::vector<double>& b) const {
  if (a.size() != b.size()) return a.size() < b.size();
  return std::memcmp(a.data(), b.data(), a.size() * sizeof(double)) < 0;
}

Item Recording::constant(const Shape& shape, std::vector<double> re, std::vector<double> im) {
  if (shape.size() > 2) {
    throw ValueError(message(routine_->name, ": a constant has at most 2 axes, got shape ", shape,
                             "; pass a batch as an argument"));
  }
  const Port port{im.empty() ? real() : complex(), shape};
  const auto part = [&](std::vector<double>& values) {
    if (values.empty()) return Value();
    return literal(program(), real(), port.rows(), port.cols(),
                   literals_->insert(std::move(values)).first->data());
  };
  return item_of(im.empty() ? part(re) : complex_of(part(re), part(im)), port);
}

std::vector<Item> Recording::call(const Operation& operation, const Each<Item>& operands,
                                  const Flags& flags, const std::string& place) {
  Each<Shape> shapes;
  Shapes given{};
  bool has_complex = flags.alpha.imag() != 0;
  for (int i = 0; i < operation.inputs.size(); ++i) {
    if (!is_present(operands[i]) && operation.inputs[i].optional) continue;
    std::ignore = value_of(operands[i]);
    shapes[i] = operands[i].shape();
    given[i] = &shapes[i];
    has_complex = has_complex || is_complex(operands[i].dtype());
  }
  const DType dtype = has_complex ? complex() : real();
  const Signature signature(operation, given, flags);
  check_flags(operation.name, flags, dtype);
  if (!signature.batch().empty()) {
    throw ValueError(message(operation.name, ": in a fused function it takes one item, but these ",
                             "shapes make a batch of ", signature.batch(),
                             "; loop over the rows, or "
                             "take the vectors as the columns of a matrix"));
  }

  Values inputs{};
  for (int i = 0; i < operation.inputs.size(); ++i) {
    if (given[i] == nullptr) continue;
    const Operand& declared = operation.inputs[i];
    const Value x = oriented(value_of(operands[i]), shapes[i].size(), signature.letters(declared));
    if (!x && !operation.is_product) {
      throw ValueError(message(operation.name, ": in a fused function ", declared.name,
                               " must not be empty, got shape ", shapes[i]));
    }
    if (x)
      inputs[i] = declared.type == Type::int32 ? converted(lanewise::real(x), DType::int32)
                                               : as_type(x, dtype);
  }

  Values found{};
  if (operation.is_product) {
    const Shape whole = signature.stack_shape(operation.results[0]);
    const Flags& how = signature.flags();
    const Value c = product(apply(how.trans, inputs[0]), apply(how.trans_b, inputs[1]), how.alpha);
    const Value add = spread(inputs[2], whole[0], whole[1]);
    if (element_count(whole) > 0) {
      found[0] =
          c && add ? added(c, add) : or_zeros(program(), c ? c : add, {dtype, whole[0], whole[1]});
    }
  } else {
    found = operation(inputs, signature.flags());
    places_.emplace(found[0].id, place);
  }

  std::vector<Item> results;
  for (int i = 0; i < operation.results.size() && !operation.results[i].saved; ++i) {
    const Operand& declared = operation.results[i];
    const Port port{declared.dtype(dtype), signature.shape(declared)};
    Value x = element_count(port.shape) > 0 ? found[i] : Value();
    if (x && port.dtype == DType::int32) x = converted(x, real());
    results.push_back(item_of(oriented(x, port.shape.size(), signature.letters(declared)), port));
  }
  return results;
}

Item zeros(const Shape& shape, DType dtype) {
  Recording& recording = Recording::current();
  const Port port{dtype, shape};
  const bool is_empty = element_count(shape) == 0;
  return recording.item_of(
      is_empty ? Value() : or_zeros(recording.program(), {}, port.node(recording.real())), port);
}

int checked_axis(const char* function, const Item& x, int axis) {
  if (axis < -x.rank() || axis >= x.rank()) {
    throw ValueError(message(function, ": an item of shape ", x.shape(), " has no axis ", axis));
  }
  return axis < 0 ? axis + x.rank() : axis;
}

Item::Item(double number) : Item(Recording::current().constant({}, {number})) {}

Item::Item(std::complex<double> number)
    : Item(Recording::current().constant({}, {number.real()}, {number.imag()})) {}

Item::Item(const ConstView& values) {
  if (!values || values.device().kind != DeviceKind::cpu) {
    throw ValueError("lanewise: a constant of a fused function must be in host memory");
  }
  std::vector<double> re;
  std::vector<double> im;
  const ConstView scalars = values.with_axis(-1).with_axis(-1);
  for (Index position = 0; position < values.size(); ++position) {
    const Index offset = matrix_offset(scalars, position);
    with_compute_type(values.dtype(), [&]<class T>(T) {
      if (values.dtype() == DType::int32)
        return re.push_back(read_element<std::int32_t>(values, offset));
      const T value = read_element<T>(values, offset);
      re.push_back(std::real(value));
      if constexpr (kIsComplex<T>) im.push_back(value.imag());
    });
  }
  *this = Recording::current().constant(values.shape(), std::move(re), std::move(im));
}

Shape Item::shape() const {
  return rank_ == 2 ? Shape{rows_, cols_} : rank_ == 1 ? Shape{cols_} : Shape{};
}

}  // namespace lanewise
