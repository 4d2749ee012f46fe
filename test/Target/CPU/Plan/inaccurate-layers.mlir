// RUN: pantile-opt %s --cpu-plan-algorithms="cpu=x86-64-v4 inaccurate=rough" | FileCheck %s

// CHECK-LABEL: func @only_the_named_layer_is_direct(
// CHECK-NOT: to_winograd
// CHECK:     %[[ROUGH:.+]] = nn.conv
// CHECK-NOT: to_winograd
// CHECK:     nn.conv %[[ROUGH]], {{.*}}to_winograd
!x = tensor<1x128x56x56xf32>
!w = tensor<128x128x3x3xf32>
#ones = array<i64: 1, 1>
func.func @only_the_named_layer_is_direct(%x: !x) -> !x {
  %w = nn.param "w" : !w
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> !x loc("rough")
  %1 = nn.conv %0, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> !x loc("smooth")
  return %1 : !x
}
