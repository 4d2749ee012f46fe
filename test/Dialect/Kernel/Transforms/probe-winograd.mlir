// RUN: pantile-opt %s --split-input-file --kernel-probe-winograd --mlir-elide-elementsattrs-if-larger=8 \
// RUN:   | FileCheck %s

// Both algorithms take one tile and the filter as the model computes it.
// CHECK-LABEL: func @model(
// CHECK:      func @{{.*}}probe{{.*}}() -> tensor<f32> {
// CHECK-NEXT: %[[W:.+]] = nn.param "w"
// CHECK-NEXT: %[[FILTER:.+]] = nn.map exp %[[W]]
// CHECK-NEXT: %[[TILE:.+]] = nn.constant {{.*}} : tensor<1x2x6x4xf32>
// CHECK-NEXT: %[[DIRECT:.+]] = nn.conv %[[TILE]], %[[FILTER]] {dilations = array<i64: 1, 1>, pad_after
// CHECK-NEXT: %[[FAST:.+]] = nn.conv %[[TILE]], %[[FILTER]] {{.*}}winograd<tile = [4, 2], taps = [3, 3]>
// CHECK:      %[[SCALE:.+]] = nn.map max
// CHECK:      nn.map sub %[[FAST]], %[[DIRECT]]
// CHECK:      %[[ERROR:.+]] = nn.map div %{{.+}}, %[[SCALE]]
// CHECK-NEXT: return %[[ERROR]]
!x = tensor<1x2x8x8xf32>
!w = tensor<2x2x3x3xf32>
#ones = array<i64: 1, 1>
func.func @model(%x: !x) -> !x {
  %w = nn.param "w" : !w
  %filter = nn.map exp %w : (!w) -> !w
  %0 = nn.conv %x, %filter {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones,
      kernel.to_winograd = #kernel.winograd<tile = [4, 2], taps = [3, 3]>} : (!x, !w) -> !x
  return %0 : !x
}

// -----

// One layer is direct, and the other's filter is not known yet.
// CHECK-LABEL: func @nothing_to_measure(
// CHECK-NOT: func @
!x = tensor<1x2x8x8xf32>
!w = tensor<2x2x3x3xf32>
#ones = array<i64: 1, 1>
func.func @nothing_to_measure(%x: !x, %filter: !w) -> !x {
  %w = nn.param "w" : !w
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> !x
  %1 = nn.conv %0, %filter {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones,
      kernel.to_winograd = #kernel.winograd<tile = [2, 2], taps = [3, 3]>} : (!x, !w) -> !x
  return %1 : !x
}
