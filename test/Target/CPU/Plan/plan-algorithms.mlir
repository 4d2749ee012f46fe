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
// CHECK: kernel.to_winograd = #kernel.winograd<tile = [{{.+}}], taps = [3, 3], strides = [2, 2]>
func.func @strided(%x: !x) -> tensor<1x128x28x28xf32> {
  %w = nn.param "w" : !w
  %0 = nn.conv %x, %w {strides = array<i64: 2, 2>, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> tensor<1x128x28x28xf32>
  return %0 : tensor<1x128x28x28xf32>
}

// Three channels are too few to pay for a transform at each offset.
// CHECK-LABEL: func @strides_become_channels(
// CHECK: kernel.to_winograd = #kernel.winograd<tile = [{{.+}}], taps = [3, 3]>
func.func @strides_become_channels(%x: tensor<1x3x227x227xf32>) -> tensor<1x96x55x55xf32> {
  %w = nn.param "w" : tensor<96x3x11x11xf32>
  %0 = nn.conv %x, %w {strides = array<i64: 4, 4>, dilations = #ones, pad_before = #zeros, pad_after = #zeros}
      : (tensor<1x3x227x227xf32>, tensor<96x3x11x11xf32>) -> tensor<1x96x55x55xf32>
  return %0 : tensor<1x96x55x55xf32>
}

// CHECK-LABEL: func @one_dimension(
// CHECK: kernel.to_winograd = #kernel.winograd<tile = [1, {{.+}}], taps = [1, 3]>
func.func @one_dimension(%x: tensor<1x256x1000xf32>) -> tensor<1x256x1000xf32> {
  %w = nn.param "w" : tensor<256x256x3xf32>
  %0 = nn.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
                       pad_before = array<i64: 1>, pad_after = array<i64: 1>}
      : (tensor<1x256x1000xf32>, tensor<256x256x3xf32>) -> tensor<1x256x1000xf32>
  return %0 : tensor<1x256x1000xf32>
}

// CHECK-LABEL: func @depthwise(
func.func @depthwise(%x: !x) -> !x {
  %w = nn.param "w" : tensor<128x1x3x3xf32>
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones,
                       groups = 128} : (!x, tensor<128x1x3x3xf32>) -> !x
  return %0 : !x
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
