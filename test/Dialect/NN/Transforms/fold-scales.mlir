// RUN: pantile-opt %s --nn-fold-scales | FileCheck %s

!x = tensor<1x2x8xf32>
!channels = tensor<2x1xf32>

// CHECK-LABEL: func @batch_norm(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK:      %[[W:.+]] = nn.param "w"
// CHECK:      %[[B:.+]] = nn.param "b"
// CHECK:      %[[S:.+]] = nn.param "s"
// CHECK:      %[[T:.+]] = nn.param "t"
// CHECK-NEXT: %[[COLUMN:.+]] = nn.reshape %[[S]] {shape = [2, 1, 1]}
// CHECK-NEXT: %[[WS:.+]] = nn.map mul %[[W]], %[[COLUMN]]
// CHECK-NEXT: %[[BS:.+]] = nn.map mul %[[B]], %[[S]]
// CHECK-NEXT: %[[SHIFT:.+]] = nn.map add %[[BS]], %[[T]]
// CHECK-NEXT: %[[CONV:.+]] = nn.conv %[[X]], %[[WS]]
// CHECK-NEXT: %[[Y:.+]] = nn.map add %[[CONV]], %[[SHIFT]]
// CHECK-NEXT: return %[[Y]]
func.func @batch_norm(%x: !x) -> !x {
  %w = nn.param "w" : tensor<2x2x1xf32>
  %0 = nn.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>} : (!x, tensor<2x2x1xf32>) -> !x
  %b = nn.param "b" : !channels
  %1 = nn.map add %0, %b : (!x, !channels) -> !x
  %s = nn.param "s" : !channels
  %2 = nn.map mul %s, %1 : (!channels, !x) -> !x
  %t = nn.param "t" : !channels
  %3 = nn.map add %2, %t : (!x, !channels) -> !x
  return %3 : !x
}

!m = tensor<4x4xf32>
!v = tensor<4xf32>

// CHECK-LABEL: func @matmul(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK:      %[[W:.+]] = nn.param "w"
// CHECK:      %[[S:.+]] = nn.param "s"
// CHECK-NEXT: %[[WS:.+]] = nn.map mul %[[W]], %[[S]]
// CHECK-NEXT: %[[Y:.+]] = nn.matmul %[[X]], %[[WS]]
// CHECK-NEXT: return %[[Y]]
func.func @matmul(%x: !m) -> !m {
  %w = nn.param "w" : !m
  %s = nn.param "s" : !v
  %0 = nn.matmul %x, %w : (!m, !m) -> !m
  %1 = nn.map mul %0, %s : (!m, !v) -> !m
  return %1 : !m
}

// CHECK-LABEL: func @scale_for_each_row(
// CHECK:      %[[PRODUCT:.+]] = nn.matmul
// CHECK-NEXT: nn.map mul %[[PRODUCT]]
func.func @scale_for_each_row(%x: !m) -> !m {
  %w = nn.param "w" : !m
  %s = nn.param "s" : tensor<4x1xf32>
  %0 = nn.matmul %x, %w : (!m, !m) -> !m
  %1 = nn.map mul %0, %s : (!m, tensor<4x1xf32>) -> !m
  return %1 : !m
}

// CHECK-LABEL: func @known_only_at_run_time(
// CHECK:      %[[FIRST:.+]] = nn.matmul
// CHECK-NEXT: nn.map mul %[[FIRST]]
// CHECK-NEXT: %[[SECOND:.+]] = nn.matmul
// CHECK-NEXT: nn.map mul %[[SECOND]]
func.func @known_only_at_run_time(%x: !m, %input: !v) -> !m {
  %w = nn.param "w" : !m
  %s = nn.param "s" : !v
  %0 = nn.matmul %x, %w : (!m, !m) -> !m
  %1 = nn.map mul %0, %input : (!m, !v) -> !m
  %2 = nn.matmul %1, %x : (!m, !m) -> !m
  %3 = nn.map mul %2, %s : (!m, !v) -> !m
  return %3 : !m
}

// CHECK-LABEL: func @second_user(
// CHECK:      %[[PRODUCT:.+]] = nn.matmul
// CHECK-NEXT: %[[SCALED:.+]] = nn.map mul %[[PRODUCT]]
// CHECK-NEXT: return %[[PRODUCT]], %[[SCALED]]
func.func @second_user(%x: !m) -> (!m, !m) {
  %w = nn.param "w" : !m
  %s = nn.param "s" : !v
  %0 = nn.matmul %x, %w : (!m, !m) -> !m
  %1 = nn.map mul %0, %s : (!m, !v) -> !m
  return %0, %1 : !m, !m
}
