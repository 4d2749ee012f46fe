// RUN: pantile-opt %s --hls-estimate --split-input-file --verify-diagnostics
// RUN: pantile-opt %s --hls-set-intervals --split-input-file | FileCheck %s

// A bank has two ports, so five reads take three cycles. In five banks they take one.
// CHECK-LABEL: func private @banks(
// CHECK: hls.pipeline 3
// CHECK: hls.pipeline 1
func.func private @banks() {
  %one = hls.ram "one" bram : memref<512x1xf32>
  %five = hls.ram "five" bram : memref<512x5xf32>
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %2 = arith.constant 2 : index
  %3 = arith.constant 3 : index
  %4 = arith.constant 4 : index
  affine.for %i = 0 to 100 {
    // expected-remark @below {{II 3, limited by the ports of 'one'}}
    hls.pipeline 1
    %a = memref.load %one[%i, %0] : memref<512x1xf32>
    %b = memref.load %one[%1, %0] : memref<512x1xf32>
    %c = memref.load %one[%2, %0] : memref<512x1xf32>
    %d = memref.load %one[%3, %0] : memref<512x1xf32>
    %e = memref.load %one[%4, %0] : memref<512x1xf32>
  }
  affine.for %i = 0 to 100 {
    // expected-remark @below {{II 1, limited by nothing}}
    hls.pipeline 1
    %a = memref.load %five[%i, %0] : memref<512x5xf32>
    %b = memref.load %five[%i, %1] : memref<512x5xf32>
    %c = memref.load %five[%i, %2] : memref<512x5xf32>
    %d = memref.load %five[%i, %3] : memref<512x5xf32>
    %e = memref.load %five[%i, %4] : memref<512x5xf32>
  }
  return
}
// (99 * 3 + 1 + 2) + (99 + 1 + 2) cycles.
// expected-remark @below {{402 cycles}}
func.func @top() {
  hls.dataflow
  call @banks() : () -> ()
  return
}

// -----

// A sum that goes straight round takes its adder's time: 4 cycles from LUTs in a
// register, and 8 from DSPs in a RAM. Eight sums that take turns need no wait.
// CHECK-LABEL: func private @sums(
// CHECK: hls.pipeline 4
// CHECK: hls.pipeline 8
// CHECK: hls.pipeline 1
func.func private @sums() {
  %register = hls.ram "register" registers : memref<1xf32>
  %sums = hls.ram "sums" lutram : memref<8xf32>
  %zero = arith.constant 0 : index
  %term = arith.constant 1.0 : f32
  affine.for %k = 0 to 64 {
    // expected-remark @below {{II 4, limited by the sum carried through 'register'}}
    hls.pipeline 1
    %old = memref.load %register[%zero] : memref<1xf32>
    %new = arith.addf %old, %term {hls.fabric} : f32
    memref.store %new, %register[%zero] : memref<1xf32>
  }
  affine.for %sum = 0 to 8 {
    affine.for %k = 0 to 64 {
      // expected-remark @below {{II 8, limited by the sum carried through 'sums'}}
      hls.pipeline 1
      %old = memref.load %sums[%sum] : memref<8xf32>
      %new = arith.addf %old, %term : f32
      memref.store %new, %sums[%sum] : memref<8xf32>
    }
  }
  affine.for %k = 0 to 64 {
    affine.for %sum = 0 to 8 {
      // expected-remark @below {{II 1, limited by nothing; depth 9, 2 DSP}}
      hls.pipeline 1
      %old = memref.load %sums[%sum] : memref<8xf32>
      %new = arith.addf %old, %term : f32
      memref.store %new, %sums[%sum] : memref<8xf32>
    }
  }
  return
}
// expected-remark @below {{cycles}}
func.func @top() {
  hls.dataflow
  call @sums() : () -> ()
  return
}
