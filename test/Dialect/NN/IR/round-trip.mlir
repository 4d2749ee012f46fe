// The verifier compares each result type with the inferred one, so these also
// test shape inference.
// RUN: pantile-opt %s | pantile-opt | FileCheck %s
// RUN: pantile-opt %s --mlir-print-op-generic | pantile-opt | FileCheck %s

// CHECK: nn.directive "cpu" "layer1.*" "tile" ["row", "col"] [8, 4]
nn.directive "cpu" "layer1.*" "tile" ["row", "col"] [8, 4]

// CHECK-LABEL: func @sources(
// CHECK: nn.param "fc.weight" {init = #nn.init<normal, 0.000000e+00 : f64, 5.000000e-01 : f64>} : tensor<4x8xf32>
// CHECK: nn.param "bn.mean" {buffer} : tensor<4xf32>
// CHECK: nn.constant dense<[1, 2]> : tensor<2xui8>
// CHECK: nn.range {start = 3 : i64} : () -> tensor<5xi64>
func.func @sources() {
  %0 = nn.param "fc.weight" {init = #nn.init<normal, 0.0, 0.5>} : tensor<4x8xf32>
  %1 = nn.param "bn.mean" {buffer} : tensor<4xf32>
  %2 = nn.constant dense<[1, 2]> : tensor<2xui8>
  %3 = nn.range {start = 3} : () -> tensor<5xi64>
  return
}

// CHECK-LABEL: func @elementwise(
// CHECK-SAME: %[[X:.+]]: tensor<4x1xf32>, %[[Y:.+]]: tensor<8xf32>, %[[OK:.+]]: tensor<i1>
// CHECK: %[[LESS:.+]] = nn.map lt %[[X]], %[[Y]] : {{.*}} -> tensor<4x8xi1>
// CHECK: %[[LEAST:.+]] = nn.map select %[[LESS]], %[[X]], %[[Y]] : {{.*}} -> tensor<4x8xf32>
// CHECK: %[[CAST:.+]] = nn.cast %[[LEAST]] {to = bf16}
// CHECK: nn.copy %[[CAST]]
// CHECK: nn.check %[[OK]] : tensor<i1>
func.func @elementwise(%x: tensor<4x1xf32>, %y: tensor<8xf32>, %ok: tensor<i1>) {
  %0 = nn.map lt %x, %y : (tensor<4x1xf32>, tensor<8xf32>) -> tensor<4x8xi1>
  %1 = nn.map select %0, %x, %y : (tensor<4x8xi1>, tensor<4x1xf32>, tensor<8xf32>) -> tensor<4x8xf32>
  %2 = nn.cast %1 {to = bf16} : (tensor<4x8xf32>) -> tensor<4x8xbf16>
  %3 = nn.copy %2 : (tensor<4x8xbf16>) -> tensor<4x8xbf16>
  nn.check %ok : tensor<i1>
  return
}

// CHECK-LABEL: func @windows(
// CHECK-SAME: %[[X:.+]]: tensor<1x4x11xf32>, %[[W:.+]]: tensor<6x2x3xf32>
// CHECK: %[[CONV:.+]] = nn.conv %[[X]], %[[W]] {dilations = array<i64: 2>, groups = 2 : i64, pad_after = array<i64: 0>, pad_before = array<i64: 1>, strides = array<i64: 2>}
// CHECK: nn.conv_transpose %[[CONV]], %[[W]] {{.*}} -> tensor<1x2x9xf32>
// CHECK: nn.pool max %[[X]] {{.*}} window = array<i64: 3>} : {{.*}} -> tensor<1x4x6xf32>
func.func @windows(%x: tensor<1x4x11xf32>, %w: tensor<6x2x3xf32>) {
  %0 = nn.conv %x, %w {strides = array<i64: 2>, dilations = array<i64: 2>, groups = 2,
      pad_before = array<i64: 1>, pad_after = array<i64: 0>}
      : (tensor<1x4x11xf32>, tensor<6x2x3xf32>) -> tensor<1x6x4xf32>
  %1 = nn.conv_transpose %0, %w {strides = array<i64: 2>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: -1>}
      : (tensor<1x6x4xf32>, tensor<6x2x3xf32>) -> tensor<1x2x9xf32>
  %2 = nn.pool max %x {window = array<i64: 3>, strides = array<i64: 2>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: 1>}
      : (tensor<1x4x11xf32>) -> tensor<1x4x6xf32>
  return
}

// CHECK-LABEL: func @reductions(
// CHECK: %[[P:.+]] = nn.matmul {{.*}} -> tensor<2x5x4x3xf32>
// CHECK: nn.reduce product %[[P]] {axes = array<i64: 0, 2>} : {{.*}} -> tensor<5x3xf32>
// CHECK: nn.reduce min %[[P]] {axes = array<i64: 1>, keep_dims} : {{.*}} -> tensor<2x1x4x3xf32>
// CHECK: nn.softmax %[[P]] {axis = 3 : i64}
// CHECK: nn.normalize %[[P]] {axes = array<i64: 3>, center, epsilon = 5.000000e-01 : f64}
!product = tensor<2x5x4x3xf32>
func.func @reductions(%x: tensor<2x1x4x8xf32>, %w: tensor<5x8x3xf32>) {
  %0 = nn.matmul %x, %w : (tensor<2x1x4x8xf32>, tensor<5x8x3xf32>) -> !product
  %1 = nn.reduce product %0 {axes = array<i64: 0, 2>} : (!product) -> tensor<5x3xf32>
  %2 = nn.reduce min %0 {axes = array<i64: 1>, keep_dims} : (!product) -> tensor<2x1x4x3xf32>
  %3 = nn.softmax %0 {axis = 3} : (!product) -> !product
  %4 = nn.normalize %0 {axes = array<i64: 3>, epsilon = 0.5, center} : (!product) -> !product
  return
}

// CHECK-LABEL: func @index(
// CHECK:      nn.index max %{{.+}} {loops = ["i", "j"], maps = [#{{.+}}], reductions = [3]}
// CHECK-NEXT: ^bb0(%[[A:.+]]: tensor<f32>):
// CHECK-NEXT:   %[[ABS:.+]] = nn.map abs %[[A]]
// CHECK-NEXT:   nn.yield %[[ABS]] : tensor<f32>
func.func @index(%x: tensor<9xf32>) {
  %0 = nn.index max %x {loops = ["i", "j"], reductions = [3],
      maps = [affine_map<(i, j) -> (2 * i + j)>]} : (tensor<9xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<f32>):
    %b = nn.map abs %a : (tensor<f32>) -> tensor<f32>
    nn.yield %b : tensor<f32>
  }
  return
}

