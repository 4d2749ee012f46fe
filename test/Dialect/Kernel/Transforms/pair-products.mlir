// RUN: pantile-opt %s --kernel-pair-products | FileCheck %s

!x = tensor<32x128xf32>
!w = tensor<128x256xf32>
!y = tensor<32x256xf32>

// Each step of the reduction takes three terms with two multiplications. A zero fills the last.
// CHECK-LABEL: func @paired(
// CHECK-NOT:     nn.matmul
// CHECK:         nn.index sum {{.*}} reductions = [43]} {{.*}} -> tensor<32x256xf32>
// CHECK-COUNT-2:   nn.map mul
// CHECK-NOT:       nn.map mul
// CHECK:           nn.yield
func.func @paired(%x: !x) -> !y {
  %w = nn.param "w" : !w
  %0 = nn.matmul %x, %w {kernel.paired} : (!x, !w) -> !y
  return %0 : !y
}

// CHECK-LABEL: func @plain(
// CHECK-NEXT:    nn.matmul
// CHECK-NEXT:    return
func.func @plain(%x: !x, %w: !w) -> !y {
  %0 = nn.matmul %x, %w : (!x, !w) -> !y
  return %0 : !y
}
