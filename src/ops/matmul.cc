#include "ops/common/product.h"

namespace lanewise {

constinit const Operation ops::matmul{
    .name = "matmul",
    .inputs = {{.name = "a", .core = "mk", .trans = &Flags::trans, .vector_lacks = 'm'},
               {.name = "b", .core = "kn", .trans = &Flags::trans_b, .vector_lacks = 'n'},
               {.name = "add", .core = "mn", .optional = true, .broadcasts = true}},
    .results = {{"c", "mn"}},
    .flags = "trans_a trans_b alpha",
    .is_product = true,
    .run = run_product,
    .body = product_body,
};

Shape matmul_shape(const Shape& a, const Shape& b, const MatmulOptions& options) {
  return infer(ops::matmul, {&a, &b, shape_if_present(options.add)}, options)[0];
}

void matmul(const ConstView& a, const ConstView& b, const View& c, const MatmulOptions& options,
            const Context& context) {
  execute(ops::matmul, {a, b, options.add}, {c}, options, context);
}

Array matmul(const ConstView& a, const ConstView& b, const MatmulOptions& options,
             const Context& context) {
  return evaluate(ops::matmul, {a, b, options.add}, options, context)[0];
}

void matmul_vjp(const ConstView& a, const ConstView& b, const ConstView& g,
                const ProductGradients& gradients, const MatmulOptions& options,
                const Context& context) {
  pull_back(ops::matmul, {{a, b, options.add}, {}, {g}, {gradients.a, gradients.b, gradients.add}},
            options, context);
}

}  // namespace lanewise
