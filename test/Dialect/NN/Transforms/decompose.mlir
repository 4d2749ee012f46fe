// RUN: pantile-opt %s --nn-decompose | FileCheck %s

!m = tensor<2x4xf32>

// CHECK-LABEL: func @softmax(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK: %[[MAX:.+]] = nn.reduce max %[[X]] {axes = array<i64: 1>, keep_dims}
// CHECK: %[[SUB:.+]] = nn.map sub %[[X]], %[[MAX]]
// CHECK: %[[EXP:.+]] = nn.map exp %[[SUB]]
// CHECK: %[[SUM:.+]] = nn.reduce sum %[[EXP]] {axes = array<i64: 1>, keep_dims}
// CHECK: %[[INVERSE:.+]] = nn.map div %{{.+}}, %[[SUM]]
// CHECK: %[[Y:.+]] = nn.map mul %[[EXP]], %[[INVERSE]]
// CHECK: return %[[Y]]
func.func @softmax(%x: !m) -> !m {
  %0 = nn.softmax %x {axis = 1} : (!m) -> !m
  return %0 : !m
}

// CHECK-LABEL: func @variance_is_taken_after_centring(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK: nn.reduce sum %[[X]]
// CHECK: %[[CENTRED:.+]] = nn.map sub %[[X]]
// CHECK: %[[SQUARE:.+]] = nn.map mul %[[CENTRED]], %[[CENTRED]]
// CHECK: nn.reduce sum %[[SQUARE]]
// CHECK: %[[EPSILON:.+]] = nn.constant dense<1.250000e-01>
// CHECK: %[[SAFE:.+]] = nn.map add %{{.+}}, %[[EPSILON]]
// CHECK: %[[ROOT:.+]] = nn.map sqrt %[[SAFE]]
// CHECK: %[[INVERSE:.+]] = nn.map div %{{.+}}, %[[ROOT]]
// CHECK: nn.map mul %[[CENTRED]], %[[INVERSE]]
func.func @variance_is_taken_after_centring(%x: !m) -> !m {
  %0 = nn.normalize %x {axes = array<i64: 1>, epsilon = 0.125, center} : (!m) -> !m
  return %0 : !m
}

// CHECK-LABEL: func @root_mean_square(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK-NEXT: nn.map mul %[[X]], %[[X]]
// CHECK-NOT:  nn.map sub
func.func @root_mean_square(%x: !m) -> !m {
  %0 = nn.normalize %x {axes = array<i64: 1>, epsilon = 0.125} : (!m) -> !m
  return %0 : !m
}

// Two phases of five channels, each with half of the taps, on the input as it is.
// CHECK-LABEL: func @conv_transpose(
// CHECK-SAME: %[[X:.+]]: tensor<1x3x8xf32>
// CHECK:     nn.conv %[[X]], {{.*}} strides = array<i64: 1>} : (tensor<1x3x8xf32>, tensor<10x3x2xf32>)
// CHECK-NOT: nn.conv
func.func @conv_transpose(%x: tensor<1x3x8xf32>, %w: tensor<3x5x4xf32>) -> tensor<1x5x16xf32> {
  %0 = nn.conv_transpose %x, %w {strides = array<i64: 2>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: 1>}
      : (tensor<1x3x8xf32>, tensor<3x5x4xf32>) -> tensor<1x5x16xf32>
  return %0 : tensor<1x5x16xf32>
}

// CHECK-LABEL: func @empty_operands(
// CHECK-SAME: %{{.+}}: tensor<2x0xf32>, %[[X:.+]]: tensor<2x4xf32>
// CHECK: %[[LOWEST:.+]] = nn.constant dense<0xFF800000>
// CHECK: %[[MAX:.+]] = nn.broadcast %[[LOWEST]] {shape = [2]}
// CHECK: %[[SEVEN:.+]] = nn.constant dense<7.000000e+00>
// CHECK: %[[PAD:.+]] = nn.broadcast %[[SEVEN]] {shape = [2, 4]}
// CHECK: return %[[MAX]], %[[PAD]], %[[X]]
func.func @empty_operands(%empty: tensor<2x0xf32>, %x: !m) -> (tensor<2xf32>, !m, !m) {
  %0 = nn.reduce max %empty {axes = array<i64: 1>} : (tensor<2x0xf32>) -> tensor<2xf32>
  %1 = nn.pad %empty {before = array<i64: 0, 1>, after = array<i64: 0, 3>, value = 7.0 : f32}
      : (tensor<2x0xf32>) -> !m
  %2 = nn.concat %empty, %x {axis = 1} : (tensor<2x0xf32>, !m) -> !m
  return %0, %1, %2 : tensor<2xf32>, !m, !m
}

// CHECK-LABEL: func @simple_ops_stay(
// CHECK-NEXT: nn.map sigmoid
// CHECK-NEXT: return
func.func @simple_ops_stay(%x: !m) -> !m {
  %0 = nn.map sigmoid %x : (!m) -> !m
  return %0 : !m
}
