// RUN: pantile-opt %s | pantile-opt | FileCheck %s
// RUN: pantile-opt %s --mlir-print-op-generic | pantile-opt | FileCheck %s

// CHECK-LABEL: func private @layouts(
// CHECK-SAME: a = #kernel.layout<[]>
// CHECK-SAME: b = #kernel.layout<[8, -1] + 7>
// CHECK-SAME: c = #kernel.layout<[64, 1] block 1 by 64 step 4096>
// CHECK-SAME: d = #kernel.layout<[#nn.size<"N" in 1 to 8 : s0>, 1] + #nn.size<"N" in 1 to 8 : s0 * 2>>
func.func private @layouts() attributes {
  a = #kernel.layout<[] + 0>,
  b = #kernel.layout<[8, -1] + 7>,
  c = #kernel.layout<[64, 1] block 1 by 64 step 4096>,
  d = #kernel.layout<[#nn.size<"N" in 1 to 8 : s0>, 1] + #nn.size<"N" in 1 to 8 : s0 * 2>>}

// CHECK-LABEL: func private @schedules(
// CHECK-SAME: a = #kernel.registers<vector = 1, lanes = 16, vectors = 4, rows = [0], height = 6, order = [1, 0, 2], unroll = [1, 1, 2], block = 64, prefetch = true>
// CHECK-SAME: b = #kernel.tiling<names = ["row", "row"], loops = [0, 0], steps = [8, 1]>
// CHECK-SAME: c = #kernel.request<tile = [8, 0], order = [1, 0], winograd = 0>
func.func private @schedules() attributes {
  a = #kernel.registers<vector = 1, lanes = 16, vectors = 4, rows = [0], height = 6,
                        order = [1, 0, 2], unroll = [1, 1, 2], block = 64, prefetch = true>,
  b = #kernel.tiling<names = ["row", "row"], loops = [0, 0], steps = [8, 1]>,
  c = #kernel.request<tile = [8, 0], order = [1, 0], winograd = 0, fuse = -1>}

// CHECK-LABEL: func @winograd(
// CHECK: %[[TILES:.+]] = kernel.winograd_input {{.*}}tile = [4, 2], taps = [3, 3]>{{.*}} -> tensor<6x4x1x8x3x5xf32>
// CHECK: kernel.winograd_output %[[TILES]] {{.*}} size = [9, 9]} {{.*}} -> tensor<1x8x9x9xf32>
#form = #kernel.winograd<tile = [4, 2], taps = [3, 3]>
func.func @winograd(%x: tensor<1x8x9x9xf32>) {
  %0 = kernel.winograd_input %x {form = #form, pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>}
      : (tensor<1x8x9x9xf32>) -> tensor<6x4x1x8x3x5xf32>
  %1 = kernel.winograd_output %0 {form = #form, size = [9, 9]}
      : (tensor<6x4x1x8x3x5xf32>) -> tensor<1x8x9x9xf32>
  return
}

// CHECK-LABEL: func @memory(
// CHECK-SAME: %[[BUFFER:.+]]: memref<512xf32>, %[[FLAG:.+]]: memref<1xi8>
// CHECK: %[[N:.+]] = kernel.symbol <"N", 1, 8>
// CHECK: %[[VIEW:.+]] = kernel.view %[[BUFFER]][%[[N]]] <[64, 1]> : memref<512xf32> to tensor<?x64xf32>
// CHECK: kernel.commit %[[VIEW]] to %[[VIEW]] : tensor<?x64xf32>
// CHECK: kernel.arena : memref<128xi8>
// CHECK: kernel.next_task of %[[N]]
// CHECK: kernel.check %[[FLAG]] : memref<1xi8>
func.func @memory(%buffer: memref<512xf32>, %flag: memref<1xi8>) {
  %n = kernel.symbol <"N", 1, 8>
  %view = kernel.view %buffer[%n] <[64, 1]> : memref<512xf32> to tensor<?x64xf32>
  kernel.commit %view to %view : tensor<?x64xf32>
  %arena = kernel.arena : memref<128xi8>
  %task = kernel.next_task of %n
  kernel.check %flag : memref<1xi8>
  return
}