// CHECK-LABEL: func @movement(
// CHECK-SAME: %[[X:.+]]: tensor<2x3x4xf32>, %[[I:.+]]: tensor<5x6xi32>
// CHECK: nn.transpose %[[X]] {permutation = array<i64: 2, 0, 1>}
// CHECK: nn.reshape %[[X]] {shape = [6, 4]}
// CHECK: nn.broadcast %[[X]] {shape = [5, 2, 3, 4]}
// CHECK: nn.slice %[[X]] {axis = 2 : i64, size = 2 : i64, start = 3 : i64, step = -2 : i64}
// CHECK: nn.pad %[[X]] {after = array<i64: 0, 0, 2>, before = array<i64: 1, 0, 0>, value = 1.000000e+00 : f32}
// CHECK: nn.concat %[[X]], %[[X]] {axis = 1 : i64}
// CHECK: nn.gather %[[X]], %[[I]] {axis = 1 : i64}
!x = tensor<2x3x4xf32>
func.func @movement(%x: !x, %i: tensor<5x6xi32>) {
  %0 = nn.transpose %x {permutation = array<i64: 2, 0, 1>} : (!x) -> tensor<4x2x3xf32>
  %1 = nn.reshape %x {shape = [6, 4]} : (!x) -> tensor<6x4xf32>
  %2 = nn.broadcast %x {shape = [5, 2, 3, 4]} : (!x) -> tensor<5x2x3x4xf32>
  %3 = nn.slice %x {axis = 2, start = 3, size = 2, step = -2} : (!x) -> tensor<2x3x2xf32>
  %4 = nn.pad %x {before = array<i64: 1, 0, 0>, after = array<i64: 0, 0, 2>, value = 1.0 : f32}
      : (!x) -> tensor<3x3x6xf32>
  %5 = nn.concat %x, %x {axis = 1} : (!x, !x) -> tensor<2x6x4xf32>
  %6 = nn.gather %x, %i {axis = 1} : (!x, tensor<5x6xi32>) -> tensor<2x5x6x4xf32>
  return
}

// CHECK-LABEL: func @dynamic_sizes(
// CHECK-SAME: nn.symbols = [#nn.symbol<"N", 1, 8>, #nn.symbol<"T", 0, 64>]
// CHECK: nn.concat {{.*}} -> tensor<?xf32, [#nn.size<"N" in 1 to 8, "T" in 0 to 64 : s0 + s1>]>
// CHECK: nn.slice {{.*}} start = #nn.size<"N" in 1 to 8 : s0 - 1>
!n = tensor<?xf32, [#nn.size<"N" in 1 to 8 : s0>]>
!t = tensor<?xf32, [#nn.size<"T" in 0 to 64 : s0>]>
func.func @dynamic_sizes(%n: !n, %t: !t)
    attributes {nn.symbols = [#nn.symbol<"N", 1, 8>, #nn.symbol<"T", 0, 64>]} {
  %0 = nn.concat %t, %n {axis = 0}
      : (!t, !n) -> tensor<?xf32, [#nn.size<"N" in 1 to 8, "T" in 0 to 64 : s0 + s1>]>
  %1 = nn.slice %n {axis = 0, start = #nn.size<"N" in 1 to 8 : s0 - 1>, size = 1}
      : (!n) -> tensor<1xf32>
  return
}
