// RUN: pantile-opt %s --cpu-narrow-weights | FileCheck %s --implicit-check-not=nn.cast

!w = tensor<1024x1024xf32>
!row = tensor<1x1024xf32>

// CHECK-LABEL: func @one_row(
// CHECK: %[[W:.+]] = nn.cast {{.*}} -> tensor<1024x1024xbf16>
// CHECK: nn.matmul %{{.+}}, %[[W]] {nn.sum_type = f32}
func.func @one_row(%x: !row) -> !row {
  %w = nn.param "w" {nn.exact_type = bf16} : !w
  %0 = nn.transpose %w {permutation = array<i64: 1, 0>} : (!w) -> !w
  %1 = nn.matmul %x, %0 : (!row, !w) -> !row
  return %1 : !row
}

// CHECK-LABEL: func @many_rows(
func.func @many_rows(%x: !w) -> !w {
  %w = nn.param "w" {nn.exact_type = bf16} : !w
  %0 = nn.matmul %x, %w : (!w, !w) -> !w
  return %0 : !w
}

// CHECK-LABEL: func @changed_weights(
func.func @changed_weights(%x: !row) -> !row {
  %w = nn.param "w" {nn.exact_type = bf16} : !w
  %0 = nn.map tanh %w : (!w) -> !w
  %1 = nn.matmul %x, %0 : (!row, !w) -> !row
  return %1 : !row
}
