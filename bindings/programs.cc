// Shows programs to Python, and finds them again by their text.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <deque>
#include <mutex>

#include "module.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

/// A compiled program holds only text, and does not say when it is dropped. So this knows the
/// programs that something else keeps alive, and itself keeps only the last few that it parsed.
class Registry {
 public:
  std::shared_ptr<const Program> load(std::string_view text) {
    if (auto known = find(text)) return known;
    auto parsed = std::make_shared<const Program>(Program::parse(text));
    add(text, parsed);
    const std::lock_guard lock(mutex_);
    kept_.emplace_back(parsed, text.size());
    kept_bytes_ += text.size();
    while (kept_.size() > kMostKept || (kept_.size() > 2 && kept_bytes_ > kMostBytes)) {
      kept_bytes_ -= kept_.front().second;
      kept_.pop_front();
    }
    return parsed;
  }

  void add(std::string_view text, const std::shared_ptr<const Program>& program) {
    const std::lock_guard lock(mutex_);
    if (known_.size() >= sweep_at_) {
      std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * known_.size() + 16;
    }
    std::weak_ptr<const Program>& entry = known_[std::string(text)];
    if (entry.expired()) entry = program;
  }

 private:
  static constexpr std::size_t kMostKept = 256, kMostBytes = std::size_t{16} << 20U;

  std::shared_ptr<const Program> find(std::string_view text) {
    const std::lock_guard lock(mutex_);
    const auto found = known_.find(text);
    return found != known_.end() ? found->second.lock() : nullptr;
  }

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Program>, std::less<>> known_;
  std::deque<std::pair<std::shared_ptr<const Program>, std::size_t>> kept_;
  std::size_t kept_bytes_ = 0, sweep_at_ = 0;
};

/// Never destroyed, since XLA's threads may still be at work at exit.
Registry& registry() {
  static auto* const all = new Registry;  // NOLINT(*-owning-memory)
  return *all;
}

Held hold(Program program) { return {std::make_shared<const Program>(std::move(program))}; }

nb::object text_of(const Held& held) {
  if (!held.made.contains("text")) {
    const std::string text = held.program->text();
    registry().add(text, held.program);
    held.made["text"] = text;
  }
  return held.made["text"];
}

nb::object derivative_of(const Held& held, std::string_view mode, unsigned blanks) {
  const nb::int_ key(2 * Index{blanks} + Index{mode == "jvp"});
  if (!held.made.contains(key)) {
    held.made[key] = hold(held.program->derivative(mode == "jvp" ? Mode::jvp : Mode::vjp, blanks));
  }
  return held.made[key];
}

nb::list infer(const Held& held, const Descriptions& operands, bool return_info) {
  const std::vector<ConstView> views = stand_ins(operands);
  nb::list results;
  for (const auto& [shape, dtype] : Invocation(*held.program, views).results(return_info)) {
    results.append(nb::make_tuple(as_tuple(shape), to_string(dtype)));
  }
  return results;
}

std::vector<int> item_ranks(const Held& held, const Descriptions& operands) {
  const std::vector<ConstView> views = stand_ins(operands);
  const Invocation invocation(*held.program, views);
  std::vector<int> ranks;
  ranks.reserve(views.size());
  for (int i = 0; i < std::ssize(views); ++i) ranks.push_back(invocation.item_rank(i));
  return ranks;
}

/// Of a fused function itself.
nb::list ports_of(const Held& held, bool of_results) {
  nb::list all;
  if (const Function* function = held.program->function()) {
    for (const Port& x : of_results ? function->ports.results : function->ports.arguments) {
      all.append(nb::make_tuple(as_tuple(x.shape), to_string(x.dtype)));
    }
  }
  return all;
}

std::vector<bool> blanks_of(const Held& held) {
  std::vector<bool> all(held.program->operand_count());
  for (int i = 0; i < std::ssize(all); ++i)
    all[i] = held.program->operand(i).role == Program::Role::blank;
  return all;
}

}  // namespace

std::shared_ptr<const Program> load_program(std::string_view text) { return registry().load(text); }

void bind_programs(nb::module_& module) {
  nb::class_<Held>(module, "Program", nb::is_weak_referenceable())
      .def_static("call", [](std::string_view name,
                             const nb::dict& flags) { return hold(call_named(name, flags)); })
      .def_static("load", [](std::string_view text) { return Held{load_program(text)}; })
      .def_prop_ro("text", text_of)
      .def_prop_ro("hash",
                   [](const Held& x) {
                     return std::string(hash_in(nb::cast<std::string_view>(text_of(x))));
                   })
      .def_prop_ro("name", [](const Held& x) { return x.program->name(); })
      .def_prop_ro("operation",
                   [](const Held& x) {
                     return x.program->operation() != nullptr ? x.program->operation()->name : "";
                   })
      .def_prop_ro("flags", [](const Held& x) { return flags_of(*x.program); })
      .def_prop_ro("modes",
                   [](const Held& x) {
                     std::vector<std::string_view> modes;
                     for (const auto& level : x.program->levels())
                       modes.emplace_back(level.mode == Mode::jvp ? "jvp" : "vjp");
                     return modes;
                   })
      .def_prop_ro("blanks", blanks_of)
      .def_prop_ro("result_count", [](const Held& x) { return x.program->result_count(); })
      .def("ports", ports_of)
      .def("derivative", derivative_of)
      .def("transposed", [](const Held& x) { return hold(x.program->transposed()); })
      .def_prop_ro("tangent_count",
                   [](const Held& x) {
                     return x.program->levels().at(x.program->levels().size() - 1).operands;
                   })
      .def("reads",
           [](const Held& x, unsigned moving, std::string_view dtype) {
             return x.program->reads(moving, dtype_named(dtype));
           })
      .def("infer", infer)
      .def("item_ranks", item_ranks)
      .def("check_derivative",
           [](const Held& x, const Descriptions& operands) {
             const std::vector<ConstView> views = stand_ins(operands);
             Invocation(*x.program, views).check_derivative();
           })
      .def(
          "explain",
          [](const Held& x, const std::string& target) {
            return x.program->explain(target == "cpu" ? &default_backend() : nullptr, target);
          },
          nb::arg("target"));
}

}  // namespace lanewise::bindings
