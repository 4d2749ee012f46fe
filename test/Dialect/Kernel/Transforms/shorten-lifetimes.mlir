// RUN: pantile-opt %s --kernel-shorten-lifetimes | FileCheck %s

!m = tensor<8x8xf32>

// CHECK-LABEL: func @from_one_tensor(
// CHECK-SAME:    %[[X:.+]]: tensor
// CHECK:       %[[FIRST:.+]] = nn.map exp %[[X]]
// CHECK:       nn.map neg %[[FIRST]]
// CHECK:       %[[P:.+]] = nn.matmul
// CHECK:       %[[AGAIN:.+]] = nn.map exp %[[X]]
// CHECK:       nn.map mul %[[P]], %[[AGAIN]]
func.func @from_one_tensor(%x: !m) -> !m {
  %e = nn.map exp %x : (!m) -> !m
  %y = nn.map neg %e : (!m) -> !m
  %p = nn.matmul %y, %y : (!m, !m) -> !m
  %g = nn.map mul %p, %e : (!m, !m) -> !m
  return %g : !m
}

// Computing it again would take two loads in place of one.
// CHECK-LABEL: func @from_two_tensors(
// CHECK:       nn.map sub
// CHECK-NOT:   nn.map sub
func.func @from_two_tensors(%x: !m, %z: !m) -> !m {
  %e = nn.map sub %x, %z : (!m, !m) -> !m
  %y = nn.map neg %e : (!m) -> !m
  %p = nn.matmul %y, %y : (!m, !m) -> !m
  %g = nn.map mul %p, %e : (!m, !m) -> !m
  return %g : !m
}

// CHECK-LABEL: func @running_sum(
// CHECK:       nn.map add {{.*}}fuse = 0
// CHECK-NOT:   fuse
func.func @running_sum(%x: !m, %z: !m) -> !m {
  %a = nn.matmul %x, %x : (!m, !m) -> !m
  %first = nn.map add %a, %z : (!m, !m) -> !m
  %b = nn.matmul %z, %z : (!m, !m) -> !m
  %second = nn.map add %first, %b : (!m, !m) -> !m
  %third = nn.map add %second, %x : (!m, !m) -> !m
  return %third : !m
}
