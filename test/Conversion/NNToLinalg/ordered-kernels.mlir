// RUN: pantile-opt %s --split-input-file --nn-decompose=keep-ordered --kernel-assign-layouts \
// RUN:   --convert-nn-to-linalg | FileCheck %s
// RUN: pantile-opt %s --split-input-file --nn-decompose | FileCheck %s --check-prefix=PARTS

// PARTS-NOT: {{nn.scatter|nn.top_k}}
// PARTS: nn.index sum
// PARTS-NOT: {{nn.scatter|nn.top_k}}

// The input is copied, and each row that has a place is added in vectors.
// CHECK-LABEL: func @scatter(
// CHECK: func private @{{.+}}(%[[X:.+]]: memref<144xf32>, %[[AT:.+]]: memref<3xi64>, %[[U:.+]]: memref<48xf32>, %[[Y:.+]]: memref<144xf32>)
// CHECK: %[[OLD:.+]] = vector.load %[[X]]
// CHECK: vector.store %[[OLD]], %[[Y]]
// CHECK: memref.load %[[AT]]
// CHECK: %[[INSIDE:.+]] = arith.cmpi ult
// CHECK: scf.if %[[INSIDE]]
// CHECK: vector.load %[[U]]
// CHECK: %[[SUM:.+]] = arith.addf {{.*}} : vector<16xf32>
// CHECK: vector.store %[[SUM]], %[[Y]]
func.func @scatter(%x: tensor<1x9x16xf32>, %at: tensor<1x3x1xi64>, %u: tensor<1x3x16xf32>) -> tensor<1x9x16xf32> {
  %0 = nn.scatter sum %x, %at, %u
      : (tensor<1x9x16xf32>, tensor<1x3x1xi64>, tensor<1x3x16xf32>) -> tensor<1x9x16xf32>
  return %0 : tensor<1x9x16xf32>
}

// -----

// Each thread has a heap, and claims rows.
// CHECK-LABEL: func @top_k(
// CHECK: func private
// CHECK: memref.alloc() : memref<7xi64>
// CHECK: kernel.next_task
func.func @top_k(%x: tensor<64x1000xf32>) -> tensor<64x5xi64> {
  %0 = nn.top_k %x {count = 5, largest} : (tensor<64x1000xf32>) -> tensor<64x5xi64>
  return %0 : tensor<64x5xi64>
}
