// RUN: pantile-opt %s --kernel-assign-layouts | FileCheck %s

!v = tensor<8xf32>

// An eager result is written where it is computed, and read from there.
// CHECK-LABEL: func @eager(
// CHECK:       %[[EXP:.+]] = nn.map exp
// CHECK-NEXT:  %[[FIRST:.+]] = nn.copy %[[EXP]]
// CHECK-NEXT:  %[[NEG:.+]] = nn.map neg %[[FIRST]]
// CHECK-NEXT:  nn.check
// CHECK-NEXT:  %[[SECOND:.+]] = nn.copy %[[NEG]]
// CHECK-NEXT:  return %[[FIRST]], %[[SECOND]]
func.func @eager(%x: !v, %ok: tensor<i1>) -> (!v {nn.eager}, !v) {
  %a = nn.map exp %x : (!v) -> !v
  %b = nn.map neg %a : (!v) -> !v
  nn.check %ok : tensor<i1>
  return %a, %b : !v, !v
}

// CHECK-LABEL: func @parts(
// CHECK:       %[[EXP:.+]] = nn.map exp
// CHECK-NEXT:  nn.copy %[[EXP]]
// CHECK-NEXT:  nn.map neg
func.func @parts(%x: !v) -> tensor<16xf32> {
  %a = nn.map exp %x : (!v) -> !v
  %b = nn.map neg %x : (!v) -> !v
  %joined = nn.concat %a, %b {axis = 0} : (!v, !v) -> tensor<16xf32>
  return %joined : tensor<16xf32>
}
