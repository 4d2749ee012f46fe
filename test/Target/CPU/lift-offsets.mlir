// RUN: pantile-opt %s --cpu-lift-offsets | FileCheck %s

// CHECK-LABEL: func @model(
// CHECK: call @kernel({{.*}}) {kernel.offsets = array<i64: 32, 0>}
func.func @model(%a: memref<64xf32>, %b: memref<64xf32>) {
  call @kernel(%a, %b) : (memref<64xf32>, memref<64xf32>) -> ()
  return
}

// Two views of a buffer keep their distance. One that runs backwards stays.
// CHECK-LABEL: func private @kernel(
// CHECK-NEXT: kernel.view %{{.+}} <[1] + 16> :
// CHECK-NEXT: kernel.view %{{.+}} <[1]> :
// CHECK-NEXT: kernel.view %{{.+}} <[-1] + 7> :
func.func private @kernel(%a: memref<64xf32>, %b: memref<64xf32>) {
  %0 = kernel.view %a <[1] + 24> : memref<64xf32> to tensor<8xf32>
  %1 = kernel.view %a <[1] + 8> : memref<64xf32> to tensor<8xf32>
  %2 = kernel.view %b <[-1] + 7> : memref<64xf32> to tensor<8xf32>
  return
}
