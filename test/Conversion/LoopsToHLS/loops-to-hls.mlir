// RUN: pantile-opt %s --convert-loops-to-hls | pantile-opt | FileCheck %s --implicit-check-not=hls.

// CHECK-LABEL: func @top(
// CHECK-SAME: %[[X:[^:]+]]: memref<6xf32>, %[[Y:[^:]+]]: memref<6xf32>)
// CHECK-NEXT: hls.port %[[X]] bundle 0
// CHECK-NEXT: %[[W:.+]] = hls.rom 3 : memref<6xf32>
// CHECK-NEXT: hls.port %[[Y]] bundle 1
// CHECK-NEXT: hls.control
// CHECK-NEXT: %[[BETWEEN:.+]] = hls.ram : memref<6xf32>
// CHECK-NEXT: call @transpose(%[[W]], %[[BETWEEN]])
!flat = memref<6xf32>
func.func @top(%x: !flat, %w: !flat {kernel.prepared = 3}, %y: !flat) {
  %between = memref.alloc() : !flat
  call @transpose(%w, %between) : (!flat, !flat) -> ()
  return
}

// A kernel has no ports. Its views become flat addresses, and only its innermost
// loops are pipelined.
// CHECK-LABEL: func private @transpose(
// CHECK-SAME: %[[IN:[^:]+]]: memref<6xf32>, %[[OUT:[^:]+]]: memref<6xf32>)
// CHECK:      scf.for
// CHECK-NEXT:   scf.for
// CHECK-NEXT:     hls.pipeline 1
// CHECK-NEXT:     %[[FROM:.+]] = affine.apply
// CHECK-NEXT:     %[[VALUE:.+]] = memref.load %[[IN]][%[[FROM]]]
// CHECK-NEXT:     %[[TO:.+]] = affine.apply
// CHECK-NEXT:     memref.store %[[VALUE]], %[[OUT]][%[[TO]]]
!rows = memref<2x3xf32, strided<[3, 1]>>
!columns = memref<2x3xf32, strided<[1, 2]>>
func.func private @transpose(%in: !flat, %out: !flat) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %from = memref.reinterpret_cast %in to offset: [0], sizes: [2, 3], strides: [3, 1] : !flat to !rows
  %to = memref.reinterpret_cast %out to offset: [0], sizes: [2, 3], strides: [1, 2] : !flat to !columns
  scf.for %i = %c0 to %c2 step %c1 {
    scf.for %j = %c0 to %c3 step %c1 {
      %value = memref.load %from[%i, %j] : !rows
      memref.store %value, %to[%i, %j] : !columns
    }
  }
  return
}
