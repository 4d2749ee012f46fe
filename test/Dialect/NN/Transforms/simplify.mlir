// RUN: pantile-opt %s --nn-simplify | FileCheck %s

!x = tensor<1x2x8xf32>
!w = tensor<2x2x3xf32>

// CHECK-LABEL: func @zero_padding_joins_conv(
// CHECK-SAME: %[[X:.+]]: tensor<1x2x4xf32>
// CHECK-NEXT: nn.conv %[[X]], {{.*}} pad_after = array<i64: 4>, pad_before = array<i64: 2>
func.func @zero_padding_joins_conv(%x: tensor<1x2x4xf32>, %w: !w) -> !x {
  %0 = nn.pad %x {before = array<i64: 0, 0, 1>, after = array<i64: 0, 0, 3>, value = 0.0 : f32}
      : (tensor<1x2x4xf32>) -> !x
  %1 = nn.conv %0, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: 1>} : (!x, !w) -> !x
  return %1 : !x
}

// CHECK-LABEL: func @other_padding_stays(
// CHECK: %[[ONES:.+]] = nn.pad
// CHECK: nn.conv %[[ONES]]
// CHECK: %[[CHANNELS:.+]] = nn.pad
// CHECK: nn.conv %[[CHANNELS]]
func.func @other_padding_stays(%short: tensor<1x2x4xf32>, %thin: tensor<1x1x8xf32>, %w: !w) -> (!x, !x) {
  %0 = nn.pad %short {before = array<i64: 0, 0, 1>, after = array<i64: 0, 0, 3>, value = 1.0 : f32}
      : (tensor<1x2x4xf32>) -> !x
  %1 = nn.conv %0, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: 1>} : (!x, !w) -> !x
  %2 = nn.pad %thin {before = array<i64: 0, 1, 0>, after = array<i64: 0, 0, 0>, value = 0.0 : f32}
      : (tensor<1x1x8xf32>) -> !x
  %3 = nn.conv %2, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: 1>} : (!x, !w) -> !x
  return %1, %3 : !x, !x
}

// CHECK-LABEL: func @only_unit_pool_goes(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK-NEXT: %[[POOL:.+]] = nn.pool max %[[X]] {{.*}} window = array<i64: 3>
// CHECK-NEXT: return %[[POOL]]
func.func @only_unit_pool_goes(%x: !x) -> !x {
  %0 = nn.pool max %x {window = array<i64: 1>, strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>} : (!x) -> !x
  %1 = nn.pool max %0 {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: 1>} : (!x) -> !x
  return %1 : !x
}

!flat = tensor<6x6xf32>
!split = tensor<2x3x6xf32>

// CHECK-LABEL: func @epilogue_moves_above_reshape(
// CHECK-SAME: %[[BIAS:[^ ]+]]: tensor<6xf32>
// CHECK-NEXT: %[[PRODUCT:.+]] = nn.matmul
// CHECK-NEXT: %[[SUM:.+]] = nn.map add %[[PRODUCT]], %[[BIAS]]
// CHECK-NEXT: %[[TANH:.+]] = nn.map tanh %[[SUM]]
// CHECK-NEXT: nn.reshape %[[TANH]] {shape = [2, 3, 6]}
func.func @epilogue_moves_above_reshape(%x: !flat, %bias: tensor<6xf32>) -> !split {
  %0 = nn.matmul %x, %x : (!flat, !flat) -> !flat
  %1 = nn.reshape %0 {shape = [2, 3, 6]} : (!flat) -> !split
  %2 = nn.map add %1, %bias : (!split, tensor<6xf32>) -> !split
  %3 = nn.map tanh %2 : (!split) -> !split
  return %3 : !split
}

// CHECK-LABEL: func @operand_needs_the_new_shape(
// CHECK:      %[[SPLIT:.+]] = nn.reshape
// CHECK-NEXT: nn.map add %[[SPLIT]]
func.func @operand_needs_the_new_shape(%x: !flat, %bias: tensor<3x1xf32>) -> !split {
  %0 = nn.matmul %x, %x : (!flat, !flat) -> !flat
  %1 = nn.reshape %0 {shape = [2, 3, 6]} : (!flat) -> !split
  %2 = nn.map add %1, %bias : (!split, tensor<3x1xf32>) -> !split
  return %2 : !split
}

// CHECK-LABEL: func @no_reduction_to_join(
// CHECK-NEXT: %[[SPLIT:.+]] = nn.reshape
// CHECK-NEXT: nn.map tanh %[[SPLIT]]
func.func @no_reduction_to_join(%x: !flat) -> !split {
  %0 = nn.reshape %x {shape = [2, 3, 6]} : (!flat) -> !split
  %1 = nn.map tanh %0 : (!split) -> !split
  return %1 : !split
}

// The sum can be the epilogue of only one of the products, and must settle.
// CHECK-LABEL: func @between_two_reshapes(
// CHECK:       nn.map add {{.*}} -> tensor<{{4x6|6x4}}xf32>
func.func @between_two_reshapes(%a: tensor<4x6xf32>, %b: tensor<6x4xf32>, %c: tensor<6x6xf32>) -> tensor<24xf32> {
  %p = nn.matmul %a, %c : (tensor<4x6xf32>, tensor<6x6xf32>) -> tensor<4x6xf32>
  %q = nn.matmul %c, %b : (tensor<6x6xf32>, tensor<6x4xf32>) -> tensor<6x4xf32>
  %x = nn.reshape %p {shape = [24]} : (tensor<4x6xf32>) -> tensor<24xf32>
  %y = nn.reshape %q {shape = [24]} : (tensor<6x4xf32>) -> tensor<24xf32>
  %sum = nn.map add %x, %y : (tensor<24xf32>, tensor<24xf32>) -> tensor<24xf32>
  return %sum : tensor<24xf32>
}
