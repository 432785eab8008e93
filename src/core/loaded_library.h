// Finds functions in a shared library that something else has loaded, or in those that it needs.
#pragma once

#include <dlfcn.h>

namespace lanewise {

/// It keeps the library loaded for good, since the functions outlive it.
class LoadedLibrary {
 public:
  explicit LoadedLibrary(const char* path) : handle_(dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) {}

  template <class Function>
  bool find(const char* name, Function*& function) const {
    function = handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(handle_, name));
    return function != nullptr;
  }

 private:
  void* handle_;
};

}  // namespace lanewise
