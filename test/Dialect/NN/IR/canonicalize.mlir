// RUN: pantile-opt %s --canonicalize | FileCheck %s

!s = tensor<f32>
!v = tensor<4xf32>
!m = tensor<3x4xf32>

// CHECK-LABEL: func @ops_that_do_nothing(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK-NEXT: return %[[X]]
func.func @ops_that_do_nothing(%x: !v) -> !v {
  %0 = nn.cast %x {to = f32} : (!v) -> !v
  %1 = nn.pad %0 {before = array<i64: 0>, after = array<i64: 0>, value = 1.0 : f32} : (!v) -> !v
  %2 = nn.reshape %1 {shape = [4]} : (!v) -> !v
  %3 = nn.broadcast %2 {shape = [4]} : (!v) -> !v
  %4 = nn.slice %3 {axis = 0, start = 0, size = 4} : (!v) -> !v
  %5 = nn.concat %4 {axis = 0} : (!v) -> !v
  %6 = nn.transpose %5 {permutation = array<i64: 0>} : (!v) -> !v
  return %6 : !v
}

// CHECK-LABEL: func @same_type_is_not_enough(
// CHECK-NEXT: nn.slice
// CHECK-NEXT: nn.transpose
// CHECK-NEXT: nn.cast
// CHECK-NEXT: nn.cast
// CHECK-NEXT: nn.copy
!square = tensor<2x2xf32>
func.func @same_type_is_not_enough(%x: !square) -> !square {
  %0 = nn.slice %x {axis = 0, start = 1, size = 2, step = -1} : (!square) -> !square
  %1 = nn.transpose %0 {permutation = array<i64: 1, 0>} : (!square) -> !square
  %2 = nn.cast %1 {to = f16} : (!square) -> tensor<2x2xf16>
  %3 = nn.cast %2 {to = f32} : (tensor<2x2xf16>) -> !square
  %4 = nn.copy %3 : (!square) -> !square
  return %4 : !square
}

// CHECK-LABEL: func @chains(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK-NEXT: %[[R:.+]] = nn.reshape %[[X]] {shape = [3, 4]}
// CHECK-NEXT: %[[B:.+]] = nn.broadcast %[[R]] {shape = [2, 3, 4]}
// CHECK-NEXT: %[[T:.+]] = nn.transpose %[[B]] {permutation = array<i64: 1, 2, 0>}
// CHECK-NEXT: return %[[T]]
func.func @chains(%x: tensor<12xf32>) -> tensor<3x4x2xf32> {
  %0 = nn.reshape %x {shape = [2, 6]} : (tensor<12xf32>) -> tensor<2x6xf32>
  %1 = nn.reshape %0 {shape = [3, 4]} : (tensor<2x6xf32>) -> !m
  %2 = nn.broadcast %1 {shape = [1, 3, 4]} : (!m) -> tensor<1x3x4xf32>
  %3 = nn.broadcast %2 {shape = [2, 3, 4]} : (tensor<1x3x4xf32>) -> tensor<2x3x4xf32>
  %4 = nn.transpose %3 {permutation = array<i64: 1, 0, 2>} : (tensor<2x3x4xf32>) -> tensor<3x2x4xf32>
  %5 = nn.transpose %4 {permutation = array<i64: 0, 2, 1>} : (tensor<3x2x4xf32>) -> tensor<3x4x2xf32>
  return %5 : tensor<3x4x2xf32>
}

// CHECK-LABEL: func @identities(
// CHECK-SAME: %[[X:.+]]: tensor
// CHECK-NEXT: return %[[X]]
func.func @identities(%x: !v) -> !v {
  %zero = nn.constant dense<0.0> : !s
  %one = nn.constant dense<1.0> : !s
  %0 = nn.map add %x, %zero : (!v, !s) -> !v
  %1 = nn.map add %zero, %0 : (!s, !v) -> !v
  %2 = nn.map sub %1, %zero : (!v, !s) -> !v
  %3 = nn.map mul %2, %one : (!v, !s) -> !v
  %4 = nn.map mul %one, %3 : (!s, !v) -> !v
  %5 = nn.map div %4, %one : (!v, !s) -> !v
  %6 = nn.map pow %5, %one : (!v, !s) -> !v
  return %6 : !v
}

