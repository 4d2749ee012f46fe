// RUN: pantile-opt %s --nn-differentiate --split-input-file --verify-diagnostics | FileCheck %s

// A product's gradients are products over the same loops. Neither reads the
// operand that it is for.
// CHECK-DAG:   #[[$X:.+]] = affine_map<(d0, d1, d2) -> (d2, d0)>
// CHECK-DAG:   #[[$G:.+]] = affine_map<(d0, d1, d2) -> (d2, d1)>
// CHECK-LABEL: func @product(
// CHECK-SAME:    %[[X:.+]]: tensor<4x8xf32>, %[[W:.+]]: tensor<8x3xf32>, %[[G:.+]]: tensor<4x3xf32>)
// CHECK:       %[[Y:.+]] = nn.matmul
// CHECK:       %[[DW:.+]] = nn.index sum %[[X]], %[[G]] {loops = ["in_channel", "out_channel", "row"], maps = [#[[$X]], #[[$G]]]
// CHECK:       %[[DX:.+]] = nn.index sum %[[W]], %[[G]] {loops = ["row", "in_channel", "out_channel"]
// CHECK:       return %[[Y]], %[[DX]], %[[DW]]
func.func @product(%x: tensor<4x8xf32>, %w: tensor<8x3xf32>) -> tensor<4x3xf32> {
  %y = nn.matmul %x, %w : (tensor<4x8xf32>, tensor<8x3xf32>) -> tensor<4x3xf32>
  return %y : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: func @broadcast_and_floor(
// CHECK-SAME:    %[[G:[^:]+]]: tensor<4x8xf32>)
// CHECK:       %[[DB:.+]] = nn.reduce sum %[[G]] {axes = array<i64: 0>}
// CHECK:       %[[ZERO:.+]] = nn.constant dense<0.0
// CHECK:       %[[DX:.+]] = nn.broadcast %[[ZERO]]
// CHECK:       return %{{.+}}, %[[DX]], %[[DB]]
func.func @broadcast_and_floor(%x: tensor<4x8xf32>, %b: tensor<8xf32>) -> tensor<4x8xf32> {
  %f = nn.map floor %x : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %y = nn.map add %f, %b : (tensor<4x8xf32>, tensor<8xf32>) -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

// CHECK-LABEL: func @split_is_joined(
// CHECK-SAME:    %[[G:[^:]+]]: tensor<4xf32>)
// CHECK-NOT:   nn.pad
// CHECK:       %[[MINUS:.+]] = nn.map neg %[[G]]
// CHECK:       nn.concat %[[G]], %[[MINUS]]
func.func @split_is_joined(%x: tensor<8xf32>) -> tensor<4xf32> {
  %a = nn.slice %x {axis = 0, start = 0, size = 4} : (tensor<8xf32>) -> tensor<4xf32>
  %b = nn.slice %x {axis = 0, start = 4, size = 4} : (tensor<8xf32>) -> tensor<4xf32>
  %y = nn.map sub %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// Each block of queries has scores only for the keys that it sees.
// CHECK-LABEL: func @attention_in_blocks(
// CHECK:       nn.attention
// CHECK-NOT:   tensor<300x300xf32>
// CHECK:       nn.softmax {{.*}} -> tensor<128x128xf32>
// CHECK:       nn.softmax {{.*}} -> tensor<128x256xf32>
// CHECK:       nn.softmax {{.*}} -> tensor<44x300xf32>
// CHECK-NOT:   tensor<300x300xf32>
func.func @attention_in_blocks(%x: tensor<300x8xf32>) -> tensor<300x8xf32> {
  %y = nn.attention %x, %x, %x {causal, scale = 1.0, fill = 0.0}
      : (tensor<300x8xf32>, tensor<300x8xf32>, tensor<300x8xf32>) -> tensor<300x8xf32>
  return %y : tensor<300x8xf32>
}

// -----

!row = tensor<?xf32, [#nn.size<"T" in 1 to 8 : s0>]>
func.func @dynamic(%x: !row) -> !row {
  // expected-error @below {{gradients need fixed sizes, found f32[T]}}
  %y = nn.map exp %x : (!row) -> !row
  return %y : !row
}

// -----

// Nothing has an element for each pair of a row and a lookup.
// CHECK-LABEL: func @large_table(
// CHECK-NOT:   1000x6x
// CHECK:       nn.matmul {{.*}} : (tensor<6x6xf32>, tensor<1x6x8xf32>)
// CHECK:       %[[SUMS:.+]] = nn.reshape {{.*}} -> tensor<7x8xf32>
// CHECK:       %[[FIRST:.+]] = nn.index min {{.*}} -> tensor<1000xi64>
// CHECK:       %[[DTABLE:.+]] = nn.gather %[[SUMS]], %[[FIRST]]
// CHECK-NEXT:  return %{{.+}}, %[[DTABLE]]
func.func @large_table(%table: tensor<1000x8xf32>, %tokens: tensor<6xi64>) -> tensor<6x8xf32> {
  %y = nn.gather %table, %tokens {axis = 0} : (tensor<1000x8xf32>, tensor<6xi64>) -> tensor<6x8xf32>
  return %y : tensor<6x8xf32>
}
