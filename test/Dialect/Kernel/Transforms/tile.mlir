// RUN: pantile-opt %s --kernel-tile \
// RUN:   | FileCheck %s --implicit-check-not=scf.for --implicit-check-not=kernel.tiling

!m = tensor<8x10xf32>
!v = tensor<8xf32>
#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#each = affine_map<(i) -> (i)>
#copy = {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}

// The loops come in the order listed, and only the step that does not divide
// gives a dynamic size.
// CHECK-LABEL: func private @tasks(
// CHECK-SAME: %[[X:[^:]+]]: tensor
// CHECK-DAG: %[[C2:.+]] = arith.constant 2 : index
// CHECK-DAG: %[[C4:.+]] = arith.constant 4 : index
// CHECK-DAG: %[[C8:.+]] = arith.constant 8 : index
// CHECK-DAG: %[[C10:.+]] = arith.constant 10 : index
// CHECK: scf.for %[[COL:.+]] = %{{.+}} to %[[C10]] step %[[C4]]
// CHECK:   scf.for %[[ROW:.+]] = %{{.+}} to %[[C8]] step %[[C2]]
// CHECK:     %[[WIDTH:.+]] = affine.min #{{.+}}(%[[COL]])
// CHECK:     %[[TILE:.+]] = tensor.extract_slice %[[X]][%[[ROW]], %[[COL]]] [2, %[[WIDTH]]]
// CHECK:     linalg.generic {{.*}} ins(%[[TILE]] : tensor<2x?xf32>)
// CHECK:   } {kernel.loop = "row", kernel.parallel}
// CHECK: } {kernel.loop = "col", kernel.parallel}
func.func private @tasks(%x: !m, %out: !m) -> !m {
  %0 = linalg.generic #copy ins(%x : !m) outs(%out : !m) attrs = {
      kernel.tasks = #kernel.tiling<names = ["col", "row"], loops = [1, 0], steps = [4, 2]>} {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> !m
  return %0 : !m
}

// CHECK-LABEL: func private @reduction_moves_into_tasks(
// CHECK: scf.for
// CHECK:   %[[SUM:.+]] = scf.for
// CHECK:     scf.for
// CHECK:       linalg.generic {{.*}} ins(%{{.+}} : tensor<4x1xf32>)
// CHECK:     } {kernel.loop = "point"}
// CHECK:   } {kernel.loop = "block"}
// CHECK:   linalg.generic {{.*}} ins(%[[SUM]] : tensor<4xf32>)
// CHECK: } {kernel.loop = "row", kernel.parallel}
func.func private @reduction_moves_into_tasks(%x: !m, %start: !v, %out: !v) -> !v {
  %0 = linalg.generic {indexing_maps = [#same, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%start : !v) attrs = {
      kernel.tiles = #kernel.tiling<names = ["block", "point"], loops = [1, 1], steps = [5, 1]>} {
  ^bb0(%a: f32, %total: f32):
    %sum = arith.addf %total, %a : f32
    linalg.yield %sum : f32
  } -> !v
  %1 = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%0 : !v) outs(%out : !v) attrs = {
      kernel.tasks = #kernel.tiling<names = ["row"], loops = [0], steps = [4]>} {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> !v
  return %1 : !v
}

// CHECK-LABEL: func private @no_tiling(
// CHECK-NEXT: linalg.generic
func.func private @no_tiling(%x: !m, %out: !m) -> !m {
  %0 = linalg.generic #copy ins(%x : !m) outs(%out : !m) {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> !m
  return %0 : !m
}
