// Only choices that any sound cost model makes are checked.
// RUN: pantile-opt %s --cpu-plan-registers=cpu=x86-64-v4 | FileCheck %s -D#LANES=16
// RUN: pantile-opt %s --cpu-plan-registers=cpu=x86-64-v3 | FileCheck %s -D#LANES=8

!m = tensor<256x256xf32>

// Whole vectors along the features, several rows, and packed weights.
// CHECK-LABEL: func @large_matmul(
// CHECK: nn.matmul {{.*}}#kernel.registers<vector = 1, lanes = [[#LANES]],
// CHECK-SAME: rows = [0], height = {{[2-9]|[1-9][0-9]}}, {{.*}} block =
// CHECK-NOT: kernel.registers
func.func @large_matmul(%x: !m) -> !m {
  %w = nn.param "w" : !m
  %0 = nn.matmul %x, %w : (!m, !m) -> !m
  %1 = nn.map tanh %0 : (!m) -> !m
  return %1 : !m
}

// CHECK-LABEL: func @zeros_are_skipped_after_relu(
// CHECK: nn.matmul {{.*}} prefetch = true>
// CHECK: nn.matmul {{.*}} sparse = true>
!row = tensor<1x1024xf32>
!large = tensor<1024x1024xf32>
func.func @zeros_are_skipped_after_relu(%x: !row) -> !row {
  %w = nn.param "w" : !large
  %zero = nn.constant dense<0.0> : tensor<f32>
  %0 = nn.matmul %x, %w : (!row, !large) -> !row
  %1 = nn.map max %0, %zero : (!row, tensor<f32>) -> !row
  %2 = nn.matmul %1, %w : (!row, !large) -> !row
  return %2 : !row
}

// CHECK-LABEL: func @dot_product(
// CHECK: nn.matmul {{.*}}#kernel.registers<vector = 2, lanes = [[#LANES]],
func.func @dot_product(%x: tensor<1x1024xf32>, %y: tensor<1024x1xf32>) -> tensor<1x1xf32> {
  %0 = nn.matmul %x, %y : (tensor<1x1024xf32>, tensor<1024x1xf32>) -> tensor<1x1xf32>
  return %0 : tensor<1x1xf32>
}

// CHECK-LABEL: func @requests(
// CHECK: nn.matmul {{.*}}#kernel.registers<vector = 0,
// CHECK: nn.matmul {{.*}}#kernel.registers<vector = 1, lanes = [[#LANES]], vectors = [[#div(32, LANES)]],
// CHECK-SAME: rows = [0], height = 3, {{.*}} unroll = [1, 1, 4]
func.func @requests(%x: !m) -> !m {
  %w = nn.param "w" : !m
  %0 = nn.matmul %x, %w {kernel.request = #kernel.request<vector = 0>} : (!m, !m) -> !m
  %1 = nn.matmul %0, %w {kernel.request = #kernel.request<unroll = [3, 32, 4], vector = 1>}
      : (!m, !m) -> !m
  return %1 : !m
}
