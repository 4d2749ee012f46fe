// How a model becomes calls and buffers.
// RUN: pantile-opt %s --split-input-file --convert-nn-to-linalg | FileCheck %s

// CHECK-LABEL: func @groups(
// CHECK-SAME: %[[X:.+]]: memref<16xf32> {nn.name = "x"}, %[[Y:.+]]: memref<16xf32> {kernel.result = 0 : i64, nn.name = "y"})
// CHECK-NEXT: %[[BETWEEN:.+]] = memref.alloc() : memref<16xf32>
// CHECK-NEXT: call @block_fc(%[[X]], %[[BETWEEN]])
// CHECK-NEXT: call @tanh(%[[BETWEEN]], %[[Y]])
// CHECK-NEXT: return
// CHECK:      func private @block_fc(
// CHECK:        %[[PRODUCT:.+]] = linalg.generic {{.*}}"reduction"
// CHECK:        %[[EXP:.+]] = linalg.generic {{.*}} ins(%[[PRODUCT]] : {{.*}} outs(%[[OUT:.+]] : {{.*}}kernel.tasks
// CHECK:        kernel.commit %[[EXP]] to %[[OUT]]
// CHECK:      func private @tanh(
!m = tensor<4x4xf32>
#rows = #kernel.layout<[4, 1]>
func.func @groups(%x: !m {nn.name = "x"}) -> (!m {nn.name = "y"}) {
  %0 = nn.matmul %x, %x {kernel.group = 0, kernel.layout = #rows} : (!m, !m) -> !m loc("block.fc")
  %1 = nn.map exp %0 {kernel.group = 0, kernel.layout = #rows,
      kernel.tasks = #kernel.tiling<names = ["row"], loops = [0], steps = [2]>} : (!m) -> !m loc("exp")
  %2 = nn.map tanh %1 {kernel.layout = #rows} : (!m) -> !m loc("tanh")
  return %2 : !m
}

// -----

// CHECK-LABEL: func @views_and_concat_leave_no_code(
// CHECK-SAME: %[[X:.+]]: memref<4xf32>, %[[Y:.+]]: memref<6xf32>
// CHECK-NEXT: %[[WHOLE:.+]] = memref.alloc() : memref<6xf32>
// CHECK-NEXT: call @kernel(%[[X]], %[[WHOLE]])
// CHECK-NEXT: call @kernel_2(%[[X]], %[[WHOLE]])
// CHECK-NEXT: call @kernel_3(%[[WHOLE]], %[[Y]])
// CHECK:      func private @kernel_2(%[[IN:.+]]: memref<4xf32>, %[[OUT:.+]]: memref<6xf32>)
// CHECK-NEXT:   kernel.view %[[IN]] <[2] + 1>
// CHECK-NEXT:   kernel.view %[[OUT]] <[1] + 4>
func.func @views_and_concat_leave_no_code(%x: tensor<4xf32>) -> tensor<6xf32> {
  %0 = nn.slice %x {axis = 0, start = 1, size = 2, step = 2, kernel.layout = #kernel.layout<[2] + 1>}
      : (tensor<4xf32>) -> tensor<2xf32>
  %1 = nn.copy %x {kernel.layout = #kernel.layout<[1]>} : (tensor<4xf32>) -> tensor<4xf32>
  %2 = nn.copy %0 {kernel.layout = #kernel.layout<[1] + 4>} : (tensor<2xf32>) -> tensor<2xf32>
  %3 = nn.concat %1, %2 {axis = 0, kernel.layout = #kernel.layout<[1]>}
      : (tensor<4xf32>, tensor<2xf32>) -> tensor<6xf32>
  %4 = nn.copy %3 {kernel.layout = #kernel.layout<[1]>} : (tensor<6xf32>) -> tensor<6xf32>
  return %4 : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @check(
// CHECK-SAME: %[[OK:.+]]: memref<1xi8>
// CHECK-NEXT: kernel.check %[[OK]]
func.func @check(%ok: tensor<i1>) {
  nn.check %ok : tensor<i1>
  return
}

// -----

// CHECK-LABEL: func @buffers_hold_the_bound(%{{.+}}: memref<32xf32>, %{{.+}}: memref<32xf32>
// CHECK: %[[N:.+]] = kernel.symbol <"N", 1, 8>
// CHECK: kernel.view %{{.+}}[%[[N]]] <[4, 1]> : memref<32xf32> to tensor<?x4xf32>
!batch = tensor<?x4xf32, [#nn.size<"N" in 1 to 8 : s0>]>
func.func @buffers_hold_the_bound(%x: !batch) -> !batch {
  %0 = nn.copy %x {kernel.layout = #kernel.layout<[4, 1]>} : (!batch) -> !batch
  return %0 : !batch
}
