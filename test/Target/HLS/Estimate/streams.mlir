// RUN: pantile-opt %s --hls-estimate --verify-diagnostics
// RUN: pantile-opt %s --hls-size-streams | FileCheck %s
// RUN: pantile-opt %s --hls-size-streams --hls-check-legality --hls-estimate -o /dev/null

// One branch gives its first word only after its last input, so the other branch
// must hold nearly a whole frame.
!s = !hls.channel<fifo 32 x 1 of f32>
func.func private @fork(%a: !s, %b: !s) {
  %x = arith.constant 1.0 : f32
  affine.for %i = 0 to 32 {
    hls.pipeline 1
    hls.write %x to %a : f32 -> !s
    hls.write %x to %b : f32 -> !s
  }
  return
}
func.func private @delay(%in: !s, %out: !s) {
  %held = hls.ram "held" lutram : memref<32xf32>
  affine.for %i = 0 to 32 {
    hls.pipeline 1
    %x = hls.read %in : !s -> f32
    memref.store %x, %held[%i] : memref<32xf32>
  }
  affine.for %i = 0 to 32 {
    hls.pipeline 1
    %x = memref.load %held[%i] : memref<32xf32>
    hls.write %x to %out : f32 -> !s
  }
  return
}
func.func private @join(%a: !s, %b: !s) {
  affine.for %i = 0 to 32 {
    hls.pipeline 1
    %x = hls.read %a : !s -> f32
    %y = hls.read %b : !s -> f32
  }
  return
}
// CHECK: hls.stream "long" depth 2
// CHECK: hls.stream "late" depth 2
// CHECK: hls.stream "skip" depth {{3[0-2]}}
func.func @top() {
  hls.dataflow
  %long = hls.stream "long" depth 2 : !s
  %late = hls.stream "late" depth 2 : !s
  // expected-error @below {{the design deadlocks: the stream 'skip' holds 8 words, and the schedule asks for}}
  %skip = hls.stream "skip" depth 8 : !s
  call @fork(%long, %skip) : (!s, !s) -> ()
  call @delay(%long, %late) : (!s, !s) -> ()
  call @join(%late, %skip) : (!s, !s) -> ()
  return
}