// Zero times infinity is NaN, so the product stays too.
// CHECK-LABEL: func @not_identities(
// CHECK: nn.map sub
// CHECK: nn.map div
// CHECK: nn.map mul
func.func @not_identities(%x: !v) -> !v {
  %zero = nn.constant dense<0.0> : !s
  %one = nn.constant dense<1.0> : !s
  %0 = nn.map sub %zero, %x : (!s, !v) -> !v
  %1 = nn.map div %one, %0 : (!s, !v) -> !v
  %2 = nn.map mul %1, %zero : (!v, !s) -> !v
  return %2 : !v
}

// CHECK-LABEL: func @identity_that_broadcasts(
// CHECK-SAME: %[[X:.+]]: tensor<4xf32>
// CHECK-NEXT: nn.broadcast %[[X]] {shape = [3, 4]}
func.func @identity_that_broadcasts(%x: !v) -> !m {
  %zeros = nn.constant dense<0.0> : !m
  %0 = nn.map add %x, %zeros : (!v, !m) -> !m
  return %0 : !m
}

// CHECK-LABEL: func @small_powers(
// CHECK-SAME: %[[X:[^:]+]]: tensor
// CHECK:      %[[A:.+]] = nn.map mul %[[X]], %[[X]]
// CHECK-NEXT: %[[B:.+]] = nn.map mul %[[A]], %[[A]]
// CHECK-NEXT: %[[C:.+]] = nn.map mul %[[B]], %[[A]]
// CHECK-NEXT: nn.map pow %[[C]]
func.func @small_powers(%x: !v) -> !v {
  %two = nn.constant dense<2.0> : !s
  %three = nn.constant dense<3.0> : !s
  %other = nn.constant dense<2.5> : !s
  %0 = nn.map pow %x, %two : (!v, !s) -> !v
  %1 = nn.map pow %0, %three : (!v, !s) -> !v
  %2 = nn.map pow %1, %other : (!v, !s) -> !v
  return %2 : !v
}

// CHECK-LABEL: func @known_conditions(
// CHECK-SAME: %[[X:.+]]: tensor<4xf32>, %[[Y:.+]]: tensor<4xf32>
// CHECK-NEXT: return %[[X]], %[[Y]]
func.func @known_conditions(%x: !v, %y: !v) -> (!v, !v) {
  %true = nn.constant dense<true> : tensor<i1>
  %false = nn.constant dense<false> : tensor<i1>
  %0 = nn.map select %true, %x, %y : (tensor<i1>, !v, !v) -> !v
  %1 = nn.map select %false, %x, %y : (tensor<i1>, !v, !v) -> !v
  return %0, %1 : !v, !v
}

// CHECK-LABEL: func @broadcast_sinks(
// CHECK-SAME: %[[X:.+]]: tensor<4xf32>, %[[Y:.+]]: tensor<3x4xf32>
// CHECK-NEXT: %[[EXP:.+]] = nn.map exp %[[X]]
// CHECK-NEXT: nn.map add %[[EXP]], %[[Y]]
func.func @broadcast_sinks(%x: !v, %y: !m) -> !m {
  %0 = nn.broadcast %x {shape = [3, 4]} : (!v) -> !m
  %1 = nn.map exp %0 : (!m) -> !m
  %2 = nn.map add %1, %y : (!m, !m) -> !m
  return %2 : !m
}

// CHECK-LABEL: func @check_is_never_dead(
// CHECK-NEXT: nn.check
func.func @check_is_never_dead(%ok: tensor<i1>) {
  nn.check %ok : tensor<i1>
  return
}
