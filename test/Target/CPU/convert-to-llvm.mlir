// RUN: pantile-opt %s --cpu-convert-to-llvm \
// RUN:   | FileCheck %s --implicit-check-not=@model --implicit-check-not=unrealized_conversion_cast

func.func @model(%x: memref<8xi64>, %y: memref<8xi64>)
    attributes {nn.symbols = [#nn.symbol<"T", 1, 4>, #nn.symbol<"N", 1, 8>]} {
  call @kernel(%x, %y) : (memref<8xi64>, memref<8xi64>) -> ()
  return
}

// Sizes are numbered as the model declares them.
// CHECK-LABEL: llvm.func @kernel(
// CHECK-SAME: %[[BUFFERS:.+]]: !llvm.ptr, %[[SIZES:.+]]: !llvm.ptr, %[[WORKER:.+]]: !llvm.ptr, %[[SCRATCH:.+]]: !llvm.ptr)
// CHECK:      llvm.getelementptr %[[BUFFERS]][1]
// CHECK:      llvm.insertvalue %[[SCRATCH]]
// CHECK:      %[[ADDRESS:.+]] = llvm.getelementptr %[[SIZES]][1]
// CHECK-NEXT: %[[N:.+]] = llvm.load %[[ADDRESS]]
// CHECK:      llvm.call @claim.task(%[[WORKER]], %[[N]])
// CHECK:      llvm.store
func.func private @kernel(%x: memref<8xi64>, %y: memref<8xi64>) {
  %scratch = kernel.arena : memref<64xi8>
  %n = kernel.symbol <"N", 1, 8>
  %task = kernel.next_task of %n
  %byte = memref.load %scratch[%task] : memref<64xi8>
  %wide = arith.extsi %byte : i8 to i64
  memref.store %wide, %y[%task] : memref<8xi64>
  return
}

// A float that is too large gives some integer, and not poison.
// CHECK-LABEL: llvm.func {{.*}}truncates(
// CHECK: %[[CAST:.+]] = llvm.fptosi
// CHECK: %[[FROZEN:.+]] = llvm.freeze %[[CAST]]
// CHECK: llvm.store %[[FROZEN]]
func.func private @truncates(%x: memref<1xf32>, %y: memref<1xi64>) {
  %first = arith.constant 0 : index
  %0 = memref.load %x[%first] : memref<1xf32>
  %1 = arith.fptosi %0 : f32 to i64
  memref.store %1, %y[%first] : memref<1xi64>
  return
}
