//===- hide_avx512.c - Make this process see a CPU with only AVX2 ---------===//
//
// oneDNN has a setting for that, but OpenVINO also holds kernels that ask the
// CPU themselves. Linux can make `cpuid` fault, and a handler then answers it.
//
//===----------------------------------------------------------------------===//

#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static void answer(int number, siginfo_t *details, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  const unsigned char *code = (const unsigned char *)registers[REG_RIP];
  if (details->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
    // A real fault happens again, and then ends the process.
    signal(number, SIG_DFL);
    return;
  }
  unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
  syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
  __cpuid_count(leaf, part, a, b, c, d);
  syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
  // Every other part of AVX-512 needs these.
  if (leaf == 7 && part == 0)
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

/// Holds for this thread and those that it starts. Returns whether it worked.
int hideAvx512(void) {
  struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  return sigaction(SIGSEGV, &action, 0) == 0 &&
         syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0) == 0;
}
