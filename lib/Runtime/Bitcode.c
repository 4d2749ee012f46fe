//===- Bitcode.c - The runtime, as data for the compiler ------------------===//
//
// This file is C so that the compiler cache, which does not see what `#embed`
// reads, leaves it alone.
//
//===----------------------------------------------------------------------===//

#include <stddef.h>

_Alignas(8) const unsigned char kPantileX86Runtime[] = {
#embed "X86Runtime.bc"
};
const size_t kPantileX86RuntimeBytes = sizeof(kPantileX86Runtime);

_Alignas(8) const unsigned char kPantileArmRuntime[] = {
#embed "ArmRuntime.bc"
};
const size_t kPantileArmRuntimeBytes = sizeof(kPantileArmRuntime);
