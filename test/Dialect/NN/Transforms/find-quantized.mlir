// RUN: pantile-opt %s --nn-find-quantized | FileCheck %s

!m = tensor<8x8xf32>
!s = tensor<f32>
!column = tensor<8x1xf32>

// The transposition moves onto the codes, and turns the scales with them.
// CHECK-LABEL: func @channels(
// CHECK-SAME:    %[[X:.+]]: tensor<8x8xui8>
// CHECK:       %[[W:.+]] = nn.transpose {{.*}} -> tensor<8x8xi8>
// CHECK:       %[[SUMS:.+]] = nn.matmul %[[X]], %[[W]] {nn.sum_type = i32}
// CHECK:       nn.map sub %[[SUMS]]
// CHECK-NOT:   nn.matmul
func.func @channels(%x: tensor<8x8xui8>, %scale: !s) -> !m {
  %w = nn.param "w" : tensor<8x8xi8>
  %scales = nn.param "scales" : !column
  %zero = nn.constant dense<0.0> : !s
  %three = nn.constant dense<3.0> : !s
  %0 = nn.cast %x {to = f32} : (tensor<8x8xui8>) -> !m
  %1 = nn.map sub %0, %three : (!m, !s) -> !m
  %2 = nn.map mul %1, %scale : (!m, !s) -> !m
  %3 = nn.cast %w {to = f32} : (tensor<8x8xi8>) -> !m
  %4 = nn.map sub %3, %zero : (!m, !s) -> !m
  %5 = nn.map mul %4, %scales : (!m, !column) -> !m
  %6 = nn.transpose %5 {permutation = array<i64: 1, 0>} : (!m) -> !m
  %7 = nn.matmul %2, %6 : (!m, !m) -> !m
  return %7 : !m
}

// A scale that changes along the sum cannot be taken out of it, and a zero point
// with a fraction is no code.
// CHECK-LABEL: func @unchanged(
// CHECK-NOT:   nn.sum_type
func.func @unchanged(%x: tensor<8x8xui8>, %scale: !s) -> (!m, !m) {
  %w = nn.param "w" : tensor<8x8xi8>
  %scales = nn.param "scales" : !column
  %zero = nn.constant dense<0.0> : !s
  %half = nn.constant dense<127.5> : !s
  %0 = nn.cast %x {to = f32} : (tensor<8x8xui8>) -> !m
  %1 = nn.map sub %0, %zero : (!m, !s) -> !m
  %2 = nn.map mul %1, %scale : (!m, !s) -> !m
  %3 = nn.cast %w {to = f32} : (tensor<8x8xi8>) -> !m
  %4 = nn.map sub %3, %zero : (!m, !s) -> !m
  %5 = nn.map mul %4, %scales : (!m, !column) -> !m
  %6 = nn.matmul %2, %5 : (!m, !m) -> !m
  %7 = nn.map sub %0, %half : (!m, !s) -> !m
  %8 = nn.map mul %7, %scale : (!m, !s) -> !m
  %9 = nn.map mul %4, %scale : (!m, !s) -> !m
  %10 = nn.matmul %8, %9 : (!m, !m) -> !m
  return %6, %10 : !m, !m
}
