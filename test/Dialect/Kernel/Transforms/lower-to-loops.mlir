// RUN: pantile-opt %s --kernel-lower-to-loops \
// RUN:   | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=tensor

// CHECK-LABEL: func private @writes_in_place(
// CHECK-SAME: %[[IN:.+]]: memref<16xf32>, %[[OUT:.+]]: memref<4xf32>
// CHECK:     %[[X:.+]] = memref.reinterpret_cast %[[IN]] to offset: [1], sizes: [4], strides: [2]
// CHECK:     %[[Y:.+]] = memref.reinterpret_cast %[[OUT]] to offset: [0], sizes: [4], strides: [1]
// CHECK-NOT: memref.alloc
// CHECK:     scf.for
// CHECK:       %[[A:.+]] = memref.load %[[X]][
// CHECK:       %[[EXP:.+]] = math.exp %[[A]] : f32
// CHECK:       memref.store %[[EXP]], %[[Y]][
// CHECK-NOT: scf.for
!v = tensor<4xf32>
func.func private @writes_in_place(%in: memref<16xf32>, %out: memref<4xf32>) {
  %x = kernel.view %in <[2] + 1> : memref<16xf32> to !v
  %y = kernel.view %out <[1]> : memref<4xf32> to !v
  %0 = linalg.exp ins(%x : !v) outs(%y : !v) -> !v
  kernel.commit %0 to %y : !v
  return
}

// CHECK-LABEL: func private @scratch_is_sized_for_the_bound(
// CHECK: %[[N:.+]] = kernel.symbol <"N", 1, 8>
// CHECK: %[[BYTES:.+]] = memref.alloc() : memref<32xi8>
// CHECK: memref.view %[[BYTES]][%{{.+}}][%[[N]]] : memref<32xi8> to memref<?xf32>
!n = tensor<?xf32>
func.func private @scratch_is_sized_for_the_bound(%in: memref<8xf32>, %out: memref<8xf32>) {
  %n = kernel.symbol <"N", 1, 8>
  %x = kernel.view %in[%n] <[1]> : memref<8xf32> to !n
  %y = kernel.view %out[%n] <[1]> : memref<8xf32> to !n
  %empty = tensor.empty(%n) : !n
  %0 = linalg.exp ins(%x : !n) outs(%empty : !n) -> !n
  %1 = linalg.abs ins(%0 : !n) outs(%y : !n) -> !n
  kernel.commit %1 to %y : !n
  return
}
