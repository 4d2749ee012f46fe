// Only choices that any sound cost model makes are checked.
// RUN: pantile-opt %s --cpu-plan-algorithms=cpu=x86-64-v4 | FileCheck %s --implicit-check-not=to_winograd
// RUN: pantile-opt %s --cpu-plan-algorithms=cpu=x86-64-v3 | FileCheck %s --implicit-check-not=to_winograd
// RUN: not pantile-opt %s --cpu-plan-algorithms=cpu=znver44 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown CPU 'znver44'; pantile compiles for x86-64, such as 'znver4'

!x = tensor<1x128x56x56xf32>
!w = tensor<128x128x3x3xf32>
#zeros = array<i64: 0, 0>
#ones = array<i64: 1, 1>

// CHECK-LABEL: func @large_3x3(
// CHECK: nn.conv {{.*}}kernel.to_winograd = #kernel.winograd<tile = [{{.+}}], taps = [3, 3]>
func.func @large_3x3(%x: !x) -> !x {
  %w = nn.param "w" : !w
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> !x
  return %0 : !x
}

// CHECK-LABEL: func @pointwise(
func.func @pointwise(%x: !x) -> !x {
  %w = nn.param "w" : tensor<128x128x1x1xf32>
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #zeros, pad_after = #zeros}
      : (!x, tensor<128x128x1x1xf32>) -> !x
  return %0 : !x
}

// CHECK-LABEL: func @strided(
func.func @strided(%x: !x) -> tensor<1x128x28x28xf32> {
  %w = nn.param "w" : !w
  %0 = nn.conv %x, %w {strides = array<i64: 2, 2>, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> tensor<1x128x28x28xf32>
  return %0 : tensor<1x128x28x28xf32>
}

// CHECK-LABEL: func @filter_is_an_input(
func.func @filter_is_an_input(%x: !x, %w: !w) -> !x {
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> !x
  return %0 : !x
}

// Whoever shapes the loops means those of the direct algorithm.
// CHECK-LABEL: func @requests(
// CHECK: nn.conv {{.*}}#kernel.request<winograd = 0>
// CHECK: nn.conv {{.*}}#kernel.request<order = [2, 3]>
// CHECK: nn.conv {{.*}}kernel.to_winograd = #kernel.winograd<tile = [2, 2], taps = [3, 3]>
func.func @requests(%x: !x) -> !x {
  %w = nn.param "w" : !w
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones,
      kernel.request = #kernel.request<winograd = 0>} : (!x, !w) -> !x
  %1 = nn.conv %0, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones,
      kernel.request = #kernel.request<order = [2, 3]>} : (!x, !w) -> !x
  %2 = nn.conv %1, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones,
      kernel.request = #kernel.request<winograd = 2>} : (!x, !w) -> !x
  return %2 : !x
}
