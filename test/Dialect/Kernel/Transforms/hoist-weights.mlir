// RUN: pantile-opt %s --split-input-file --kernel-hoist-weights | FileCheck %s

// Prepared values are numbered by first use, and passed once.
// CHECK-LABEL: func @model(
// CHECK-SAME: %[[X:[^:]+]]: tensor<2xf32>,
// CHECK-SAME: %[[FIRST:[^:]+]]: tensor<2xf32> {kernel.layout = #kernel.layout<[1]>, kernel.prepared = 0 : i64},
// CHECK-SAME: %[[SECOND:[^:]+]]: tensor<2xf32> {kernel.layout = #kernel.layout<[1]>, kernel.prepared = 1 : i64})
// CHECK-NEXT: %[[A:.+]] = nn.map mul %[[X]], %[[FIRST]]
// CHECK-NEXT: %[[B:.+]] = nn.map add %[[A]], %[[SECOND]]
// CHECK-NEXT: nn.map sub %[[B]], %[[FIRST]]
// CHECK-LABEL: func @prepare(
// CHECK-SAME: %[[W:[^:]+]]: tensor<2xf32> {kernel.source = "w"},
// CHECK-SAME: %[[TABLE:[^:]+]]: tensor<2xf32> {kernel.source = dense<[1.000000e+00, 2.000000e+00]>
// CHECK-NEXT: %[[EXP:.+]] = nn.map exp %[[W]]
// CHECK-NEXT: %[[COPY:.+]] = nn.copy %[[TABLE]]
// CHECK-NEXT: return %[[COPY]], %[[EXP]]
!v = tensor<2xf32>
#dense = #kernel.layout<[1]>
func.func @model(%x: !v) -> !v {
  %w = nn.param "w" {kernel.layout = #dense} : !v
  %table = nn.constant {kernel.layout = #dense} dense<[1.0, 2.0]> : !v
  %exp = nn.map exp %w {kernel.layout = #dense} : (!v) -> !v
  %copy = nn.copy %table {kernel.layout = #dense} : (!v) -> !v
  %0 = nn.map mul %x, %copy : (!v, !v) -> !v
  %1 = nn.map add %0, %exp : (!v, !v) -> !v
  %2 = nn.map sub %1, %copy : (!v, !v) -> !v
  return %2 : !v
}

// -----

// CHECK-LABEL: func @splats_and_dynamic_sizes_stay(
// CHECK-NEXT: %[[TWO:.+]] = nn.constant dense<2>
// CHECK-NEXT: %[[N:.+]] = nn.range
// CHECK-NEXT: nn.map mul %[[N]], %[[TWO]]
// CHECK:      func @prepare() {
// CHECK-NEXT: return
func.func @splats_and_dynamic_sizes_stay() -> tensor<i64> {
  %two = nn.constant dense<2> : tensor<i64>
  %n = nn.range {start = #nn.size<"N" in 1 to 8 : s0>} : () -> tensor<i64>
  %0 = nn.map mul %n, %two : (tensor<i64>, tensor<i64>) -> tensor<i64>
  return %0 : tensor<i64>
}

// -----

// CHECK-LABEL: func @constant_result_is_still_written(
// CHECK-SAME: %[[W:[^:]+]]: tensor<2xf32> {{.*}}kernel.prepared = 0
// CHECK-NEXT: %[[Y:.+]] = nn.copy %[[W]]
// CHECK-NEXT: return %[[Y]]
!v = tensor<2xf32>
#dense = #kernel.layout<[1]>
func.func @constant_result_is_still_written() -> !v {
  %w = nn.param "w" {kernel.layout = #dense} : !v
  %0 = nn.copy %w {kernel.layout = #dense} : (!v) -> !v
  %1 = nn.copy %0 {kernel.layout = #dense} : (!v) -> !v
  return %1 : !v
}

// -----

// Equal work is done once, and a copy into another layout is not equal.
// CHECK-LABEL: func @first(
// CHECK-SAME: kernel.prepared = 0
// CHECK-LABEL: func @second(
// CHECK-SAME: kernel.prepared = 1 {{.*}}kernel.prepared = 0
// CHECK-LABEL: func @prepare(
// CHECK-SAME: %[[W:[^:]+]]: tensor<2x2xf32> {kernel.source = "w"})
// CHECK-NEXT: %[[ROWS:.+]] = nn.copy %[[W]] {{.*}}<[2, 1]>
// CHECK-NEXT: %[[COLUMNS:.+]] = nn.copy %[[W]] {{.*}}<[1, 2]>
// CHECK-NEXT: return %[[ROWS]], %[[COLUMNS]]
!m = tensor<2x2xf32>
#rows = #kernel.layout<[2, 1]>
func.func @first(%x: !m) -> !m {
  %w = nn.param "w" {kernel.layout = #rows} : !m
  %rows = nn.copy %w {kernel.layout = #rows} : (!m) -> !m
  %0 = nn.map mul %x, %rows : (!m, !m) -> !m
  return %0 : !m
}
func.func @second(%x: !m) -> !m {
  %w = nn.param "w" {kernel.layout = #rows} : !m
  %rows = nn.copy %w {kernel.layout = #rows} : (!m) -> !m
  %columns = nn.copy %w {kernel.layout = #kernel.layout<[1, 2]>} : (!m) -> !m
  %0 = nn.map mul %x, %columns : (!m, !m) -> !m
  %1 = nn.map add %0, %rows : (!m, !m) -> !m
  return %1 : !m
}
