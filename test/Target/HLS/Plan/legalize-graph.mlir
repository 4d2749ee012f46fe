// RUN: pantile-opt %s --hls-legalize-graph --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @concat(
// CHECK-NOT: nn.concat
// CHECK:     nn.pad {{.*}} -> tensor<5xf32>
// CHECK:     nn.pad {{.*}} -> tensor<5xf32>
// CHECK:     nn.map select
func.func @concat(%a: tensor<2xf32>, %b: tensor<3xf32>) -> tensor<5xf32> {
  %0 = nn.concat %a, %b {axis = 0} : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// Only the long reduction is split.
// CHECK-LABEL: func @reductions(
// CHECK-NEXT: nn.reduce sum {{.*}} -> tensor<4x64xf32>
// CHECK-NEXT: nn.reduce sum {{.*}} -> tensor<4xf32>
// CHECK-NEXT: nn.reduce sum {{.*}} -> tensor<64xf32>
// CHECK-NEXT: return
func.func @reductions(%x: tensor<4x64x64xf32>) -> (tensor<4xf32>, tensor<64xf32>) {
  %long = nn.reduce sum %x {axes = array<i64: 1, 2>} : (tensor<4x64x64xf32>) -> tensor<4xf32>
  %short = nn.reduce sum %x {axes = array<i64: 0, 1>} : (tensor<4x64x64xf32>) -> tensor<64xf32>
  return %long, %short : tensor<4xf32>, tensor<64xf32>
}

// Products join their sum, unless something else reads them.
// CHECK-LABEL: func @products(
// CHECK-NEXT: nn.index
// CHECK:      %[[KEPT:.+]] = nn.map mul {{.*}} -> tensor<4x8xf32>
// CHECK-NEXT: nn.reduce sum %[[KEPT]]
func.func @products(%x: tensor<4x8xf32>, %y: tensor<8xf32>) -> (tensor<4xf32>, tensor<4x8xf32>, tensor<4xf32>) {
  %0 = nn.map mul %x, %y : (tensor<4x8xf32>, tensor<8xf32>) -> tensor<4x8xf32>
  %1 = nn.reduce sum %0 {axes = array<i64: 1>} : (tensor<4x8xf32>) -> tensor<4xf32>
  %2 = nn.map mul %x, %x : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
  %3 = nn.reduce sum %2 {axes = array<i64: 1>} : (tensor<4x8xf32>) -> tensor<4xf32>
  return %1, %2, %3 : tensor<4xf32>, tensor<4x8xf32>, tensor<4xf32>
}

// -----

// expected-error @below {{an FPGA design cannot hold f16[4]; cast it to f32}}
func.func @half(%x: tensor<4xf16>) { return }

// -----

// expected-error @below {{an FPGA design cannot hold the empty tensor f32[0]}}
func.func @empty(%x: tensor<0xf32>) { return }

// -----

// expected-error @below {{an FPGA design cannot address f32[536870912]}}
func.func @huge(%x: tensor<536870912xf32>) { return }
