// RUN: pantile-opt %s --nn-quantize=precision=int8 | FileCheck %s --implicit-check-not=nn.range --implicit-check-not=nn.precision
// RUN: pantile-opt %s --nn-quantize=precision=bf16 | FileCheck %s --check-prefix=BF16
// RUN: pantile-opt %s --nn-quantize=precision=int4 | FileCheck %s --check-prefix=INT4
// RUN: pantile-opt %s --nn-quantize="precision=int4 packs-int4=false" | FileCheck %s --check-prefix=HALF
// RUN: not pantile-opt %s --nn-quantize=precision=int3 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown precision 'int3'

!image = tensor<1x4x6x6xf32>
!filter = tensor<4x4x3x3xf32>
#ones = array<i64: 1, 1>

// The input spans -1 to 4.1, so its zero is code 50. The ReLU becomes the lower
// bound of the codes, and pooling and the residual both take those.
// CHECK-LABEL: func @residual(
// CHECK:       %[[X:.+]] = nn.cast {{.*}} {to = ui8}
// CHECK:       nn.conv %[[X]], {{.*}}nn.pad_value = 50 : ui8, nn.sum_type = i32
// CHECK-SAME:    (tensor<1x4x6x6xui8>, tensor<4x4x3x3xi8>) -> tensor<1x4x6x6xi32>
// CHECK:       nn.map mul {{.*}} {nn.exact} : (tensor<1x4x6x6xf32>
// CHECK-NEXT:  nn.map add
// CHECK-NEXT:  nn.constant dense<0.000000e+00>
// CHECK-NEXT:  nn.map max
// CHECK-NEXT:  nn.constant dense<2.550000e+02>
// CHECK-NEXT:  nn.map min
// CHECK-NEXT:  %[[RELU:.+]] = nn.cast {{.*}} {to = ui8}
// CHECK-NEXT:  %[[POOLED:.+]] = nn.pool max %[[RELU]]
// CHECK:       nn.conv %[[POOLED]], {{.*}}>, nn.sum_type = i32
// CHECK:       nn.cast %[[POOLED]] {to = f32}
// BF16-LABEL:  func @residual(
// BF16-COUNT-2: nn.conv {{.*}} (tensor<1x4x6x6xbf16>, tensor<4x4x3x3xbf16>) -> tensor<1x4x6x6xf32>
// INT4-LABEL:  func @residual(
// INT4-NOT:    nn.cast
func.func @residual(%x: !image {nn.range = array<f32: -1.0, 4.1>}) -> !image {
  %w = nn.param "w" : !filter
  %zero = nn.constant dense<0.0> : tensor<f32>
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones} : (!image, !filter) -> !image
  %1 = nn.map max %0, %zero : (!image, tensor<f32>) -> !image
  %2 = nn.pool max %1 {window = array<i64: 3, 3>, strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones, nn.range = array<f32: 0.0, 6.0>} : (!image) -> !image
  %3 = nn.conv %2, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones} : (!image, !filter) -> !image
  %4 = nn.map add %3, %2 : (!image, !image) -> !image
  return %4 : !image
}

!m = tensor<32x32xf32>

// Without a range only the weight is narrow. A product without a weight, and one
// that a schedule keeps, stay as they are.
// CHECK-LABEL: func @weights(
// CHECK:       nn.matmul {{.*}} (tensor<32x32xf32>, tensor<32x32xi8>) -> tensor<32x32xf32>
// CHECK-COUNT-2: nn.matmul {{.*}} (tensor<32x32xf32>, tensor<32x32xf32>)
// HALF-LABEL:  func @weights(
// HALF:        nn.index sum {{.*}}x1x32xf32>, tensor<1x32x32xi8>, tensor<1x32xbf16>)
// INT4-LABEL:  func @weights(
// INT4:        nn.index sum {{.*}} (tensor<1x32xbf16>, tensor<1x4x32xi32>,
// INT4-COUNT-2: nn.matmul {{.*}} (tensor<32x32xf32>, tensor<32x32xf32>)
func.func @weights(%x: !m) -> !m {
  %w = nn.param "w" : !m
  %0 = nn.matmul %x, %w : (!m, !m) -> !m
  %1 = nn.matmul %0, %0 : (!m, !m) -> !m
  %2 = nn.matmul %1, %w {nn.precision = "f32"} : (!m, !m) -> !m
  return %2 : !m
}

!half = tensor<32x16xf32>

// CHECK-LABEL: func @unlike_parts(
// CHECK-NOT:   ui8
// CHECK:       return
func.func @unlike_parts(%a: !half {nn.range = array<f32: 0.0, 640.0>}, %b: !half {nn.range = array<f32: 0.0, 1.0>}) -> !m {
  %w = nn.param "w" : !m
  %0 = nn.concat %a, %b {axis = 1, nn.range = array<f32: 0.0, 640.0>} : (!half, !half) -> !m
  %1 = nn.matmul %0, %w : (!m, !m) -> !m
  return %1 : !m
}

// CHECK-LABEL: func @like_parts(
// CHECK:       nn.concat {{.*}} -> tensor<32x32xui8>
func.func @like_parts(%a: !half {nn.range = array<f32: 0.0, 3.0>}, %b: !half {nn.range = array<f32: 0.0, 1.0>}) -> !m {
  %w = nn.param "w" : !m
  %0 = nn.concat %a, %b {axis = 1, nn.range = array<f32: 0.0, 3.0>} : (!half, !half) -> !m
  %1 = nn.matmul %0, %w : (!m, !m) -> !m
  return %1 : !m
}
