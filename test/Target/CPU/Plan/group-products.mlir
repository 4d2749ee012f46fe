// RUN: pantile-opt %s --cpu-group-products=cpu=znver4 | FileCheck %s
// RUN: pantile-opt %s --cpu-group-products=cpu=x86-64-v3 | FileCheck %s --check-prefix=AVX2

#ones = array<i64: 1, 1>

// Ten terms are three groups of four, with two zeros, or five pairs.
// CHECK-LABEL: func @bytes(
// CHECK:       nn.index sum {{.*}}kernel.dot = 1 {{.*}}nn.padding = array<i64: 0, 0, 0, 2>, reductions = [3, 4]
// CHECK-SAME:    (tensor<6x10xui8>, tensor<3x4x16xi8>) -> tensor<6x16xi32>
// AVX2-LABEL:  func @bytes(
// AVX2:        nn.index sum {{.*}} (tensor<6x10xi16>, tensor<5x2x16xi16>) -> tensor<6x16xi32>
func.func @bytes(%x: tensor<6x10xui8>) -> tensor<6x16xi32> {
  %w = nn.param "w" : tensor<10x16xi8>
  %0 = nn.matmul %x, %w {nn.sum_type = i32} : (tensor<6x10xui8>, tensor<10x16xi8>) -> tensor<6x16xi32>
  return %0 : tensor<6x16xi32>
}

// One channel is grouped along the rows of its window, and keeps its padding.
// CHECK-LABEL: func @image(
// CHECK:       nn.index sum {{.*}}nn.pad_value = 200 : ui8, nn.padding = array<i64: 0, 0, 1, 1, 0, 0, 1, 2>, reductions = [1, 3, 1, 4]
// AVX2-LABEL:  func @image(
// AVX2:        nn.pad_value = 200 : i16
func.func @image(%x: tensor<1x1x8x8xui8>) -> tensor<1x16x8x8xi32> {
  %w = nn.param "w" : tensor<16x1x3x3xi8>
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones, nn.sum_type = i32, nn.pad_value = 200 : ui8}
      : (tensor<1x1x8x8xui8>, tensor<16x1x3x3xi8>) -> tensor<1x16x8x8xi32>
  return %0 : tensor<1x16x8x8xi32>
}

// CHECK-LABEL: func @depthwise(
// CHECK:       nn.conv
func.func @depthwise(%x: tensor<1x16x8x8xui8>) -> tensor<1x16x8x8xi32> {
  %w = nn.param "w" : tensor<16x1x3x3xi8>
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones, groups = 16, nn.sum_type = i32}
      : (tensor<1x16x8x8xui8>, tensor<16x1x3x3xi8>) -> tensor<1x16x8x8xi32>
  return %0 : tensor<1x16x8x8xi32>
}

// CHECK-LABEL: func @halves(
// CHECK:       nn.index sum {{.*}} (tensor<6x10xbf16>, tensor<5x2x16xbf16>) -> tensor<6x16xf32>
// AVX2-LABEL:  func @halves(
// AVX2:        nn.matmul
func.func @halves(%x: tensor<6x10xbf16>) -> tensor<6x16xf32> {
  %w = nn.param "w" : tensor<10x16xbf16>
  %0 = nn.matmul %x, %w {nn.sum_type = f32} : (tensor<6x10xbf16>, tensor<10x16xbf16>) -> tensor<6x16xf32>
  return %0 : tensor<6x16xf32>
}
