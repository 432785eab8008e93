// The functions of lanewise/control.h in the forms that the tracer in Python needs.
#pragma once

#include "core/function_ref.h"
#include "lanewise/control.h"

namespace lanewise {

/// `place` is where the user called it. Unless it `fails`, an item just stops at `max_steps`.
items::Items while_loop_at(const std::string& place, const items::ItemFunction& condition,
                           const items::ItemsFunction& body, const items::Items& carry,
                           Index max_steps, bool fails);

/// What `side` returns, for the items that take it. For the others that is unspecified.
items::Items side_of_cond(const Item& is_taken, FunctionRef<items::Items()> side);

/// The function's results, which are of floating point, and then the Jacobian of each with respect
/// to each argument.
std::pair<items::Items, items::Items> jacobians(const items::ItemsFunction& function,
                                                const items::Items& arguments);

}  // namespace lanewise
