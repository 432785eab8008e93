// A back end for a device of its own, which knows only the tasks and virtuals of version 0.1.0.
#pragma once

#include <map>
#include <string>

#include "lanewise/lanewise.h"

namespace released {

inline constexpr lanewise::Device kAccelerator{lanewise::DeviceKind{12}, 1};  // DLPack's kDLExtDev

/// Its stream: how often each virtual was called.
using Calls = std::map<std::string, int>;

/// Registered on first use. Its memory is the host's, so the tests read and write it directly.
const lanewise::Backend& accelerator();

}  // namespace released
