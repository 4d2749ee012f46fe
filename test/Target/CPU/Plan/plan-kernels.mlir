// Only choices that any sound cost model makes are checked.
// RUN: pantile-opt %s --split-input-file --cpu-plan-kernels=cpu=x86-64-v4 | FileCheck %s

// CHECK-LABEL: func @epilogue_joins_and_carries_the_tasks(
// CHECK-NEXT: nn.matmul {{.*}}kernel.group = [[#GROUP:]] :
// CHECK-NOT:  kernel.tasks
// CHECK-NEXT: nn.map tanh {{.*}}kernel.group = [[#GROUP]] : {{.*}}kernel.registers = #kernel.registers<vector = 1, {{.*}}kernel.tasks
!m = tensor<512x512xf32>
#rows = #kernel.layout<[512, 1]>
#tile = #kernel.registers<vector = 1, lanes = 16, vectors = 4, rows = [0], height = 6,
                          order = [1, 0, 2], unroll = [1, 1, 1]>
func.func @epilogue_joins_and_carries_the_tasks(%x: !m, %w: !m) -> !m {
  %0 = nn.matmul %x, %w {kernel.layout = #rows, kernel.registers = #tile} : (!m, !m) -> !m
  %1 = nn.map tanh %0 {kernel.layout = #rows} : (!m) -> !m
  return %1 : !m
}

// CHECK-LABEL: func @kept_alone_on_request(
// CHECK-NEXT: nn.matmul {{.*}}kernel.group = 0 :
// CHECK-NEXT: nn.map tanh {{.*}}kernel.group = 1 :
func.func @kept_alone_on_request(%x: !m, %w: !m) -> !m {
  %0 = nn.matmul %x, %w {kernel.layout = #rows, kernel.registers = #tile,
      kernel.request = #kernel.request<fuse = 0>} : (!m, !m) -> !m
  %1 = nn.map tanh %0 {kernel.layout = #rows} : (!m) -> !m
  return %1 : !m
}

// Tile loops up to the first reduction are tasks.
// CHECK-LABEL: func @tiles_on_request(
// CHECK-NEXT: nn.matmul {{.*}}kernel.tiles = #kernel.tiling<names = ["in_channel"], loops = [2], steps = [100]>
// CHECK-NEXT: nn.map tanh {{.*}}kernel.tasks = #kernel.tiling<names = ["row", "out_channel"], loops = [0, 1], steps = [7, 128]>
func.func @tiles_on_request(%x: !m, %w: !m) -> !m {
  %0 = nn.matmul %x, %w {kernel.layout = #rows, kernel.registers = #tile,
      kernel.request = #kernel.request<tile = [7, 128, 100]>} : (!m, !m) -> !m
  %1 = nn.map tanh %0 {kernel.layout = #rows} : (!m) -> !m
  return %1 : !m
}

// -----

// CHECK-LABEL: func @tiny_model_has_no_tasks(
// CHECK-NEXT: nn.map exp {{.*}}kernel.group = 0 :
// CHECK-NOT:  kernel.tasks
// CHECK-NEXT: nn.map neg {{.*}}kernel.group = 0 :
// CHECK-NOT:  kernel.tasks
!v = tensor<32xf32>
#dense = #kernel.layout<[1]>
func.func @tiny_model_has_no_tasks(%x: !v) -> !v {
  %0 = nn.map exp %x {kernel.layout = #dense} : (!v) -> !v
  %1 = nn.map neg %0 {kernel.layout = #dense} : (!v) -> !v
  return %1 : !v
}

// CHECK-LABEL: func @only_a_root_is_used_outside(
// CHECK-NEXT: nn.map exp {{.*}}kernel.group = 0 :
// CHECK-NEXT: nn.map neg {{.*}}kernel.group = 1 :
func.func @only_a_root_is_used_outside(%x: !v) -> (!v, !v) {
  %0 = nn.map exp %x {kernel.layout = #dense} : (!v) -> !v
  %1 = nn.map neg %0 {kernel.layout = #dense} : (!v) -> !v
  return %0, %1 : !v, !v
}
