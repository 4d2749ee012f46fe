// Each diagnostic is tested on a model's source, in Driver/invalid-schedules.test.
// RUN: pantile-opt %s --split-input-file --kernel-apply-directives \
// RUN:   | FileCheck %s --implicit-check-not=nn.directive --implicit-check-not=kernel.request
// RUN: pantile-opt %s --split-input-file --kernel-apply-directives=target=hls \
// RUN:   | FileCheck %s --check-prefix=HLS --implicit-check-not=nn.directive --implicit-check-not=kernel.request

// Later directives win, one loop at a time.
// CHECK-LABEL: func @loops(
// CHECK: nn.matmul {{.*}}kernel.request = #kernel.request<tile = [2, 0, 3], order = [2, 0], unroll = [0, 4, 0], vector = 1, fuse = 0, source
// HLS: nn.matmul {{.*}}kernel.request = #kernel.request<tile = [0, 7, 0], source
!m = tensor<8x8xf32>
func.func @loops(%x: !m) -> !m {
  %0 = nn.matmul %x, %x : (!m, !m) -> !m loc("fc")
  return %0 : !m
}
nn.directive "cpu" "fc" "tile" ["row", "in_channel"] [4, 3]
nn.directive "cpu" "fc" "tile" ["row"] [2]
nn.directive "cpu" "fc" "order" ["in_channel", "row"] [0, 0]
nn.directive "cpu" "fc" "unroll" ["out_channel"] [4]
nn.directive "cpu" "fc" "layout" ["channels_last"] [0]
nn.directive "cpu" "fc" "fuse" ["none"] [0]
nn.directive "cpu" "fc" "precision" ["f32"] [0]
nn.directive "hls" "fc" "tile" ["out_channel"] [7]

// -----

// A selector covers whole parts of a path. Ops on weights alone, and ops without
// the named loop, are passed over.
// CHECK-LABEL: func @selectors(
// CHECK: nn.matmul
// CHECK: %[[INSIDE:.+]] = nn.matmul {{.*}}kernel.request = #kernel.request<tile = [0, 0, 2]
// CHECK: nn.map tanh %[[INSIDE]]
!m = tensor<8x8xf32>
func.func @selectors(%x: !m) -> !m {
  %w = nn.param "w" : !m
  %0 = nn.matmul %w, %w : (!m, !m) -> !m loc("layer1.fc")
  %1 = nn.matmul %x, %0 : (!m, !m) -> !m loc("layer1.fc")
  %2 = nn.map tanh %1 : (!m) -> !m loc("layer1.tanh")
  %3 = nn.matmul %2, %w : (!m, !m) -> !m loc("layer10.fc")
  return %3 : !m
}
nn.directive "cpu" "layer1" "tile" ["in_channel"] [2]

// -----

// CHECK-LABEL: func @algorithms(
// CHECK: nn.conv {{.*}}kernel.request = #kernel.request<winograd = 0
// CHECK: nn.conv {{.*}}kernel.request = #kernel.request<winograd = 4
!x = tensor<1x2x8x8xf32>
!w = tensor<2x2x3x3xf32>
#ones = array<i64: 1, 1>
func.func @algorithms(%x: !x, %w: !w) -> !x {
  %0 = nn.conv %x, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> !x loc("conv1")
  %1 = nn.conv %0, %w {strides = #ones, dilations = #ones, pad_before = #ones, pad_after = #ones}
      : (!x, !w) -> !x loc("conv2")
  return %1 : !x
}
nn.directive "cpu" "conv*" "algorithm" ["direct"] [0]
nn.directive "cpu" "conv2" "algorithm" ["winograd"] [4]
