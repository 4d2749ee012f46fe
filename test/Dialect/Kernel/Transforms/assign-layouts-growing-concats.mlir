// RUN: pantile-opt %s --kernel-assign-layouts | FileCheck %s

!part = tensor<4x8xf32>

// The first has the strides of the second, which copies only its new part.
// CHECK-LABEL: func @same_first_parts(
// CHECK: %[[TWO:.+]] = nn.concat {{.*}}#kernel.layout<[24, 1]>
// CHECK: %[[NEW:.+]] = nn.copy {{.*}}#kernel.layout<[24, 1] + 16>
// CHECK: nn.concat %[[TWO]], %[[NEW]] {{.*}}in_place
// CHECK-NOT: in_place
func.func @same_first_parts(%a: !part, %b: !part, %c: !part)
    -> (tensor<4x16xf32>, tensor<4x24xf32>, tensor<4x32xf32>) {
  %0 = nn.concat %a, %b {axis = 1} : (!part, !part) -> tensor<4x16xf32>
  %1 = nn.concat %a, %b, %c {axis = 1} : (!part, !part, !part) -> tensor<4x24xf32>
  %2 = nn.concat %a, %c, %b, %b {axis = 1} : (!part, !part, !part, !part) -> tensor<4x32xf32>
  return %0, %1, %2 : tensor<4x16xf32>, tensor<4x24xf32>, tensor<4x32xf32>
}
