#include "runtime/host/stacks/libdw.hpp"

#include <dlfcn.h>

#include <stdexcept>

namespace spile::host {
namespace {

void* libdw() {
  static void* const library = dlopen("libdw.so.1", RTLD_LAZY);
  return library;
}

}  // namespace

bool has_libdw() { return libdw() != nullptr; }

void* find_in_libdw(const char* name) {
  void* function = has_libdw() ? dlsym(libdw(), name) : nullptr;
  if (function == nullptr) throw std::runtime_error("source lines need libdw.so.1, of the package libdw1");
  return function;
}

}  // namespace spile::host
