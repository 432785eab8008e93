#include "ops/common/product.h"

namespace lanewise {

constinit const Operation ops::matvec{
    .name = "matvec",
    .inputs = {{.name = "a", .core = "mk", .trans = &Flags::trans},
               {"x", "k."},
               {.name = "add", .core = "m.", .optional = true, .broadcasts = true}},
    .results = {{"y", "m."}},
    .flags = "trans alpha",
    .is_product = true,
    .run = run_product,
    .body = product_body,
};

Shape matvec_shape(const Shape& a, const Shape& x, const MatvecOptions& options) {
  return infer(ops::matvec, {&a, &x, shape_if_present(options.add)}, options)[0];
}

void matvec(const ConstView& a, const ConstView& x, const View& y, const MatvecOptions& options,
            const Context& context) {
  execute(ops::matvec, {a, x, options.add}, {y}, options, context);
}

Array matvec(const ConstView& a, const ConstView& x, const MatvecOptions& options,
             const Context& context) {
  return evaluate(ops::matvec, {a, x, options.add}, options, context)[0];
}

void matvec_vjp(const ConstView& a, const ConstView& x, const ConstView& g,
                const ProductGradients& gradients, const MatvecOptions& options,
                const Context& context) {
  pull_back(ops::matvec, {{a, x, options.add}, {}, {g}, {gradients.a, gradients.b, gradients.add}},
            options, context);
}

}  // namespace lanewise
