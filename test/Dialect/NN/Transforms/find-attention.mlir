// RUN: pantile-opt %s --nn-find-attention | FileCheck %s

!x = tensor<2x2xf32>
!mask = tensor<2x2xi1>
!scalar = tensor<f32>

// A written softmax gives NaN for an empty row, so there is no `zero_empty_rows`.
// CHECK-LABEL: func @scaled_and_biased(
// CHECK-SAME: %[[Q:[^:]+]]: tensor<2x2xf32>, %[[KT:[^:]+]]: tensor<2x2xf32>, %[[V:[^:]+]]: tensor<2x2xf32>, %[[BIAS:[^:]+]]:
// CHECK-NEXT: %[[K:.+]] = nn.transpose %[[KT]]
// CHECK-NEXT: %[[Y:.+]] = nn.attention %[[Q]], %[[K]], %[[V]], %[[BIAS]] {fill = {{.*}}, scale = 2.500000e-01 : f64}
// CHECK-NEXT: return %[[Y]]
func.func @scaled_and_biased(%q: !x, %kt: !x, %v: !x, %bias: !x) -> !x {
  %four = nn.constant dense<4.0> : !scalar
  %0 = nn.matmul %q, %kt : (!x, !x) -> !x
  %1 = nn.map div %0, %four : (!x, !scalar) -> !x
  %2 = nn.map add %bias, %1 : (!x, !x) -> !x
  %3 = nn.softmax %2 {axis = 1} : (!x) -> !x
  %4 = nn.matmul %3, %v : (!x, !x) -> !x
  return %4 : !x
}

