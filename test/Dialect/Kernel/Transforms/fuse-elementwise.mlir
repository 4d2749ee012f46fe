// RUN: pantile-opt %s --kernel-fuse-elementwise | FileCheck %s

!m = tensor<4x4xf32>
#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#unary = {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
#binary = {indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}

// A value that is read twice in the same way has one use.
// CHECK-LABEL: func @chain(
// CHECK-SAME: %[[X:[^:]+]]: tensor
// CHECK-NEXT: linalg.generic {{.*}} ins(%[[X]] : {{.*}}kernel.order = array<i64: 1, 0>
// CHECK-NEXT: ^bb0(%[[A:[^:]+]]: f32
// CHECK-NEXT:   %[[EXP:.+]] = math.exp %[[A]]
// CHECK-NEXT:   arith.mulf %[[EXP]], %[[EXP]]
// CHECK-NOT:  linalg.generic
func.func @chain(%x: !m, %out: !m) -> !m {
  %0 = linalg.generic #unary ins(%x : !m) outs(%out : !m) {
  ^bb0(%a: f32, %unused: f32):
    %exp = math.exp %a : f32
    linalg.yield %exp : f32
  } -> !m
  %1 = linalg.generic #binary ins(%0, %0 : !m, !m) outs(%out : !m)
      attrs = {kernel.order = array<i64: 1, 0>} {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %product = arith.mulf %a, %b : f32
    linalg.yield %product : f32
  } -> !m
  return %1 : !m
}

// CHECK-LABEL: func @second_user(
// CHECK: %[[EXP:.+]] = linalg.generic
// CHECK: linalg.generic {{.*}} ins(%[[EXP]] :
func.func @second_user(%x: !m, %out: !m) -> (!m, !m) {
  %0 = linalg.generic #unary ins(%x : !m) outs(%out : !m) {
  ^bb0(%a: f32, %unused: f32):
    %exp = math.exp %a : f32
    linalg.yield %exp : f32
  } -> !m
  %1 = linalg.generic #unary ins(%0 : !m) outs(%out : !m) {
  ^bb0(%a: f32, %unused: f32):
    %negated = arith.negf %a : f32
    linalg.yield %negated : f32
  } -> !m
  return %0, %1 : !m, !m
}

// CHECK-LABEL: func @broadcast_would_repeat_work(
// CHECK: %[[EXP:.+]] = linalg.generic
// CHECK: linalg.generic {{.*}} ins(%[[EXP]] :
!v = tensor<4xf32>
func.func @broadcast_would_repeat_work(%x: !v, %small: !v, %out: !m) -> !m {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]} ins(%x : !v) outs(%small : !v) {
  ^bb0(%a: f32, %unused: f32):
    %exp = math.exp %a : f32
    linalg.yield %exp : f32
  } -> !v
  %1 = linalg.generic {indexing_maps = [#row, #same], iterator_types = ["parallel", "parallel"]}
      ins(%0 : !v) outs(%out : !m) {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> !m
  return %1 : !m
}

// CHECK-LABEL: func @vectors_differ(
// CHECK: %[[EXP:.+]] = linalg.generic
// CHECK: linalg.generic {{.*}} ins(%[[EXP]] :
#down = #kernel.registers<vector = 0, lanes = 4, vectors = 1, rows = [], height = 1, order = [1, 0], unroll = [1, 1]>
#across = #kernel.registers<vector = 1, lanes = 4, vectors = 1, rows = [], height = 1, order = [0, 1], unroll = [1, 1]>
func.func @vectors_differ(%x: !m, %out: !m) -> !m {
  %0 = linalg.generic #unary ins(%x : !m) outs(%out : !m) attrs = {kernel.registers = #down} {
  ^bb0(%a: f32, %unused: f32):
    %exp = math.exp %a : f32
    linalg.yield %exp : f32
  } -> !m
  %1 = linalg.generic #unary ins(%0 : !m) outs(%out : !m) attrs = {kernel.registers = #across} {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> !m
  return %1 : !m
}
