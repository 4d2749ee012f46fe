// RUN: pantile-opt %s --kernel-fuse-producers | FileCheck %s

!v = tensor<8xf32>
!half = tensor<4xf32>

// The pad computes one tile, without a branch.
// CHECK-LABEL: func private @chain_with_padding(
// CHECK-SAME: %[[X:[^:]+]]: tensor<6xf32>
// CHECK-NOT: {{linalg.exp|tensor.pad}}
// CHECK:     scf.for
// CHECK-NOT:   scf.if
// CHECK:       %[[SLICE:.+]] = tensor.extract_slice %[[X]]
// CHECK:       %[[EXP:.+]] = linalg.exp ins(%[[SLICE]] : tensor<?xf32>)
// CHECK:       %[[PADDED:.+]] = tensor.pad %[[EXP]]
// CHECK:       tensor<?xf32> to tensor<4xf32>
// CHECK:       tensor.insert_slice %[[PADDED]]
func.func private @chain_with_padding(%x: tensor<6xf32>, %out: !v) -> !v {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<6xf32>
  %exp = linalg.exp ins(%x : tensor<6xf32>) outs(%empty : tensor<6xf32>) -> tensor<6xf32>
  %padded = tensor.pad %exp low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<6xf32> to !v
  %0 = scf.for %i = %c0 to %c8 step %c4 iter_args(%before = %out) -> !v {
    %tile = tensor.extract_slice %padded[%i] [4] [1] : !v to !half
    %after = tensor.insert_slice %tile into %before[%i] [4] [1] : !half into !v
    scf.yield %after : !v
  } {kernel.parallel}
  return %0 : !v
}

// CHECK-LABEL: func private @inner_loop_shares_a_slice(
// CHECK:      scf.for
// CHECK:        %[[EXP:.+]] = linalg.exp ins(%{{.+}} : tensor<4xf32>)
// CHECK-NEXT:   scf.for
// CHECK-NEXT:     tensor.insert_slice %[[EXP]]
!m = tensor<8x8xf32>
func.func private @inner_loop_shares_a_slice(%x: !v, %out: !m) -> !m {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %empty = tensor.empty() : !v
  %exp = linalg.exp ins(%x : !v) outs(%empty : !v) -> !v
  %0 = scf.for %i = %c0 to %c8 step %c4 iter_args(%outer = %out) -> !m {
    %1 = scf.for %j = %c0 to %c8 step %c1 iter_args(%before = %outer) -> !m {
      %tile = tensor.extract_slice %exp[%i] [4] [1] : !v to !half
      %after = tensor.insert_slice %tile into %before[%j, %i] [1, 4] [1, 1] : !half into !m
      scf.yield %after : !m
    } {kernel.parallel}
    scf.yield %1 : !m
  } {kernel.parallel}
  return %0 : !m
}

// CHECK-LABEL: func private @not_a_task_loop(
// CHECK:      linalg.exp ins(%{{.+}} : tensor<8xf32>)
// CHECK-NEXT: scf.for
// CHECK-NOT:  linalg.exp
func.func private @not_a_task_loop(%x: !v, %out: !v) -> !v {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %empty = tensor.empty() : !v
  %exp = linalg.exp ins(%x : !v) outs(%empty : !v) -> !v
  %0 = scf.for %i = %c0 to %c8 step %c4 iter_args(%before = %out) -> !v {
    %tile = tensor.extract_slice %exp[%i] [4] [1] : !v to !half
    %after = tensor.insert_slice %tile into %before[%i] [4] [1] : !half into !v
    scf.yield %after : !v
  }
  return %0 : !v
}
