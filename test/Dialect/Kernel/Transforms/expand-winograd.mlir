// RUN: pantile-opt %s --kernel-expand-winograd | FileCheck %s

!x = tensor<1x8x9x9xf32>
!w = tensor<16x8x3x3xf32>
!y = tensor<1x16x9x9xf32>
#ones = array<i64: 1, 1>

// Neither side of the tile divides the map.
// CHECK-LABEL: func @planned(
// CHECK-SAME: %[[X:.+]]: tensor<1x8x9x9xf32>, %[[W:.+]]: tensor<16x8x3x3xf32>
// CHECK: %[[FILTER:.+]] = nn.index sum %{{.+}}, %[[W]] {{.*}} reductions = [3, 3]} {{.*}} -> tensor<6x4x16x8xf32>
// CHECK: %[[TILES:.+]] = kernel.winograd_input %[[X]] {{.*}} pad_after = array<i64: 1, 1>, pad_before = array<i64: 1, 1>} {{.*}} -> tensor<6x4x1x8x3x5xf32>
// CHECK: %[[PRODUCTS:.+]] = nn.index sum %[[TILES]], %[[FILTER]] {{.*}} reductions = [8]} {{.*}} -> tensor<6x4x1x16x3x5xf32>
// CHECK: %[[Y:.+]] = kernel.winograd_output %[[PRODUCTS]] {{.*}}#kernel.request<fuse = 0>, size = [9, 9]
// CHECK-NEXT: return %[[Y]]
func.func @planned(%x: !x, %w: !w) -> !y {
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones,
      kernel.to_winograd = #kernel.winograd<tile = [4, 2], taps = [3, 3]>,
      kernel.request = #kernel.request<fuse = 0>} : (!x, !w) -> !y
  return %0 : !y
}

// CHECK-LABEL: func @strides_in_the_form(
// CHECK: kernel.winograd_input {{.*}} -> tensor<9x5x1x8x2x3xf32>
func.func @strides_in_the_form(%x: !x, %w: !w) -> tensor<1x16x5x5xf32> {
  %0 = nn.conv %x, %w {strides = array<i64: 2, 2>, dilations = #ones, pad_before = #ones, pad_after = #ones,
      kernel.to_winograd = #kernel.winograd<tile = [4, 2], taps = [3, 3], strides = [2, 2]>}
      : (!x, !w) -> tensor<1x16x5x5xf32>
  return %0 : tensor<1x16x5x5xf32>
}

// CHECK-LABEL: func @strides_become_channels(
// CHECK: %[[INPUT:.+]] = nn.reshape {{.*}} (tensor<1x8x2x2x6x6xf32>) -> tensor<1x32x6x6xf32>
// CHECK: nn.reshape {{.*}} (tensor<16x8x2x2x2x2xf32>) -> tensor<16x32x2x2xf32>
// CHECK: kernel.winograd_input %[[INPUT]] {{.*}} -> tensor<6x6x1x32x1x1xf32>
func.func @strides_become_channels(%x: !x, %w: !w) -> tensor<1x16x5x5xf32> {
  %0 = nn.conv %x, %w {strides = array<i64: 2, 2>, dilations = #ones, pad_before = #ones, pad_after = #ones,
      kernel.to_winograd = #kernel.winograd<tile = [5, 5], taps = [2, 2]>}
      : (!x, !w) -> tensor<1x16x5x5xf32>
  return %0 : tensor<1x16x5x5xf32>
}

// CHECK-LABEL: func @direct(
// CHECK-NEXT: nn.conv
// CHECK-NEXT: return
func.func @direct(%x: !x, %w: !w) -> !y {
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> !y
  return %0 : !y
}
