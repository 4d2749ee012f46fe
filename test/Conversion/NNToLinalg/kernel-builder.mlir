// The loop nest and the scalar code of each kind of op.
// RUN: pantile-opt %s --split-input-file --convert-nn-to-linalg --mlir-print-local-scope | FileCheck %s

// A kernel always ends in an elementwise op, here a copy.
// CHECK-LABEL: func @conv(
// CHECK: %[[PADDED:.+]] = tensor.pad %{{.+}} low[0, 0, 1] high[0, 0, 2]
// CHECK: %[[ZEROS:.+]] = linalg.fill
// CHECK: %[[SUM:.+]] = linalg.generic
// CHECK-SAME: -> (d0, d3, d2 * 2 + d4 * 3)>, {{.*}} -> (d1, d3, d4)>, {{.*}} -> (d0, d1, d2)>
// CHECK-SAME: ins(%[[PADDED]], {{.*}} outs(%[[ZEROS]] :
// CHECK-NEXT: ^bb0(%[[X:.+]]: f32, %[[W:.+]]: f32, %[[TOTAL:.+]]: f32):
// CHECK-NEXT:   %[[PRODUCT:.+]] = arith.mulf %[[X]], %[[W]] fastmath<contract>
// CHECK-NEXT:   arith.addf %[[TOTAL]], %[[PRODUCT]] fastmath<contract>
// CHECK: %[[COPY:.+]] = linalg.generic {{.*}} ins(%[[SUM]] :
// CHECK: kernel.commit %[[COPY]]
func.func @conv(%x: tensor<2x3x8xf32>, %w: tensor<5x3x2xf32>) -> tensor<2x5x4xf32> {
  %0 = nn.conv %x, %w {strides = array<i64: 2>, dilations = array<i64: 3>,
      pad_before = array<i64: 1>, pad_after = array<i64: 2>, kernel.layout = #kernel.layout<[20, 4, 1]>}
      : (tensor<2x3x8xf32>, tensor<5x3x2xf32>) -> tensor<2x5x4xf32>
  return %0 : tensor<2x5x4xf32>
}

// -----

// Padding never wins, NaN does, and an empty tensor gives the window its size.
// CHECK-LABEL: func @max_pool(
// CHECK: %[[LOWEST:.+]] = arith.constant 0xFF800000 : f32
// CHECK: tensor.yield %[[LOWEST]]
// CHECK: %[[WINDOW:.+]] = tensor.empty() : tensor<3xf32>
// CHECK: linalg.generic {{.*}} ins(%{{.+}}, %[[WINDOW]] :
// CHECK: arith.maximumf %{{.+}} fastmath<nsz> : f32
func.func @max_pool(%x: tensor<1x2x8xf32>) -> tensor<1x2x8xf32> {
  %0 = nn.pool max %x {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: 1>, kernel.layout = #kernel.layout<[16, 8, 1]>}
      : (tensor<1x2x8xf32>) -> tensor<1x2x8xf32>
  return %0 : tensor<1x2x8xf32>
}

// -----

// CHECK-LABEL: func @gather_clamps(
// CHECK: %[[TABLE:.+]] = kernel.view {{.*}} to tensor<10xf32>
// CHECK: linalg.generic
// CHECK: %[[LAST:.+]] = arith.constant 9 : index
// CHECK: %[[INSIDE:.+]] = arith.minui %{{.+}}, %[[LAST]]
// CHECK: tensor.extract %[[TABLE]][%[[INSIDE]]]
func.func @gather_clamps(%table: tensor<10xf32>, %i: tensor<4xi64>) -> tensor<4xf32> {
  %0 = nn.gather %table, %i {axis = 0, kernel.layout = #kernel.layout<[1]>}
      : (tensor<10xf32>, tensor<4xi64>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// Storage has no sign, and a byte for each boolean. Splats are not loaded.
// CHECK-LABEL: func @unsigned_comparison(%{{[^,]+}}: memref<4xi16>, %{{[^,]+}}: memref<4xi8>
// CHECK:      ^bb0(%[[X:.+]]: i16, %{{.+}}: i8):
// CHECK-NEXT: %[[LIMIT:.+]] = arith.constant 7 : i16
// CHECK-NEXT: %[[LESS:.+]] = arith.cmpi ult, %[[X]], %[[LIMIT]]
// CHECK-NEXT: arith.extui %[[LESS]] : i1 to i8
func.func @unsigned_comparison(%x: tensor<4xui16>) -> tensor<4xi1> {
  %limit = nn.constant dense<7> : tensor<ui16>
  %0 = nn.map lt %x, %limit {kernel.layout = #kernel.layout<[1]>}
      : (tensor<4xui16>, tensor<ui16>) -> tensor<4xi1>
  return %0 : tensor<4xi1>
}

// -----

// CHECK-LABEL: func @division_cannot_trap(
// CHECK: ^bb0(%[[X:.+]]: i32, %[[Y:.+]]: i32, %{{.+}}: i32):
// CHECK: %[[TRAPS:.+]] = arith.ori
// CHECK: %[[SAFE:.+]] = arith.select %[[TRAPS]], %c1_i32, %[[Y]]
// CHECK: arith.divsi %[[X]], %[[SAFE]]
!v = tensor<4xi32>
func.func @division_cannot_trap(%x: !v, %y: !v) -> !v {
  %0 = nn.map div %x, %y {kernel.layout = #kernel.layout<[1]>} : (!v, !v) -> !v
  return %0 : !v
}

// -----

// CHECK-LABEL: func @narrow_floats_round_once(
// CHECK:      %[[WIDE:.+]] = arith.extf %{{.+}} : bf16 to f32
// CHECK-NEXT: %[[ROOT:.+]] = math.sqrt %[[WIDE]]
// CHECK-NEXT: arith.truncf %[[ROOT]] : f32 to bf16
!v = tensor<4xbf16>
func.func @narrow_floats_round_once(%x: !v) -> !v {
  %0 = nn.map sqrt %x {kernel.layout = #kernel.layout<[1]>} : (!v) -> !v
  return %0 : !v
}
