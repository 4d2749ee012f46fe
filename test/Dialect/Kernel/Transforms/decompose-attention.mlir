// RUN: pantile-opt %s --kernel-decompose-attention --verify-diagnostics --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=kernel.attention --implicit-check-not=32x200

#maps = [affine_map<(query, value, key, channel) -> (query, channel)>,
         affine_map<(query, value, key, channel) -> (key, channel)>,
         affine_map<(query, value, key, channel) -> (key, value)>]
#tile = #kernel.registers<vector = 1, lanes = 8, vectors = 2, rows = [], height = 4,
                          order = [0, 1, 2, 3], unroll = [1, 1, 1, 1]>
!k = tensor<200x8xf32>
!v = tensor<200x4xf32>

// The loop ends at the last key that the last query sees: 64 + 32. It carries
// the largest score, the sum and the weighted values. Vectors run along queries.
// CHECK-LABEL: func private @many_causal_queries(
// CHECK-DAG: %[[END:.+]] = arith.constant 96 : index
// CHECK-DAG: %[[BLOCK:.+]] = arith.constant 40 : index
// CHECK:     %[[TOTALS:.+]]:3 = scf.for %{{.+}} to %[[END]] step %[[BLOCK]]
// CHECK-SAME:  -> (tensor<32xf32>, tensor<32xf32>, tensor<32x4xf32>)
// CHECK:       ins({{.*}} : tensor<?x8xf32>, tensor<32x8xf32>) {{.*}}registers<vector = 0,
// CHECK:       arith.cmpi sle
// CHECK:       math.exp
// CHECK:       ins({{.*}} : tensor<?x4xf32>, tensor<32x?xf32>) {{.*}}registers<vector = 0,
// CHECK:     } {kernel.loop = "key"}
// CHECK:     ins(%[[TOTALS]]#1
// CHECK:       arith.divf
// CHECK:       arith.select
// CHECK:     ins(%[[TOTALS]]#2,
func.func private @many_causal_queries(%q: tensor<32x8xf32>, %k: !k, %v: !v) -> tensor<32x4xf32> {
  %diagonal = arith.constant 64 : index
  %empty = tensor.empty() : tensor<32x4xf32>
  %0 = kernel.attention ins(%q, %k, %v : tensor<32x8xf32>, !k, !v) diagonal %diagonal
      outs(%empty : tensor<32x4xf32>) {causal, zero_empty_rows, maps = #maps, key_block = 40,
      scale = 0.5 : f32, fill = 0.0 : f32, kernel.registers = #tile}
  return %0 : tensor<32x4xf32>
}

// Each operand of both products is packed, with half the channels or keys.
// CHECK-LABEL: func private @rounded(
// CHECK: ins({{.*}} : tensor<{{.+}}x4xi32>, tensor<32x4xi32>) {{.*}}kernel.dot
// CHECK: ins({{.*}} : tensor<{{.+}}x4xi32>, tensor<32x{{.+}}xi32>) {{.*}}kernel.dot
func.func private @rounded(%q: tensor<32x8xf32>, %k: !k, %v: !v) -> tensor<32x4xf32> {
  %diagonal = arith.constant 168 : index
  %empty = tensor.empty() : tensor<32x4xf32>
  %0 = kernel.attention ins(%q, %k, %v : tensor<32x8xf32>, !k, !v) diagonal %diagonal
      outs(%empty : tensor<32x4xf32>) {maps = #maps, key_block = 48, scale = 0.5 : f32,
      fill = 0.0 : f32, kernel.registers = #tile, kernel.rounds_points}
  return %0 : tensor<32x4xf32>
}

// One query needs no comparison of positions. Vectors run along the channels
// and then the values, and an empty row is left to give NaN.
// CHECK-LABEL: func private @one_causal_query(
// CHECK:     scf.for
// CHECK:       ins({{.*}} : tensor<{{.+}}x8xf32>, tensor<1x8xf32>) {{.*}}registers<vector = 2,
// CHECK-NOT:   arith.cmpi
// CHECK:       ins({{.*}} : tensor<{{.+}}x4xf32>, tensor<1x{{.+}}xf32>) {{.*}}registers<vector = 1,
// CHECK:     } {kernel.loop = "key"}
// CHECK-NOT: arith.select
// CHECK:     return
func.func private @one_causal_query(%q: tensor<1x8xf32>, %k: !k, %v: !v) -> tensor<1x4xf32> {
  %diagonal = arith.constant 199 : index
  %empty = tensor.empty() : tensor<1x4xf32>
  %0 = kernel.attention ins(%q, %k, %v : tensor<1x8xf32>, !k, !v) diagonal %diagonal
      outs(%empty : tensor<1x4xf32>) {causal, maps = #maps, key_block = 48,
      scale = 0.5 : f32, fill = 0.0 : f32, kernel.registers = #tile}
  return %0 : tensor<1x4xf32>
}

// -----

!x = tensor<4x4xf32>
#any = affine_map<(query, value, key, channel) -> (key, channel)>
func.func private @unplanned(%x: !x, %diagonal: index) -> !x {
  // expected-error @below {{needs a register tile}}
  %0 = kernel.attention ins(%x, %x, %x : !x, !x, !x) diagonal %diagonal outs(%x : !x)
      {maps = [#any, #any, #any], key_block = 4, scale = 1.0 : f32, fill = 0.0 : f32}
  return %0 : !x
}
