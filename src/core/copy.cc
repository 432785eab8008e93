#include "core/call.h"
#include "core/message.h"
#include "lanewise/array.h"
#include "lanewise/error.h"

namespace lanewise {

void copy(const ConstView& from, const View& to, const Context& context) {
  if (!from || !broadcasts_to(from.shape(), to.shape())) {
    throw ValueError(message("copy: from must broadcast to shape ", to.shape(), ", got ",
                             from ? to_string(from.shape()) : "none"));
  }
  if (from.dtype() > DType::int32) {
    throw TypeError(message("copy: from must be floating point or int32, got ", from.dtype()));
  }
  const bool converts = compute_type(from.dtype()) == compute_type(to.dtype());
  Call call("copy", context, "from", from);
  call.operand("from", from, from.dtype() == DType::int32);
  const View out = call.output("to", to, converts ? to.dtype() : from.dtype(), to.shape(), &from);
  call.run(
      CopyTask{.from = at_least_matrix(from.broadcast_to(to.shape())), .to = at_least_matrix(out)});
  call.finish();
}

}  // namespace lanewise
