// RUN: pantile-opt %s --kernel-assign-layouts | FileCheck %s
// RUN: pantile-opt %s --kernel-assign-layouts=row-major | FileCheck %s --check-prefix=PLAIN

!m = tensor<4x8xf32>
!t = tensor<8x4xf32>

// CHECK-LABEL: func @layout_spreads(
// CHECK-NEXT: %[[T:.+]] = nn.transpose {{.*}}layout<[1, 8]>
// CHECK-NEXT: %[[EXP:.+]] = nn.map exp %[[T]] {{.*}}layout<[1, 8]>
// CHECK-NEXT: %[[Y:.+]] = nn.copy %[[EXP]] {{.*}}layout<[4, 1]>
// CHECK-NEXT: return %[[Y]]
// PLAIN-LABEL: func @layout_spreads(
// PLAIN: nn.map exp {{.*}}layout<[4, 1]>
func.func @layout_spreads(%x: !m) -> !t {
  %0 = nn.transpose %x {permutation = array<i64: 1, 0>} : (!m) -> !t
  %1 = nn.map exp %0 : (!t) -> !t
  return %1 : !t
}

// CHECK-LABEL: func @views_are_strides(
// CHECK-NEXT: nn.reshape {{.*}}layout<[8, 1]>
// CHECK-NEXT: nn.slice {{.*}}layout<[8, -2] + 7>
// CHECK-NEXT: nn.broadcast {{.*}}layout<[0, 8, -2] + 7>
func.func @views_are_strides(%x: tensor<32xf32>) -> tensor<2x4x3xf32> {
  %0 = nn.reshape %x {shape = [4, 8]} : (tensor<32xf32>) -> !m
  %1 = nn.slice %0 {axis = 1, start = 7, size = 3, step = -2} : (!m) -> tensor<4x3xf32>
  %2 = nn.broadcast %1 {shape = [2, 4, 3]} : (tensor<4x3xf32>) -> tensor<2x4x3xf32>
  return %2 : tensor<2x4x3xf32>
}

// The copy goes before the transposition, where it can join its producer.
// CHECK-LABEL: func @reshape_that_strides_cannot_express(
// CHECK-SAME: %[[X:.+]]: tensor<4x8xf32>
// CHECK-NEXT: %[[COPY:.+]] = nn.copy %[[X]] {{.*}}layout<[1, 4]>
// CHECK-NEXT: %[[T:.+]] = nn.transpose %[[COPY]] {{.*}}layout<[4, 1]>
// CHECK-NEXT: nn.reshape %[[T]] {{.*}}layout<[1]>
func.func @reshape_that_strides_cannot_express(%x: !m) -> tensor<32xf32> {
  %0 = nn.transpose %x {permutation = array<i64: 1, 0>} : (!m) -> !t
  %1 = nn.reshape %0 {shape = [32]} : (!t) -> tensor<32xf32>
  return %1 : tensor<32xf32>
}

// CHECK-LABEL: func @parts_are_written_in_place(
// CHECK-SAME: %[[X:.+]]: tensor<4x8xf32>, %[[Y:.+]]: tensor<4x2xf32>
// CHECK-NEXT: %[[LEFT:.+]] = nn.copy %[[X]] {{.*}}layout<[10, 1]>
// CHECK-NEXT: %[[RIGHT:.+]] = nn.copy %[[Y]] {{.*}}layout<[10, 1] + 8>
// CHECK-NEXT: nn.concat %[[LEFT]], %[[RIGHT]] {{.*}}layout<[10, 1]>
func.func @parts_are_written_in_place(%x: !m, %y: tensor<4x2xf32>) -> tensor<4x10xf32> {
  %0 = nn.concat %x, %y {axis = 1} : (!m, tensor<4x2xf32>) -> tensor<4x10xf32>
  return %0 : tensor<4x10xf32>
}

#panels = #kernel.registers<vector = 1, lanes = 16, vectors = 2, rows = [0], height = 4,
                            order = [1, 0, 2], unroll = [1, 1, 1], block = 32>

// CHECK-LABEL: func @weight_is_packed_once(
// CHECK-NEXT: %[[W:.+]] = nn.param
// CHECK-NEXT: %[[PACKED:.+]] = nn.copy %[[W]] {{.*}}layout<[32, 1] block 1 by 32 step 256>
// CHECK-NEXT: nn.matmul %{{.+}}, %[[PACKED]]
// CHECK-NEXT: nn.matmul %{{.+}}, %[[PACKED]]
// PLAIN-LABEL: func @weight_is_packed_once(
// PLAIN:      %[[W:.+]] = nn.param
// PLAIN-NEXT: nn.copy %[[W]] {{.*}}layout<[40, 1]>
!y = tensor<4x40xf32>
func.func @weight_is_packed_once(%a: !m, %b: !m) -> (!y, !y) {
  %w = nn.param "w" : tensor<8x40xf32>
  %0 = nn.matmul %a, %w {kernel.registers = #panels} : (!m, tensor<8x40xf32>) -> !y
  %1 = nn.matmul %b, %w {kernel.registers = #panels} : (!m, tensor<8x40xf32>) -> !y
  return %0, %1 : !y, !y
}

#down = #kernel.registers<vector = 0, lanes = 4, vectors = 1, rows = [1], height = 4,
                          order = [0, 1, 2], unroll = [1, 1, 1]>

// The operand that is read one scalar at a time keeps its layout.
// CHECK-LABEL: func @vector_loop_goes_innermost(
// CHECK-SAME: %[[A:.+]]: tensor<4x8xf32>, %[[B:.+]]: tensor<8x4xf32>
// CHECK-NEXT: %[[COLUMNS:.+]] = nn.copy %[[A]] {{.*}}layout<[1, 4]>
// CHECK-NEXT: nn.matmul %[[COLUMNS]], %[[B]] {{.*}}layout<[1, 4]>
func.func @vector_loop_goes_innermost(%a: !m, %b: !t) -> tensor<4x4xf32> {
  %0 = nn.matmul %a, %b {kernel.registers = #down} : (!m, !t) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// Only the caller's buffers have strides that depend on a dynamic size.
// CHECK-LABEL: func @strides_come_from_bounds(
// CHECK-NEXT: nn.map exp {{.*}}layout<[8, 1]>
// CHECK-NEXT: nn.copy {{.*}}layout<[#nn.size<"N" in 1 to 8 : s0>, 1]>
!dynamic = tensor<4x?xf32, [#nn.size<"N" in 1 to 8 : s0>]>
func.func @strides_come_from_bounds(%x: !dynamic) -> !dynamic {
  %0 = nn.map exp %x : (!dynamic) -> !dynamic
  return %0 : !dynamic
}