// CHECK-LABEL: func @constant_causal_mask(
// CHECK-NOT: nn.constant
// CHECK:     nn.attention %{{[^,]+}}, %{{[^,]+}}, %{{[^,]+}} {causal,
func.func @constant_causal_mask(%x: !x) -> !x {
  %mask = nn.constant dense<[[0.0, 0xFF800000], [0.0, 0.0]]> : !x
  %0 = nn.matmul %x, %x : (!x, !x) -> !x
  %1 = nn.map add %0, %mask : (!x, !x) -> !x
  %2 = nn.softmax %1 {axis = 1} : (!x) -> !x
  %3 = nn.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: func @finite_mask_stays_additive(
// CHECK: %[[MASK:.+]] = nn.constant
// CHECK: nn.attention {{.*}}, %[[MASK]] {fill
func.func @finite_mask_stays_additive(%x: !x) -> !x {
  %mask = nn.constant dense<[[0.0, -1.0e4], [0.0, 0.0]]> : !x
  %0 = nn.matmul %x, %x : (!x, !x) -> !x
  %1 = nn.map add %0, %mask : (!x, !x) -> !x
  %2 = nn.softmax %1 {axis = 1} : (!x) -> !x
  %3 = nn.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: func @compared_positions(
// CHECK-NOT: nn.range
// CHECK:     nn.attention %{{[^,]+}}, %{{[^,]+}}, %{{[^,]+}} {causal,
func.func @compared_positions(%x: !x) -> !x {
  %keys = nn.range {start = 0} : () -> tensor<2xi64>
  %queries = nn.reshape %keys {shape = [2, 1]} : (tensor<2xi64>) -> tensor<2x1xi64>
  %future = nn.map gt %keys, %queries : (tensor<2xi64>, tensor<2x1xi64>) -> !mask
  %hidden = nn.constant dense<0xFF800000> : !scalar
  %0 = nn.matmul %x, %x : (!x, !x) -> !x
  %1 = nn.map select %future, %hidden, %0 : (!mask, !scalar, !x) -> !x
  %2 = nn.softmax %1 {axis = 1} : (!x) -> !x
  %3 = nn.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: func @filled_where_true(
// CHECK: %[[SEEN:.+]] = nn.map not
// CHECK: nn.attention {{.*}}, %[[SEEN]] {fill = -8.000000e+00
func.func @filled_where_true(%x: !x, %hidden: !mask) -> !x {
  %fill = nn.constant dense<-8.0> : !scalar
  %0 = nn.matmul %x, %x : (!x, !x) -> !x
  %1 = nn.map select %hidden, %fill, %0 : (!mask, !scalar, !x) -> !x
  %2 = nn.softmax %1 {axis = 1} : (!x) -> !x
  %3 = nn.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: func @mask_is_scaled(
// CHECK-NOT: nn.attention
func.func @mask_is_scaled(%x: !x, %bias: !x) -> !x {
  %four = nn.constant dense<4.0> : !scalar
  %0 = nn.matmul %x, %x : (!x, !x) -> !x
  %1 = nn.map add %0, %bias : (!x, !x) -> !x
  %2 = nn.map mul %1, %four : (!x, !scalar) -> !x
  %3 = nn.softmax %2 {axis = 1} : (!x) -> !x
  %4 = nn.matmul %3, %x : (!x, !x) -> !x
  return %4 : !x
}

// CHECK-LABEL: func @softmax_over_queries(
// CHECK-NOT: nn.attention
func.func @softmax_over_queries(%x: !x) -> !x {
  %0 = nn.matmul %x, %x : (!x, !x) -> !x
  %1 = nn.softmax %0 {axis = 0} : (!x) -> !x
  %2 = nn.matmul %1, %x : (!x, !x) -> !x
  return %2 : !x
}

// CHECK-LABEL: func @weights_are_a_result(
// CHECK-NOT: nn.attention
func.func @weights_are_a_result(%x: !x) -> (!x, !x) {
  %0 = nn.matmul %x, %x : (!x, !x) -> !x
  %1 = nn.softmax %0 {axis = 1} : (!x) -> !x
  %2 = nn.matmul %1, %x : (!x, !x) -> !x
  return %1, %2 : !x, !x
}

// As PyTorch exports it: both operands are scaled, and empty rows are guarded.
// CHECK-LABEL: func @scaled_operands_and_guard(
// CHECK-SAME: %[[Q:[^:]+]]: tensor<2x2xf32>, %[[K:[^:]+]]:
// CHECK-NEXT: nn.attention %[[Q]], %[[K]], %[[K]] {fill = {{.*}}, scale = 2.500000e-01 : f64, zero_empty_rows}
func.func @scaled_operands_and_guard(%q: !x, %k: !x) -> !x {
  %half = nn.constant dense<0.5> : !scalar
  %zero = nn.constant dense<0.0> : !scalar
  %kt = nn.transpose %k {permutation = array<i64: 1, 0>} : (!x) -> !x
  %0 = nn.map mul %q, %half : (!x, !scalar) -> !x
  %1 = nn.map mul %half, %kt : (!scalar, !x) -> !x
  %2 = nn.matmul %0, %1 : (!x, !x) -> !x
  %3 = nn.softmax %2 {axis = 1} : (!x) -> !x
  %4 = nn.map ne %3, %3 : (!x, !x) -> !mask
  %5 = nn.map select %4, %zero, %3 : (!mask, !scalar, !x) -> !x
  %6 = nn.matmul %5, %k : (!x, !x) -> !x
  return %6 : !x
}

// The lowest f32 hides a key as well, since each row has one that is not hidden.
// CHECK-LABEL: func @finite_causal_mask(
// CHECK: nn.attention %{{[^,]+}}, %{{[^,]+}}, %{{[^,]+}} {causal,
func.func @finite_causal_mask(%x: !x) -> !x {
  %mask = nn.constant dense<[[0.0, 0xFF7FFFFF], [0.0, 0.0]]> : !x
  %0 = nn.matmul %x, %x : (!x, !x) -> !x
  %1 = nn.map add %0, %mask : (!x, !x) -> !x
  %2 = nn.softmax %1 {axis = 1} : (!x) -> !x
  %3 = nn.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}

!heads = tensor<4x2x2xf32>

// CHECK-LABEL: func @repeated_heads(
// CHECK-SAME: %[[Q:[^:]+]]: tensor<4x2x2xf32>, %[[V:[^:]+]]:
// CHECK: nn.attention %[[Q]], %{{[^,]+}}, %[[V]] {
func.func @repeated_heads(%q: !heads, %v: tensor<2x2x2xf32>) -> !heads {
  %0 = nn.reshape %v {shape = [2, 1, 2, 2]} : (tensor<2x2x2xf32>) -> tensor<2x1x2x2xf32>
  %1 = nn.broadcast %0 {shape = [2, 2, 2, 2]} : (tensor<2x1x2x2xf32>) -> tensor<2x2x2x2xf32>
  %2 = nn.reshape %1 {shape = [4, 2, 2]} : (tensor<2x2x2x2xf32>) -> !heads
  %3 = nn.matmul %q, %q : (!heads, !heads) -> !heads
  %4 = nn.softmax %3 {axis = 2} : (!heads) -> !heads
  %5 = nn.matmul %4, %2 : (!heads, !heads) -> !heads
  return %5 : !heads
}

!split = tensor<2x2x2x2xf32>

// CHECK-LABEL: func @regrouped_for_the_mask(
// CHECK:      %[[Y:.+]] = nn.attention {{.*}} -> tensor<2x2x2x2xf32>
// CHECK-NEXT: nn.reshape %[[Y]] {shape = [4, 2, 2]}
func.func @regrouped_for_the_mask(%x: !heads, %bias: tensor<2x1x1x2xf32>) -> !heads {
  %0 = nn.matmul %x, %x : (!heads, !heads) -> !heads
  %1 = nn.reshape %0 {shape = [2, 2, 2, 2]} : (!heads) -> !split
  %2 = nn.map add %1, %bias : (!split, tensor<2x1x1x2xf32>) -> !split
  %3 = nn.reshape %2 {shape = [4, 2, 2]} : (!split) -> !heads
  %4 = nn.softmax %3 {axis = 2} : (!heads) -> !heads
  %5 = nn.matmul %4, %x : (!heads, !heads) -> !heads
  return %5 : !heads
}
