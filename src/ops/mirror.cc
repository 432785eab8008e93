// The Hermitian matrix of a lower triangle. As one step, it has a Hermitian gradient.
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::mirror{
    .name = "mirror",
    .inputs = {{.name = "a", .core = "nn", .structure = hermitian}},
    .results = {{"whole", "nn"}},
    .is_internal = true,
    .body = [](const Values& a, const Flags&) -> Values { return {mirrored(a[0])}; },
    .rule = [](const Point&, const Values& d) { return d; },
};

}  // namespace lanewise
