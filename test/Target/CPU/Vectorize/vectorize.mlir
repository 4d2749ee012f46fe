// RUN: pantile-opt %s --cpu-vectorize | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=tensor

#each = affine_map<(i) -> (i)>
#same = affine_map<(i, j) -> (i, j)>
#unary = {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
#lanes = #kernel.registers<vector = 0, lanes = 8, vectors = 1, rows = [], height = 1, order = [0], unroll = [1]>

// Four accumulators stay in registers, each load serves two products, and the
// epilogue comes before the only stores.
// CHECK-LABEL: func private @register_tile(
// CHECK-SAME: %[[X:.+]]: memref<64xf32>, %[[W:.+]]: memref<512xf32>, %[[Y:.+]]: memref<32xf32>
// CHECK-NOT:  memref.alloc
// CHECK:      %[[SUMS:.+]]:4 = scf.for {{.*}} -> (vector<8xf32>, vector<8xf32>, vector<8xf32>, vector<8xf32>)
// CHECK-DAG:    memref.load %[[X]]
// CHECK-DAG:    memref.load %[[X]]
// CHECK-DAG:    vector.load %[[W]]
// CHECK-DAG:    vector.load %[[W]]
// CHECK-NOT:    {{load|store}}
// CHECK:        scf.yield
// CHECK:      %[[ROOT:.+]] = math.sqrt %[[SUMS]]#0
// CHECK:      vector.store %[[ROOT]], %[[Y]]
// CHECK-COUNT-3: vector.store %{{.+}}, %[[Y]]
// CHECK-NEXT: return
!y = tensor<2x16xf32>
func.func private @register_tile(%lhs: memref<64xf32>, %rhs: memref<512xf32>, %out: memref<32xf32>) {
  %x = kernel.view %lhs <[32, 1]> : memref<64xf32> to tensor<2x32xf32>
  %w = kernel.view %rhs <[16, 1]> : memref<512xf32> to tensor<32x16xf32>
  %y = kernel.view %out <[16, 1]> : memref<32xf32> to !y
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !y
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !y) -> !y
  %0 = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                       affine_map<(i, j, k) -> (i, j)>]}
      ins(%x, %w : tensor<2x32xf32>, tensor<32x16xf32>) outs(%zeros : !y) attrs = {
      kernel.order = array<i64: 0, 1>,
      kernel.registers = #kernel.registers<vector = 1, lanes = 8, vectors = 2, rows = [0], height = 2,
                                           order = [1, 0, 2], unroll = [1, 1, 1]>} {
  ^bb0(%a: f32, %b: f32, %total: f32):
    %product = arith.mulf %a, %b fastmath<contract> : f32
    %sum = arith.addf %total, %product fastmath<contract> : f32
    linalg.yield %sum : f32
  } -> !y
  %1 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%0 : !y) outs(%y : !y) {
  ^bb0(%a: f32, %unused: f32):
    %root = math.sqrt %a : f32
    linalg.yield %root : f32
  } -> !y
  kernel.commit %1 to %y : !y
  return
}

// CHECK-LABEL: func private @ragged_end(
// CHECK-SAME: %[[X:.+]]: memref<21xf32>, %[[Y:.+]]: memref<21xf32>
// CHECK-DAG: %[[MASK:.+]] = arith.constant dense<[true, true, true, true, true, false, false, false]>
// CHECK-DAG: %[[C16:.+]] = arith.constant 16 : index
// CHECK:     vector.load %[[X]]
// CHECK:     vector.maskedload %[[X]][%[[C16]]], %[[MASK]]
// CHECK:     vector.maskedstore %[[Y]][%[[C16]]], %[[MASK]]
!ragged = tensor<21xf32>
func.func private @ragged_end(%in: memref<21xf32>, %out: memref<21xf32>) {
  %x = kernel.view %in <[1]> : memref<21xf32> to !ragged
  %y = kernel.view %out <[1]> : memref<21xf32> to !ragged
  %0 = linalg.generic #unary ins(%x : !ragged) outs(%y : !ragged) attrs = {kernel.registers = #lanes} {
  ^bb0(%a: f32, %unused: f32):
    %negated = arith.negf %a : f32
    linalg.yield %negated : f32
  } -> !ragged
  kernel.commit %0 to %y : !ragged
  return
}

// What passes between two ops is scratch memory of one tile.
// CHECK-LABEL: func private @tasks(
// CHECK-SAME: %[[X:.+]]: memref<64xf32>, %[[Y:.+]]: memref<64xf32>
// CHECK-DAG: %[[SCRATCH:.+]] = memref.alloc() : memref<16xf32>
// CHECK-DAG: %[[COUNT:.+]] = arith.constant 4 : index
// CHECK:     scf.while
// CHECK:       kernel.next_task of %[[COUNT]]
// CHECK:     } do {
// CHECK:       vector.load %[[X]]
// CHECK:       vector.store %{{.+}}, %[[SCRATCH]]
// CHECK:       vector.load %[[SCRATCH]]
// CHECK:       vector.store %{{.+}}, %[[Y]]
!whole = tensor<64xf32>
!tile = tensor<16xf32>
func.func private @tasks(%in: memref<64xf32>, %out: memref<64xf32>) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %x = kernel.view %in <[1]> : memref<64xf32> to !whole
  %y = kernel.view %out <[1]> : memref<64xf32> to !whole
  %0 = scf.for %i = %c0 to %c64 step %c16 iter_args(%before = %y) -> !whole {
    %from = tensor.extract_slice %x[%i] [16] [1] : !whole to !tile
    %empty = tensor.empty() : !tile
    %1 = linalg.generic #unary ins(%from : !tile) outs(%empty : !tile)
        attrs = {kernel.order = array<i64: 0>, kernel.registers = #lanes} {
    ^bb0(%a: f32, %unused: f32):
      %root = math.sqrt %a : f32
      linalg.yield %root : f32
    } -> !tile
    %to = tensor.extract_slice %before[%i] [16] [1] : !whole to !tile
    %2 = linalg.generic #unary ins(%1 : !tile) outs(%to : !tile) attrs = {kernel.registers = #lanes} {
    ^bb0(%a: f32, %unused: f32):
      %negated = arith.negf %a : f32
      linalg.yield %negated : f32
    } -> !tile
    %after = tensor.insert_slice %2 into %before[%i] [16] [1] : !tile into !whole
    scf.yield %after : !whole
  } {kernel.parallel}
  kernel.commit %0 to %y : !whole
  return
}
