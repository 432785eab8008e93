#include "lanewise/expm_tasks.h"
#include "ops/common/declare.h"

namespace lanewise {

constinit const Operation ops::expm{
    .name = "expm",
    .inputs = {{"a", "nn"}},
    .results = {{"exponential", "nn"}},
    .run = [](const Call& call,
              const Job& job) { call.run(ExpmTask{job.inputs[0], job.results[0]}); },
    .rule = [](const Point& at, const Values& d) { return expm_frechet({at.inputs[0], d[0]}); },
};

void expm(const ConstView& a, const View& exponential, const Context& context) {
  execute(ops::expm, {a}, {exponential}, {}, context);
}

Array expm(const ConstView& a, const Context& context) {
  return evaluate(ops::expm, {a}, {}, context)[0];
}

void expm_vjp(const ConstView& a, const ConstView& g, const View& ga, const Context& context) {
  pull_back(ops::expm, {{a}, {}, {g}, {ga}}, {}, context);
}

}  // namespace lanewise
