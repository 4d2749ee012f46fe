// RUN: pantile-opt %s --cpu-plan-arena | FileCheck %s --implicit-check-not=memref.alloc

!small = memref<10xf32>
!large = memref<64xf32>

func.func private @grow(%in: !small, %out: !large) { return }
func.func private @shrink(%in: !large, %out: !small) { return }

// The largest goes first, and the two small ones are never live together.
// CHECK-LABEL: func @model(
// CHECK-NEXT: %[[ARENA:.+]] = kernel.arena : memref<320xi8>
// CHECK:      %[[FIRST:.+]] = arith.constant 256 : index
// CHECK-NEXT: memref.view %[[ARENA]][%[[FIRST]]][] : {{.*}} to memref<10xf32>
// CHECK:      %[[SECOND:.+]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[ARENA]][%[[SECOND]]][] : {{.*}} to memref<64xf32>
// CHECK:      %[[THIRD:.+]] = arith.constant 256 : index
// CHECK-NEXT: memref.view %[[ARENA]][%[[THIRD]]][] : {{.*}} to memref<10xf32>
func.func @model(%x: !large, %y: !large) {
  %0 = memref.alloc() : !small
  call @shrink(%x, %0) : (!large, !small) -> ()
  %1 = memref.alloc() : !large
  call @grow(%0, %1) : (!small, !large) -> ()
  %2 = memref.alloc() : !small
  call @shrink(%1, %2) : (!large, !small) -> ()
  call @grow(%2, %y) : (!small, !large) -> ()
  return
}

// Each buffer starts on a cache line, and a kernel's buffers share nothing.
// CHECK-LABEL: func private @kernel(
// CHECK-NEXT: kernel.arena : memref<128xi8>
// CHECK:      arith.constant 0 : index
// CHECK:      arith.constant 64 : index
func.func private @kernel(%x: !large) {
  %0 = memref.alloc() : !small
  call @shrink(%x, %0) : (!large, !small) -> ()
  %1 = memref.alloc() : !small
  call @shrink(%x, %1) : (!large, !small) -> ()
  return
}
