// RUN: pantile-opt %s --nn-hoist-slices | FileCheck %s

!x = tensor<8x4xf32>
!row = tensor<1x4xf32>
!w = tensor<4x4xf32>

// Operands that do not vary along the axis stay whole.
// CHECK-LABEL: func @last_row(
// CHECK-SAME: %[[X:[^:]+]]: tensor<8x4xf32>, %[[W:[^:]+]]: tensor<4x4xf32>, %[[BIAS:[^:]+]]:
// CHECK-NEXT: %[[ROW:.+]] = nn.slice %[[X]] {axis = 0 : i64, size = 1 : i64, start = 7 : i64}
// CHECK-NEXT: %[[PRODUCT:.+]] = nn.matmul %[[ROW]], %[[W]]
// CHECK-NEXT: %[[Y:.+]] = nn.map add %[[PRODUCT]], %[[BIAS]]
// CHECK-NEXT: return %[[Y]]
func.func @last_row(%x: !x, %w: !w, %bias: !row) -> !row {
  %0 = nn.matmul %x, %w : (!x, !w) -> !x
  %1 = nn.map add %0, %bias : (!x, !row) -> !x
  %2 = nn.slice %1 {axis = 0, start = 7, size = 1} : (!x) -> !row
  return %2 : !row
}

// CHECK-LABEL: func @through_views(
// CHECK-NEXT: nn.slice %{{.+}} {axis = 0 : i64, size = 3 : i64, start = 1 : i64, step = 2 : i64}
// CHECK-NEXT: nn.reshape %{{.+}} {shape = [3, 2, 2]}
// CHECK-NEXT: nn.transpose
// CHECK-NEXT: return
func.func @through_views(%x: !x) -> tensor<2x3x2xf32> {
  %0 = nn.reshape %x {shape = [8, 2, 2]} : (!x) -> tensor<8x2x2xf32>
  %1 = nn.transpose %0 {permutation = array<i64: 1, 0, 2>} : (tensor<8x2x2xf32>) -> tensor<2x8x2xf32>
  %2 = nn.slice %1 {axis = 1, start = 1, size = 3, step = 2} : (tensor<2x8x2xf32>) -> tensor<2x3x2xf32>
  return %2 : tensor<2x3x2xf32>
}

// CHECK-LABEL: func @axis_is_regrouped(
// CHECK-NEXT: nn.reshape
// CHECK-NEXT: nn.slice
func.func @axis_is_regrouped(%x: !x) -> tensor<4x1xf32> {
  %0 = nn.reshape %x {shape = [4, 8]} : (!x) -> tensor<4x8xf32>
  %1 = nn.slice %0 {axis = 1, start = 0, size = 1} : (tensor<4x8xf32>) -> tensor<4x1xf32>
  return %1 : tensor<4x1xf32>
}

// CHECK-LABEL: func @other_rows_are_needed(
// CHECK-NEXT: nn.map exp
func.func @other_rows_are_needed(%x: !x) -> (!row, !row) {
  %0 = nn.map exp %x : (!x) -> !x
  %1 = nn.slice %0 {axis = 0, start = 0, size = 1} : (!x) -> !row
  %2 = nn.slice %0 {axis = 0, start = 7, size = 1} : (!x) -> !row
  return %1, %2 : !row, !row
}

// The last causal query sees every key, so no other query may become the last.
// CHECK-LABEL: func @causal(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: %[[LAST:.+]] = nn.slice %[[X]] {{.*}}start = 7
// CHECK-NEXT: nn.attention %[[LAST]], %[[X]], %[[X]]
// CHECK-NEXT: %[[ALL:.+]] = nn.attention %[[X]], %[[X]], %[[X]]
// CHECK-NEXT: nn.slice %[[ALL]] {{.*}}start = 6
func.func @causal(%x: !x) -> (!row, !row) {
  %0 = nn.attention %x, %x, %x {causal, scale = 1.0, fill = 0.0} : (!x, !x, !x) -> !x
  %1 = nn.slice %0 {axis = 0, start = 7, size = 1} : (!x) -> !row
  %2 = nn.attention %x, %x, %x {causal, scale = 1.0, fill = 0.0} : (!x, !x, !x) -> !x
  %3 = nn.slice %2 {axis = 0, start = 6, size = 1} : (!x) -> !row
  return %1, %3 : !row, !row
}
