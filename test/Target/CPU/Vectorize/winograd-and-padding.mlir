// RUN: pantile-opt %s --cpu-vectorize \
// RUN:   | FileCheck %s --implicit-check-not='{{linalg\.|tensor|arith.mulf|vector.load|vector.store}}'

// The transforms come from their attributes, so their bodies here are left empty.
// F(2, 3) has no factors but 1 and -1: each point is loaded and stored once, as a
// vector of channels, with only sums between.
// CHECK-LABEL: func private @to_winograd(
// CHECK-SAME: %[[X:[^:]+]]: memref<128xf32>, %[[Y:[^:]+]]: memref<128xf32>
// CHECK-COUNT-16: vector.load %[[X]]{{.*}} vector<8xf32>
// CHECK-COUNT-16: vector.store %{{.+}}, %[[Y]]
// CHECK-NEXT: return
!points = tensor<4x4x1x8x1x1xf32>
#form = #kernel.winograd<tile = [2, 2], taps = [3, 3]>
func.func private @to_winograd(%in: memref<128xf32>, %out: memref<128xf32>) {
  %x = kernel.view %in <[128, 1, 32, 8]> : memref<128xf32> to tensor<1x8x4x4xf32>
  %y = kernel.view %out <[32, 8, 128, 1, 8, 8]> : memref<128xf32> to !points
  %window = tensor.empty() : tensor<4x4xf32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(p, q, n, c, row, col, i, j) -> (n, c, row * 2 + i, col * 2 + j)>,
                       affine_map<(p, q, n, c, row, col, i, j) -> (i, j)>,
                       affine_map<(p, q, n, c, row, col, i, j) -> (p, q, n, c, row, col)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel", "parallel",
                        "reduction", "reduction"]}
      ins(%x, %window : tensor<1x8x4x4xf32>, tensor<4x4xf32>) outs(%y : !points) attrs = {
      kernel.to_winograd = #form,
      kernel.registers = #kernel.registers<vector = 3, lanes = 8, vectors = 1, rows = [], height = 1,
          order = [0, 1, 2, 3, 4, 5, 6, 7], unroll = [1, 1, 1, 1, 1, 1, 1, 1]>} {
  ^bb0(%a: f32, %unused: f32, %total: f32):
    linalg.yield %a : f32
  } -> !points
  kernel.commit %0 to %y : !points
  return
}

// CHECK-LABEL: func private @from_winograd(
// CHECK-SAME: %[[X:[^:]+]]: memref<128xf32>, %[[Y:[^:]+]]: memref<32xf32>
// CHECK-COUNT-16: vector.load %[[X]]{{.*}} vector<8xf32>
// CHECK-COUNT-4: vector.store %{{.+}}, %[[Y]]
// CHECK-NEXT: return
!tile = tensor<1x8x2x2xf32>
func.func private @from_winograd(%in: memref<128xf32>, %out: memref<32xf32>) {
  %x = kernel.view %in <[32, 8, 128, 1, 8, 8]> : memref<128xf32> to !points
  %y = kernel.view %out <[32, 1, 16, 8]> : memref<32xf32> to !tile
  %0 = linalg.generic {
      indexing_maps = [affine_map<(n, c, row, col, p, q) -> (p, q, n, c, row floordiv 2, col floordiv 2)>,
                       affine_map<(n, c, row, col, p, q) -> (n, c, row, col)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction", "reduction"]}
      ins(%x : !points) outs(%y : !tile) attrs = {
      kernel.from_winograd = #form,
      kernel.registers = #kernel.registers<vector = 1, lanes = 8, vectors = 1, rows = [], height = 1,
          order = [0, 1, 2, 3, 4, 5], unroll = [1, 1, 1, 1, 1, 1]>} {
  ^bb0(%a: f32, %total: f32):
    linalg.yield %a : f32
  } -> !tile
  kernel.commit %0 to %y : !tile
  return
}

// The producer writes straight into the padded buffer, and only the borders are
// filled.
// CHECK-LABEL: func private @padding(
// CHECK-SAME: %[[X:[^:]+]]: memref<8xf32>, %[[Y:[^:]+]]: memref<24xf32>
// CHECK:      %[[PADDED:.+]] = memref.alloc() {{.*}}memref<24xf32>
// CHECK-NOT:  memref.alloc
// CHECK:      vector.load %[[X]]
// CHECK:      %[[ROOT:.+]] = math.sqrt
// CHECK:      vector.store %[[ROOT]], %[[PADDED]]
// CHECK-COUNT-2: vector.store %{{.+}}, %[[PADDED]]
// CHECK:      vector.load %[[PADDED]]
// CHECK:      vector.store %{{.+}}, %[[Y]]
!row = tensor<1x8xf32>
!padded = tensor<3x8xf32>
#same = affine_map<(i, j) -> (i, j)>
#unary = {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
#lanes = #kernel.registers<vector = 1, lanes = 8, vectors = 1, rows = [], height = 1, order = [0, 1], unroll = [1, 1]>
func.func private @padding(%in: memref<8xf32>, %out: memref<24xf32>) {
  %x = kernel.view %in <[8, 1]> : memref<8xf32> to !row
  %y = kernel.view %out <[8, 1]> : memref<24xf32> to !padded
  %border = arith.constant 7.0 : f32
  %empty = tensor.empty() : !row
  %0 = linalg.generic #unary ins(%x : !row) outs(%empty : !row)
      attrs = {kernel.order = array<i64: 0, 1>, kernel.registers = #lanes} {
  ^bb0(%a: f32, %unused: f32):
    %root = math.sqrt %a : f32
    linalg.yield %root : f32
  } -> !row
  %1 = tensor.pad %0 low[1, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %border : f32
  } {kernel.order = array<i64: 0, 1>} : !row to !padded
  %2 = linalg.generic #unary ins(%1 : !padded) outs(%y : !padded) attrs = {kernel.registers = #lanes} {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> !padded
  kernel.commit %2 to %y : !padded
  return
}
