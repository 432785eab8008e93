// Loops, choices and derivatives inside a fused function. The conventions are JAX's, with lists of
// items for its tuples. A function that is passed in is traced at once. It may use any item from
// outside, but what it computes may leave only through its results. They nest in any order.
#pragma once

#include "lanewise/item.h"

namespace lanewise::items {

using Items = std::vector<Item>;
using ItemsFunction = std::function<Items(const Items&)>;

struct Scanned {
  Items carry, ys;
};

struct ScanOptions {
  std::optional<Index> length = {};  ///< needed only if there are no `xs`
  bool reverse = false;
};

/// Runs `step` on each slice along the first axis of `xs`, and stacks its `ys`. A carry keeps its
/// shape and type.
Scanned scan(const std::function<Scanned(const Items& carry, const Items& x)>& step,
             const Items& carry, const Items& xs, const ScanOptions& options = {});

/// Runs `body` while `condition` is not 0. Each item stops by itself. One for which the condition
/// still holds after `max_steps` fails.
Items while_loop(const ItemFunction& condition, const ItemsFunction& body, const Items& carry,
                 Index max_steps = 10'000);

/// One side for each item. The other cannot fail the item, adds nothing to a derivative, and is
/// computed only if it is too brief to be worth skipping.
Items cond(const Item& predicate, const ItemsFunction& if_true, const ItemsFunction& if_false,
           const Items& operands = {});

// With respect to argument `argnum`, which is of floating point. A complex gradient is as in a VJP.

/// Of a function that gives one real number.
ItemFunction grad(ItemFunction function, int argnum = 0);
/// The value, and then the gradient.
ItemsFunction value_and_grad(ItemFunction function, int argnum = 0);
/// Its shape is the result's followed by the argument's. At most one of those two may be complex.
ItemFunction jacobian(ItemFunction function, int argnum = 0);
ItemFunction hessian(ItemFunction function, int argnum = 0);

/// `x`, which is real and a root of `function`, with the derivatives of the implicit function
/// theorem in place of its own. The function gives as many entries, and runs only for derivatives.
Item implicit_root(const ItemFunction& function, const Item& x);

/// The results, and their tangents.
std::pair<Items, Items> jvp(const ItemsFunction& function, const Items& primals,
                            const Items& tangents);

}  // namespace lanewise::items
