//===- Bitcode.c - The runtime, as data for the compiler ------------------===//
//
// This file is C so that the compiler cache, which does not see what `#embed`
// reads, leaves it alone.
//
//===----------------------------------------------------------------------===//

#include <stddef.h>

_Alignas(8) const unsigned char kPantileRuntime[] = {
#embed "Runtime.bc"
};
const size_t kPantileRuntimeBytes = sizeof(kPantileRuntime);
